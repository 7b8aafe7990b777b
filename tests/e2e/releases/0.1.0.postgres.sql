-- A dump of a ledger that 0.1.0 wrote, under the tests' master key. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE PROCEDURE public.append(IN uuid[], IN bigint[], IN bigint[], IN bigint[], IN text[], IN text[], IN text[], IN bytea[], IN text[], IN bytea[], IN bytea[], IN bigint[], IN bytea[], IN bigint[], IN uuid[], IN uuid[], IN uuid[], IN bigint[], IN bigint[], IN bigint[], IN bigint[], IN bigint[], IN bigint[], IN text[], IN text[], IN text[], IN text[], IN text[], IN bytea[], IN bytea[], IN bytea[], INOUT before bigint, INOUT accepted uuid[])
    LANGUAGE plpgsql
    AS $_$
BEGIN
    -- A `Sent` that a crash can undo would let its token be sent twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    SELECT * INTO before, accepted FROM append_batch(
        $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22,
        $23, $24, $25, $26, $27, $28, $29, $30, $31);
    COMMIT;
END $_$;
CREATE FUNCTION public.append_batch(s_id uuid[], s_expected bigint[], s_version bigint[], s_due_ms bigint[], s_kind text[], s_tenant text[], s_name text[], s_mac bytea[], s_snapshot text[], s_sealed bytea[], s_claim bytea[], s_sightings bigint[], s_expected_mac bytea[], s_after bigint[], s_after_id uuid[], e_id uuid[], e_stream uuid[], e_version bigint[], e_at_ms bigint[], e_schema bigint[], e_anchor bigint[], e_anchor_tag bigint[], e_generation bigint[], e_status text[], e_prior_status text[], e_tenant text[], e_type text[], e_body text[], e_access bytea[], e_refresh bytea[], e_mac bytea[], OUT before bigint, OUT accepted uuid[]) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    SELECT position INTO before FROM head FOR UPDATE;
    WITH batch AS (
        SELECT * FROM unnest(s_id, s_expected, s_version, s_due_ms, s_kind, s_tenant, s_name, s_mac,
                             s_snapshot, s_sealed, s_claim, s_sightings, s_expected_mac, s_after, s_after_id)
            AS b (id, expected, version, due_ms, kind, tenant, name, mac, snapshot, sealed, claim, sightings,
                  expected_mac, after, after_id)
        WHERE (after = 0 OR after_id = (SELECT id FROM events WHERE position = after))
          AND (claim IS NULL OR sightings = (SELECT count(*) FROM events WHERE refresh_fingerprint = claim))
    ), continued AS (
        UPDATE streams s
        SET version = b.version, due_ms = b.due_ms, name = b.name, mac = b.mac, snapshot = b.snapshot,
            sealed = b.sealed
        FROM batch b WHERE s.id = b.id AND s.version = b.expected AND s.mac = b.expected_mac
        RETURNING s.id
    ), begun AS (
        INSERT INTO streams
        SELECT id, version, due_ms, kind, tenant, name, mac, snapshot, sealed FROM batch WHERE expected = 0
        ON CONFLICT DO NOTHING
        RETURNING id
    )
    SELECT array(SELECT id FROM continued UNION ALL SELECT id FROM begun) INTO accepted;
    WITH appended AS (
        INSERT INTO events
        SELECT before + row_number() OVER (ORDER BY n), id, stream, version, at_ms, schema, anchor, anchor_tag,
               generation, status, prior_status, tenant, type, body, access, refresh, mac
        FROM unnest(e_id, e_stream, e_version, e_at_ms, e_schema, e_anchor, e_anchor_tag, e_generation, e_status,
                    e_prior_status, e_tenant, e_type, e_body, e_access, e_refresh, e_mac) WITH ORDINALITY
            AS e (id, stream, version, at_ms, schema, anchor, anchor_tag, generation, status, prior_status,
                  tenant, type, body, access, refresh, mac, n)
        WHERE stream = ANY (accepted)
        RETURNING position, id
    )
    UPDATE head SET position = last.position, event_id = last.id
    FROM (SELECT position, id FROM appended ORDER BY position DESC LIMIT 1) AS last;
