-- Refresh outcomes, counted from the events. Each period has a ring of slots, so the table does not grow with time.
CREATE TABLE refresh_outcomes (
    edition   bigint NOT NULL,
    tenant    text NOT NULL,
    period    text NOT NULL,
    provider  text NOT NULL,
    slot      bigint NOT NULL,
    -- The bucket that the slot now counts.
    start_ms  bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed    bigint NOT NULL,
    uncertain bigint NOT NULL,
    revoked   bigint NOT NULL,
    PRIMARY KEY (edition, tenant, period, provider, slot)
) WITH (fillfactor = 50);

-- Who is signed in to the console. A row can be neither turned into a cookie nor made without the keyring.
CREATE TABLE console_sessions (
    fingerprint bytea PRIMARY KEY,
    actor       text NOT NULL,
    expires_ms  bigint NOT NULL
);
CREATE INDEX console_sessions_by_actor ON console_sessions (actor, expires_ms);
