-- The newest event. Its row lock, held until commit, makes positions gapless and commit-ordered.
CREATE TABLE head (
    single   boolean PRIMARY KEY DEFAULT true CHECK (single),
    position bigint NOT NULL,
    event_id uuid NOT NULL
);
INSERT INTO head (position, event_id) VALUES (0, '00000000-0000-0000-0000-000000000000');

CREATE TABLE events (
    position            bigint PRIMARY KEY,
    id                  uuid NOT NULL,
    stream              uuid NOT NULL,
    version             bigint NOT NULL,
    at_ms               bigint NOT NULL,
    schema              bigint NOT NULL,
    -- The position of the newest event that the writer had seen, and the end of that event's id. Being under
    -- the MAC, they expose any renumbering of what came before.
    anchor              bigint NOT NULL,
    anchor_tag          bigint NOT NULL,
    -- Where the event left its connection. `prior_status` is set only if the status changed.
    generation          bigint,
    status              text,
    prior_status        text,
    tenant              text NOT NULL,
    type                text NOT NULL,
    body                text NOT NULL,
    -- The tokens that first appear in this event.
    access_fingerprint  bytea,
    refresh_fingerprint bytea,
    mac                 bytea NOT NULL,
    UNIQUE (stream, version)
);
CREATE INDEX events_by_access_token ON events (access_fingerprint) WHERE access_fingerprint IS NOT NULL;
CREATE INDEX events_by_refresh_token ON events (refresh_fingerprint) WHERE refresh_fingerprint IS NOT NULL;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'events are append-only';
END $$;
CREATE TRIGGER events_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Each stream as of its newest event. All that can be erased is here: the name and `sealed`.
CREATE TABLE streams (
    id       uuid PRIMARY KEY,
    version  bigint NOT NULL,
    due_ms   bigint,
    kind     text NOT NULL,
    tenant   text NOT NULL,
    name     text COLLATE "C",
    mac      bytea NOT NULL,
    snapshot text NOT NULL,
    sealed   bytea NOT NULL,
    -- In place of `due_ms`, when a duty was due and could not be done.
    put_off_ms bigint
);
CREATE UNIQUE INDEX streams_by_name ON streams (tenant, name) WHERE name IS NOT NULL;
CREATE INDEX streams_by_due_time ON streams (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX streams_put_off ON streams (put_off_ms) WHERE put_off_ms IS NOT NULL;
CREATE INDEX streams_other_than_connections ON streams (kind, id) WHERE kind <> 'connection';

-- The providers' contracts that `due_ms` was worked out from. When they change, it is worked out again.
CREATE TABLE schedule (basis text NOT NULL);
INSERT INTO schedule VALUES ('');

-- Working keys, each wrapped by the master key.
CREATE TABLE keyring (
    id      bigint PRIMARY KEY,
    purpose text NOT NULL,
    wrapped bytea NOT NULL
);

-- Applies every append of a batch whose conditions hold, and passes over the others.
-- The arrays are columns: `s_` has an element for each append, `e_` one for each event.
CREATE FUNCTION append_batch(
    s_id uuid[], s_expected bigint[], s_version bigint[], s_due_ms bigint[], s_kind text[], s_tenant text[],
    s_name text[], s_mac bytea[], s_snapshot text[], s_sealed bytea[], s_claim bytea[], s_sightings bigint[],
    s_expected_mac bytea[], s_after bigint[], s_after_id uuid[],
    e_id uuid[], e_stream uuid[], e_version bigint[], e_at_ms bigint[], e_schema bigint[],
    e_anchor bigint[], e_anchor_tag bigint[],
    e_generation bigint[], e_status text[], e_prior_status text[], e_tenant text[], e_type text[],
    e_body text[], e_access bytea[], e_refresh bytea[], e_mac bytea[],
    OUT before bigint, OUT accepted uuid[]
) LANGUAGE plpgsql
-- A plan made while the tables were tiny would otherwise go on scanning them as they grow.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off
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

-- Commits inside the server, so a node that is paused mid-call cannot hold the head row.
CREATE PROCEDURE append(
    uuid[], bigint[], bigint[], bigint[], text[], text[], text[], bytea[], text[], bytea[], bytea[], bigint[],
    bytea[], bigint[], uuid[], uuid[], uuid[], bigint[], bigint[], bigint[], bigint[], bigint[], bigint[], text[],
    text[], text[], text[], text[], bytea[], bytea[], bytea[], INOUT before bigint, INOUT accepted uuid[]
) LANGUAGE plpgsql AS $$
BEGIN
    -- A `Sent` that a crash can undo would let its token be sent twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    SELECT * INTO before, accepted FROM append_batch(
        $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22,
        $23, $24, $25, $26, $27, $28, $29, $30, $31);
    COMMIT;
END $$;