END $$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'events are append-only';
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.alerts (
    id text NOT NULL,
    "position" bigint NOT NULL,
    incident uuid NOT NULL,
    queued_ms bigint NOT NULL,
    due_ms bigint NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    recipient text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.checkpoints (
    name text NOT NULL,
    edition bigint DEFAULT 0 NOT NULL,
    "position" bigint DEFAULT 0 NOT NULL,
    sequence bigint DEFAULT 0 NOT NULL,
    repeat_through bigint DEFAULT 0 NOT NULL,
    holder uuid,
    held_until_ms bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.console_sessions (
    fingerprint bytea NOT NULL,
    actor text NOT NULL,
    expires_ms bigint NOT NULL
);
CREATE TABLE public.events (
    "position" bigint NOT NULL,
    id uuid NOT NULL,
    stream uuid NOT NULL,
    version bigint NOT NULL,
    at_ms bigint NOT NULL,
    schema bigint NOT NULL,
    anchor bigint NOT NULL,
    anchor_tag bigint NOT NULL,
    generation bigint,
    status text,
    prior_status text,
    tenant text NOT NULL,
    type text NOT NULL,
    body text NOT NULL,
    access_fingerprint bytea,
    refresh_fingerprint bytea,
    mac bytea NOT NULL
);
CREATE TABLE public.head (
    single boolean DEFAULT true NOT NULL,
    "position" bigint NOT NULL,
    event_id uuid NOT NULL,
    CONSTRAINT head_single_check CHECK (single)
);
CREATE TABLE public.incident_changes (
    edition bigint NOT NULL,
    "position" bigint NOT NULL,
    incident uuid NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.incidents (
    edition bigint NOT NULL,
    id uuid NOT NULL,
    "position" bigint NOT NULL,
    updated_ms bigint NOT NULL,
    connection uuid,
    tenant text NOT NULL,
    kind text NOT NULL,
    severity text NOT NULL,
    status text NOT NULL,
    provider text,
    owner text,
    body text NOT NULL
);
CREATE TABLE public.keyring (
    id bigint NOT NULL,
    purpose text NOT NULL,
    wrapped bytea NOT NULL
);
CREATE TABLE public.links (
    id bytea NOT NULL,
    tenant text NOT NULL,
    name_hash bytea NOT NULL,
    keep_until_ms bigint NOT NULL,
    sealed bytea NOT NULL,
    used_by text,
    settle_by_ms bigint,
    connection text,
    failure text,
    CONSTRAINT links_check CHECK (((connection IS NULL) OR ((used_by IS NOT NULL) AND (failure IS NULL))))
);
CREATE TABLE public.provider_health (
    edition bigint NOT NULL,
    tenant text NOT NULL,
    provider text NOT NULL,
    is_down bigint NOT NULL
);
CREATE TABLE public.refresh_outcomes (
    edition bigint NOT NULL,
    tenant text NOT NULL,
    period text NOT NULL,
    provider text NOT NULL,
    slot bigint NOT NULL,
    start_ms bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    uncertain bigint NOT NULL,
    revoked bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.schedule (
    basis text NOT NULL
);
CREATE TABLE public.streams (
    id uuid NOT NULL,
    version bigint NOT NULL,
    due_ms bigint,
    kind text NOT NULL,
    tenant text NOT NULL,
    name text COLLATE pg_catalog."C",
    mac bytea NOT NULL,
    snapshot text NOT NULL,
    sealed bytea NOT NULL,
    put_off_ms bigint
);
CREATE TABLE public.token_view (
    edition bigint NOT NULL,
    id uuid NOT NULL,
    generation bigint NOT NULL,
    version bigint NOT NULL,
    "position" bigint NOT NULL,
    expires_ms bigint,
    last_success_ms bigint,
    tenant text NOT NULL,
    status text NOT NULL,
    provider text,
    owner text,
    scopes text
)
WITH (fillfactor='80');
INSERT INTO public._sqlx_migrations VALUES (1, 'ledger', '2027-01-02 10:06:04.758345+00', true, '\xb109fd8368c405fab79acae6538979ac7660c4bf02acb0e6a7bbf2c5efb2e21db1978ecb0e3edd129be70c0caab28ebb', 15339502);
INSERT INTO public._sqlx_migrations VALUES (2, 'projections', '2027-01-02 10:06:04.758345+00', true, '\x428bc3d0079bc5bc1585a6b734920d77ce2bc723b9771cb98de57cd0a6e93b72a1ffd182083f56525e478919d27d18a0', 28749828);
INSERT INTO public._sqlx_migrations VALUES (3, 'console', '2027-01-02 10:06:04.758345+00', true, '\x3296292150ff0cd7a03ec85be8d3c8912bc0cbd28aade3ebb69b1323b34fa38027e1f061c6b560623f7ae9cccc1f5b18', 6284739);
INSERT INTO public._sqlx_migrations VALUES (4, 'links', '2027-01-02 10:06:04.758345+00', true, '\xfb6a28616a440686862cd48d580ad8275381a4e868c3807df58f7eacea2ebccd4afc8b5b5fee1f473b5ac0de34a76d85', 4714658);
INSERT INTO public.checkpoints VALUES ('outcomes', 0, 14, 0, 0, '01a2d5dd-121c-7786-aec8-1814e92631c6', 0);
INSERT INTO public.checkpoints VALUES ('incidents', 0, 14, 0, 0, '01a2d5dd-121c-7786-aec8-1814e92631c6', 0);
INSERT INTO public.checkpoints VALUES ('view', 0, 14, 0, 0, '01a2d5dd-121c-7786-aec8-1814e92631c6', 0);
INSERT INTO public.checkpoints VALUES ('webhooks', 0, 14, 0, 0, '01a2d5dd-121c-7786-aec8-1814e92631c6', 0);
INSERT INTO public.events VALUES (1, '01a2d5dd-1998-75f7-80b1-4905f3b6a6b2', '01a2d5dd-1997-7469-853c-6b0bba43ba9a', 1, 1798884366744, 1, 0, 0, 1, 'active', NULL, 'default', 'Connected', '{"type":"Connected","provider":"sandbox","owner":"growth","client":"y3xygOjr8wW_E01fJhNP7Q","tokens":{"access":"xoWD1qedfVDJLTVnZC-ijA","refresh":"dgPiWLeuFuJxA-0yma3rKg","issued_at":"2027-01-02T10:06:06.744Z","expires_at":"2055-07-11T02:06:06.743Z"},"authorized_at":"2027-01-02T10:06:06.744Z","standby":false,"by":"admin"}', '\xc68583d6a79d7d50c92d3567642fa28c', '\x7603e258b7ae16e27103ed3299adeb2a', '\xec40556407b50676bb6375d211aec261');
INSERT INTO public.events VALUES (2, '01a2d5dd-19a5-746a-966e-dd60e4a5dff0', '01a2d5dd-19a4-743a-a891-c52db1827f3f', 1, 1798884366757, 1, 1, -9173470676064491854, 1, 'active', NULL, 'default', 'Connected', '{"type":"Connected","provider":"sandbox","owner":null,"client":"y3xygOjr8wW_E01fJhNP7Q","tokens":{"access":"E7UaI1JeGqB8ZEzgLXJ1og","refresh":"a5lpXFQMbJHYIeL_ZVZcfA","issued_at":"2027-01-02T10:06:06.757Z","expires_at":"2055-07-11T02:06:06.757Z"},"authorized_at":"2027-01-02T10:06:06.757Z","standby":false,"by":"admin"}', '\x13b51a23525e1aa07c644ce02d7275a2', '\x6b99695c540c6c91d821e2ff65565c7c', '\xc2e87d75383385c8ef80cb878ecc835c');
INSERT INTO public.events VALUES (3, '01a2d5dd-19a9-779c-a02e-f3ab0f0fba69', '01a2d5dd-19a8-7427-a4a3-69086d6e7355', 1, 1798884366761, 1, 2, -7606899312359514128, 1, 'active', NULL, 'default', 'Connected', '{"type":"Connected","provider":"sandbox","owner":null,"client":"y3xygOjr8wW_E01fJhNP7Q","tokens":{"access":"S5K0vkU4DSIOvb2TH7C1qQ","refresh":"pgzPXhcCJ9BqSORvFHaUxw","issued_at":"2027-01-02T10:06:06.761Z","expires_at":"2055-07-11T02:06:06.761Z"},"authorized_at":"2027-01-02T10:06:06.761Z","standby":false,"by":"admin"}', '\x4b92b4be45380d220ebdbd931fb0b5a9', '\xa60ccf5e170227d06a48e46f147694c7', '\x4f77cf588883344dd295709523401426');
INSERT INTO public.events VALUES (4, '01a2d5dd-19b2-768a-af24-9770701b7f62', '01a2d5dd-19b1-768c-9a45-59dbb7c28349', 1, 1798884366770, 1, 3, -6904313262694745495, 1, 'active', NULL, 'default', 'Connected', '{"type":"Connected","provider":"sandbox","owner":null,"client":"y3xygOjr8wW_E01fJhNP7Q","tokens":{"access":"jdnbKzinnFXO4BAMsItd_g","refresh":"zAV7hSXnyDrFKAZijX72GQ","issued_at":"2027-01-02T10:06:06.770Z","expires_at":"2055-07-11T02:06:06.770Z"},"authorized_at":"2027-01-02T10:06:06.770Z","standby":false,"by":"admin"}', '\x8dd9db2b38a79c55cee0100cb08b5dfe', '\xcc057b8525e7c83ac52806628d7ef619', '\x6ada497e0f5227f4ebedd063ea1bcaf8');
INSERT INTO public.events VALUES (5, '01a2d5dd-19b5-76cc-a2c7-94dacceb6fd8', '01a2d5dd-19b5-76cc-a2c7-94d99c94443e', 1, 1798884366774, 1, 4, -5826365508737597598, 1, 'standby', NULL, 'default', 'Connected', '{"type":"Connected","provider":"sandbox","owner":null,"client":"y3xygOjr8wW_E01fJhNP7Q","tokens":{"access":"-JfMeAe6bHq8xGZMpqwsmQ","refresh":"TZvyFPK5fzLoMB6K38ZVBA","issued_at":"2027-01-02T10:06:06.774Z","expires_at":"2055-07-11T02:06:06.774Z"},"authorized_at":"2027-01-02T10:06:06.774Z","standby":true,"by":"admin"}', '\xf897cc7807ba6c7abcc4664ca6ac2c99', '\x4d9bf214f2b97f32e8301e8adfc65504', '\xbe88cf41a62324f546f53bad677200b4');
INSERT INTO public.events VALUES (6, '01a2d5dd-19bd-72d2-a6ca-d46410889df9', '01a2d5dd-1997-7469-853c-6b0bba43ba9a', 2, 1798884366777, 1, 5, -6717236651738042408, 1, 'active', NULL, 'default', 'Requested', '{"type":"Requested","by":"admin","why":"forced"}', NULL, NULL, '\x02210f83f6d91dd99d2a9a76b285e2b6');
INSERT INTO public.events VALUES (7, '01a2d5dd-19bd-72d2-a6ca-d465da70971d', '01a2d5dd-1997-7469-853c-6b0bba43ba9a', 3, 1798884366777, 1, 5, -6717236651738042408, 1, 'refreshing', 'active', 'default', 'Sent', '{"type":"Sent","node":"node_01a2d5dd121c7786aec81814e92631c6","token":"dgPiWLeuFuJxA-0yma3rKg","deadline":"2027-01-02T10:06:36.777Z","listen_until":"2027-01-02T10:08:36.777Z"}', NULL, NULL, '\x85ae3147245b063fa1d65bb4e81e3612');
INSERT INTO public.events VALUES (8, '01a2d5dd-19c1-704f-a718-1385603e03dc', '01a2d5dd-1997-7469-853c-6b0bba43ba9a', 4, 1798884366786, 1, 7, -6428091984196364515, 2, 'active', 'refreshing', 'default', 'Succeeded', '{"type":"Succeeded","attempt":3,"tokens":{"access":"0VabOCTZzyZ0wVM4cVUsYg","refresh":"iT5WLZYrT78b9dLgYP1K4g","issued_at":"2027-01-02T10:06:06.777Z","expires_at":"2036-12-30T10:06:06.777Z","scopes":["read","write"]}}', '\xd1569b3824d9cf2674c1533871552c62', '\x893e562d962b4fbf1bf5d2e060fd4ae2', '\x87bae79f4fab135620cd93cded300213');
INSERT INTO public.events VALUES (9, '01a2d5dd-19c7-752f-a9a9-ed53398b5e0b', '01a2d5dd-19a4-743a-a891-c52db1827f3f', 2, 1798884366793, 1, 8, -6406349006368275492, 1, 'active', NULL, 'default', 'Requested', '{"type":"Requested","by":"admin","why":"forced"}', NULL, NULL, '\x95bc0d4b78285e2c910a5b1ff2973cd8');
INSERT INTO public.events VALUES (10, '01a2d5dd-19c7-752f-a9a9-ed5475a604d7', '01a2d5dd-19a4-743a-a891-c52db1827f3f', 3, 1798884366793, 1, 8, -6406349006368275492, 1, 'refreshing', 'active', 'default', 'Sent', '{"type":"Sent","node":"node_01a2d5dd121c7786aec81814e92631c6","token":"a5lpXFQMbJHYIeL_ZVZcfA","deadline":"2027-01-02T10:06:36.793Z","listen_until":"2027-01-02T10:08:36.793Z"}', NULL, NULL, '\x46838b561a37d5537e49644df8abface');
INSERT INTO public.events VALUES (11, '01a2d5dd-19cc-735e-8b2c-7fc1c7138488', '01a2d5dd-19a4-743a-a891-c52db1827f3f', 4, 1798884366798, 1, 10, -6221180463228779305, 1, 'uncertain', 'refreshing', 'default', 'Uncertain', '{"type":"Uncertain","attempt":3,"cause":"connection_lost","retry_at":"2027-01-02T10:06:07.153Z"}', NULL, NULL, '\x35e7daa4c29058002e9982ab52d7d01f');
INSERT INTO public.events VALUES (12, '01a2d5dd-19cf-7651-aea9-e2962cb425ef', '01a2d5dd-19a8-7427-a4a3-69086d6e7355', 2, 1798884366800, 1, 11, -8418213133216938872, 1, 'revoked', 'active', 'default', 'Revoked', '{"type":"Revoked","reason":"logout","attempt":null,"by":"admin","provider_revocation":"unsupported"}', NULL, NULL, '\x0010aa44c5d01977b3980325ee66e928');
INSERT INTO public.events VALUES (13, '01a2d5dd-19d3-752b-9ed9-4fdb95f8bbb2', '01a2d5dd-19b1-768c-9a45-59dbb7c28349', 2, 1798884366804, 1, 12, -5860904305423014417, 1, 'revoked', 'active', 'default', 'Erased', '{"type":"Erased","by":"admin"}', NULL, NULL, '\xe442f46bd79cc69f552bf46bd32b23d5');
INSERT INTO public.events VALUES (14, '01a2d5dd-19d6-7169-87dc-7097af2add61', '01a2d5dd-19d6-7169-87dc-7096ed607686', 1, 1798884366807, 1, 13, -7000476341238187086, NULL, NULL, NULL, 'default', 'KeyCreated', '{"type":"KeyCreated","role":"service","fingerprint":"D15RdAKAiNCPLtXmXMmkLw","by":"admin"}', NULL, NULL, '\x525dbeeb434aa6699fca209e6928c03a');
INSERT INTO public.events VALUES (15, '01a2d5dd-21b3-768a-8b50-5d1c0884191d', '00000000-0000-0000-0000-000000000002', 1, 1798884368820, 1, 14, -8656920586931741343, NULL, NULL, NULL, 'default', 'Checkpointed', '{"type":"Checkpointed","through":14,"digest":"PUJ0VcUfZm792R5BYHrEf4oZrIe8umVYmM43/znyCBo=","signature":"a9n2x/Rysrcw8gF/AKNLTvvxCHykPpAeAoqQ5tqAlQlNBggxPWUgfJ3AC2Uil49HudR90TvYTiImmuNZq9s+AA=="}', NULL, NULL, '\xc77c82acfb3d3c710d8687dd048fc983');
INSERT INTO public.head VALUES (true, 15, '01a2d5dd-21b3-768a-8b50-5d1c0884191d');
INSERT INTO public.incident_changes VALUES (0, 11, '01a2d5dd-19cc-735e-8b2c-7fc1c7138488', '{"id":"inc_01a2d5dd19cc735e8b2c7fc1c7138488","tenant":"default","kind":"outcome_uncertain","severity":"high","status":"open","connection_id":"conn_01a2d5dd19a4743aa891c52db1827f3f","provider":"sandbox","owner":null,"opened_at":"2027-01-02T10:06:06.798Z","updated_at":"2027-01-02T10:06:06.798Z","acknowledged":null,"resolved":null,"occurrences":1,"evidence":{"finding":"reply_lost","position":11,"version":4,"generation":1,"attempt":3,"cause":"connection_lost"},"next_step":"This resolves itself if the provider''s contract allows a recovery. If it stays open, have the user authorize again, or allow one resend with `token-ledger connections resolve`."}');
INSERT INTO public.incidents VALUES (0, '01a2d5dd-19cc-735e-8b2c-7fc1c7138488', 11, 1798884366798, '01a2d5dd-19a4-743a-a891-c52db1827f3f', 'default', 'outcome_uncertain', 'high', 'open', 'sandbox', NULL, '{"id":"inc_01a2d5dd19cc735e8b2c7fc1c7138488","tenant":"default","kind":"outcome_uncertain","severity":"high","status":"open","connection_id":"conn_01a2d5dd19a4743aa891c52db1827f3f","provider":"sandbox","owner":null,"opened_at":"2027-01-02T10:06:06.798Z","updated_at":"2027-01-02T10:06:06.798Z","acknowledged":null,"resolved":null,"occurrences":1,"evidence":{"finding":"reply_lost","position":11,"version":4,"generation":1,"attempt":3,"cause":"connection_lost"},"next_step":"This resolves itself if the provider''s contract allows a recovery. If it stays open, have the user authorize again, or allow one resend with `token-ledger connections resolve`."}');
INSERT INTO public.keyring VALUES (1, 'fingerprints', '\xca2e38567e250e2b60651d63e2a60b127366ca970bc3f48686a98cd822853af267e7e53883c447f432107aab4b69b4a197f9c51d55218fb0d44c9826');
INSERT INTO public.keyring VALUES (2, 'chain', '\xd844f6a8af5a5c8f6ce888397f00556471b3be7441e937e2e6612aa10a1f66711cd4aa89b600cbc9b0359fc6c0bad96b660408e05cc3ce84151fba65');
INSERT INTO public.keyring VALUES (3, 'signing', '\x6a3c5bb92283407aa8b66a057e508e824c3982c24c843f99427430a4dc2e31fb578325ecf506c3f7d330bf96dcfec605967c81611abf5033136c2dca');
INSERT INTO public.keyring VALUES (4, 'sealing', '\x3fae52c62f7c6da91b0eb15bc70039a90ea76259948cf74df105a96235eaf5cab678ec73c6abfe05746127da8be4b467892a17f939f97370180f4e1e');
INSERT INTO public.refresh_outcomes VALUES (0, 'default', 'day', 'sandbox', 20, 1798884000000, 1, 0, 1, 0);
INSERT INTO public.refresh_outcomes VALUES (0, 'default', 'hour', 'sandbox', 6, 1798884360000, 1, 0, 1, 0);
INSERT INTO public.refresh_outcomes VALUES (0, 'default', 'month', 'sandbox', 0, 1798848000000, 1, 0, 1, 0);
INSERT INTO public.schedule VALUES ('{"sandbox":{"reuse":"revokes","grace":null,"grace_resends":1,"on_hold":"wait","timeout":{"secs":30,"nanos":0},"late_answer_wait":{"secs":120,"nanos":0},"default_lifetime":{"secs":3600,"nanos":0},"keep_alive":null,"max_lifetime":null,"can_introspect":false,"can_revoke":false}}');
INSERT INTO public.streams VALUES ('01a2d5dd-19b5-76cc-a2c7-94d99c94443e', 1, NULL, 'connection', 'default', 'waiting', '\xbe88cf41a62324f546f53bad677200b4', '{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:06.774Z","origin":"TZvyFPK5fzLoMB6K38ZVBA","began_on_standby":true,"client":"y3xygOjr8wW_E01fJhNP7Q"},"tokens":{"access":"-JfMeAe6bHq8xGZMpqwsmQ","refresh":"TZvyFPK5fzLoMB6K38ZVBA","issued_at":"2027-01-02T10:06:06.774Z","expires_at":"2055-07-11T02:06:06.774Z"},"recipients":["admin"],"standby":true}', '\x00000004d3043647ecd3770ed7b72c0bf2bd3cd4ac6cc7965c29f7d75a899b2b8e4358a7815707d32359623203659ac7af6b1d285a8ec2d631c2a8bac1d2023dff2ab55fb1ba8270e10242e20606ed2ce1c98286baf3c33edd556539e72bbbf6d941eb9df7c1dee269f40edfeef378f9d2001c90e24265c0492824f57f939d8bcd2d90c274ca432c50ffc245aadaf7db8a32d3614174', NULL);
INSERT INTO public.streams VALUES ('01a2d5dd-1997-7469-853c-6b0bba43ba9a', 4, NULL, 'connection', 'default', 'mail', '\x87bae79f4fab135620cd93cded300213', '{"provider":"sandbox","owner":"growth","generation":2,"authorization":{"generation":1,"at":"2027-01-02T10:06:06.744Z","origin":"dgPiWLeuFuJxA-0yma3rKg","client":"y3xygOjr8wW_E01fJhNP7Q"},"tokens":{"access":"0VabOCTZzyZ0wVM4cVUsYg","refresh":"iT5WLZYrT78b9dLgYP1K4g","issued_at":"2027-01-02T10:06:06.777Z","expires_at":"2036-12-30T10:06:06.777Z","scopes":["read","write"]},"last_success_at":"2027-01-02T10:06:06.786Z","recipients":["admin"]}', '\x000000043a056d08d51309325caf2594b597107ca4246ae19416542e20dd2d4dc60a0b6e6f8bdc4eaa236305978443750f511c7d5de34c079e9d89c76702522208def68f1826df2d1a1f2a11a29c7cc26a3e5ad8005a3b44344ad1298821fc4ed5a4a82fa6f37b29fed1d0f01269034af50075730819945ec658fa5fd6d18921c9e03167f7341c158dff2cb6ffcc578c', NULL);
INSERT INTO public.streams VALUES ('01a2d5dd-19a4-743a-a891-c52db1827f3f', 4, NULL, 'connection', 'default', 'held', '\x35e7daa4c29058002e9982ab52d7d01f', '{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:06.757Z","origin":"a5lpXFQMbJHYIeL_ZVZcfA","client":"y3xygOjr8wW_E01fJhNP7Q"},"tokens":{"access":"E7UaI1JeGqB8ZEzgLXJ1og","refresh":"a5lpXFQMbJHYIeL_ZVZcfA","issued_at":"2027-01-02T10:06:06.757Z","expires_at":"2055-07-11T02:06:06.757Z"},"recipients":["admin"],"doubt":{"since":"2027-01-02T10:06:06.793Z","quiet_at":"2027-01-02T10:08:36.793Z","sends":1,"latest":3,"rejected":false,"permit":null,"inactive":false,"resent_after_expiry":false},"backoff":{"failures":1,"until":"2027-01-02T10:06:07.153Z","cause":"connection_lost"}}', '\x0000000415f2b27f7722f4b355fdd898fe66aa0d8702e820bd561dd4645beeab1fdbfdc816e794a4ba203672c2471a4921b2e26f73c7138b9791407c5dd348cf6c0f203c0d8ced3fe09d97f3b0f4cc550e024c5fcbe8d7cfe694e742dacb4d3ec8f2d19469c5c774c184be59b287eeebce2b5fbf0689a7b150ca0c2377662484ab5c8bb266b7c2cea6b08b00c2ab5399', NULL);
INSERT INTO public.streams VALUES ('01a2d5dd-19a8-7427-a4a3-69086d6e7355', 2, NULL, 'connection', 'default', 'ended', '\x0010aa44c5d01977b3980325ee66e928', '{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:06.761Z","origin":"pgzPXhcCJ9BqSORvFHaUxw","client":"y3xygOjr8wW_E01fJhNP7Q"},"tokens":{"access":"S5K0vkU4DSIOvb2TH7C1qQ","refresh":"pgzPXhcCJ9BqSORvFHaUxw","issued_at":"2027-01-02T10:06:06.761Z","expires_at":"2055-07-11T02:06:06.761Z"},"recipients":["admin"],"revoked":"logout","revocation":{"pending":[],"tries":0,"next_at":"2027-01-02T10:06:06.800Z","outcome":"unsupported"}}', '\x00000004649e6159a8d5d98f8e94aef292c0e4aa21b764119a159962d086741b6b0306c213744b24678734f59b3a089c539c9cf52411e1f984cf', NULL);
INSERT INTO public.streams VALUES ('01a2d5dd-19b1-768c-9a45-59dbb7c28349', 2, NULL, 'connection', 'default', NULL, '\xe442f46bd79cc69f552bf46bd32b23d5', '{"provider":"sandbox","generation":1,"authorization":{"generation":1,"at":"2027-01-02T10:06:06.770Z","origin":"zAV7hSXnyDrFKAZijX72GQ","client":"y3xygOjr8wW_E01fJhNP7Q"},"tokens":{"access":"jdnbKzinnFXO4BAMsItd_g","refresh":"zAV7hSXnyDrFKAZijX72GQ","issued_at":"2027-01-02T10:06:06.770Z","expires_at":"2055-07-11T02:06:06.770Z"},"recipients":["admin"],"revoked":"deleted","erased":true}', '\x0000000419544d4a4fbdf80ab18c5cb112851470ba46756b8d690b7c6d9581e49ab060e0d583fb978557c017cf83d7f55ef7e67eed100a1e9d3f', NULL);
INSERT INTO public.streams VALUES ('01a2d5dd-19d6-7169-87dc-7096ed607686', 1, NULL, 'key', 'default', NULL, '\x525dbeeb434aa6699fca209e6928c03a', '{"role":"service","fingerprint":"D15RdAKAiNCPLtXmXMmkLw","created_at":"2027-01-02T10:06:06.807Z","expires_at":null}', '\x000000047b740f93c53ef3943b6eef0121f5b48307f426ad1e8c4d980dbf31bb94d66d1ecd8931f7a6b2676af45e2fae20aeca4b1668edaacb167d8fa07ed4529591772c6d6829d1a7cda6', NULL);
INSERT INTO public.streams VALUES ('00000000-0000-0000-0000-000000000002', 1, NULL, 'checkpoints', 'default', NULL, '\xc77c82acfb3d3c710d8687dd048fc983', '{"through":14,"digest":"PUJ0VcUfZm792R5BYHrEf4oZrIe8umVYmM43/znyCBo=","at":"2027-01-02T10:06:08.820Z"}', '\x00000004d9d0b18b33e0e6f447457247a9c355aba3ae5584ce34de0a14611c55e17bfec3dca22ca88b8b630ab0e1020217d37a4ac54457037227', NULL);
INSERT INTO public.token_view VALUES (0, '01a2d5dd-19b5-76cc-a2c7-94d99c94443e', 1, 1, 5, 2698884366774, NULL, 'default', 'standby', 'sandbox', NULL, '[]');
INSERT INTO public.token_view VALUES (0, '01a2d5dd-1997-7469-853c-6b0bba43ba9a', 2, 4, 8, 2114244366777, 1798884366786, 'default', 'active', 'sandbox', 'growth', '["read","write"]');
INSERT INTO public.token_view VALUES (0, '01a2d5dd-19a4-743a-a891-c52db1827f3f', 1, 4, 11, 2698884366757, NULL, 'default', 'uncertain', 'sandbox', NULL, '[]');
INSERT INTO public.token_view VALUES (0, '01a2d5dd-19a8-7427-a4a3-69086d6e7355', 1, 2, 12, 2698884366761, NULL, 'default', 'revoked', 'sandbox', NULL, '[]');
INSERT INTO public.token_view VALUES (0, '01a2d5dd-19b1-768c-9a45-59dbb7c28349', 1, 2, 13, 2698884366770, NULL, 'default', 'erased', 'sandbox', NULL, '[]');
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_pkey PRIMARY KEY (fingerprint);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_stream_version_key UNIQUE (stream, version);
ALTER TABLE ONLY public.head
    ADD CONSTRAINT head_pkey PRIMARY KEY (single);
ALTER TABLE ONLY public.incident_changes
    ADD CONSTRAINT incident_changes_pkey PRIMARY KEY (edition, "position", incident);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (edition, id);
ALTER TABLE ONLY public.keyring
    ADD CONSTRAINT keyring_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.provider_health
    ADD CONSTRAINT provider_health_pkey PRIMARY KEY (edition, tenant, provider);
ALTER TABLE ONLY public.refresh_outcomes
    ADD CONSTRAINT refresh_outcomes_pkey PRIMARY KEY (edition, tenant, period, provider, slot);
ALTER TABLE ONLY public.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.token_view
    ADD CONSTRAINT token_view_pkey PRIMARY KEY (edition, tenant, id);
CREATE INDEX alerts_by_due_time ON public.alerts USING btree (recipient, due_ms, "position");
CREATE INDEX alerts_by_incident ON public.alerts USING btree (incident, "position");
CREATE INDEX console_sessions_by_actor ON public.console_sessions USING btree (actor, expires_ms);
CREATE INDEX events_by_access_token ON public.events USING btree (access_fingerprint) WHERE (access_fingerprint IS NOT NULL);
CREATE INDEX events_by_refresh_token ON public.events USING btree (refresh_fingerprint) WHERE (refresh_fingerprint IS NOT NULL);
CREATE INDEX incidents_by_activity ON public.incidents USING btree (edition, tenant, kind, provider, updated_ms);
CREATE INDEX incidents_by_age ON public.incidents USING btree (edition, tenant, "position");
CREATE INDEX incidents_by_connection ON public.incidents USING btree (edition, connection, tenant, "position");
CREATE INDEX incidents_by_kind ON public.incidents USING btree (edition, tenant, kind, "position");
CREATE INDEX incidents_by_owner ON public.incidents USING btree (edition, tenant, owner, "position");
CREATE INDEX incidents_by_provider ON public.incidents USING btree (edition, tenant, provider, "position");
CREATE INDEX incidents_by_status ON public.incidents USING btree (edition, tenant, status, "position");
CREATE INDEX incidents_unresolved ON public.incidents USING btree (edition, kind, severity, status) WHERE (status <> 'resolved'::text);
CREATE INDEX links_by_age ON public.links USING btree (keep_until_ms);
CREATE INDEX links_by_name ON public.links USING btree (name_hash);
CREATE INDEX streams_by_due_time ON public.streams USING btree (due_ms) WHERE (due_ms IS NOT NULL);
CREATE UNIQUE INDEX streams_by_name ON public.streams USING btree (tenant, name) WHERE (name IS NOT NULL);
CREATE INDEX streams_other_than_connections ON public.streams USING btree (kind, id) WHERE (kind <> 'connection'::text);
CREATE INDEX streams_put_off ON public.streams USING btree (put_off_ms) WHERE (put_off_ms IS NOT NULL);
CREATE INDEX token_view_by_owner ON public.token_view USING btree (edition, tenant, owner, id) WHERE (owner IS NOT NULL);
CREATE INDEX token_view_by_provider ON public.token_view USING btree (edition, tenant, provider, id);
CREATE INDEX token_view_by_status ON public.token_view USING btree (edition, tenant, status, id) WHERE (status <> 'active'::text);
CREATE INDEX token_view_held ON public.token_view USING btree (edition, provider) WHERE (status = 'uncertain'::text);
CREATE TRIGGER events_are_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.events FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
