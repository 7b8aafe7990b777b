-- The same tables as on Postgres, where they are explained.
CREATE TABLE refresh_outcomes (
    edition   INTEGER NOT NULL,
    tenant    TEXT NOT NULL,
    period    TEXT NOT NULL,
    provider  TEXT NOT NULL,
    slot      INTEGER NOT NULL,
    start_ms  INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    uncertain INTEGER NOT NULL,
    revoked   INTEGER NOT NULL,
    PRIMARY KEY (edition, tenant, period, provider, slot)
) STRICT, WITHOUT ROWID;

CREATE TABLE console_sessions (
    fingerprint BLOB PRIMARY KEY,
    actor       TEXT NOT NULL,
    expires_ms  INTEGER NOT NULL
) STRICT;
CREATE INDEX console_sessions_by_actor ON console_sessions (actor, expires_ms);
