-- The same tables as on Postgres, where they are explained.
CREATE TABLE head (
    single    INTEGER PRIMARY KEY CHECK (single = 1),
    position  INTEGER NOT NULL,
    event_id  BLOB NOT NULL,
    -- Set in the copies that `token-ledger backup` makes.
    is_backup INTEGER NOT NULL
) STRICT;
INSERT INTO head VALUES (1, 0, zeroblob(16), 0);

CREATE TABLE events (
    position            INTEGER PRIMARY KEY,
    id                  BLOB NOT NULL,
    stream              BLOB NOT NULL,
    version             INTEGER NOT NULL,
    at_ms               INTEGER NOT NULL,
    schema              INTEGER NOT NULL,
    anchor              INTEGER NOT NULL,
    anchor_tag          INTEGER NOT NULL,
    generation          INTEGER,
    status              TEXT,
    prior_status        TEXT,
    tenant              TEXT NOT NULL,
    type                TEXT NOT NULL,
    body                TEXT NOT NULL,
    access_fingerprint  BLOB,
    refresh_fingerprint BLOB,
    mac                 BLOB NOT NULL,
    UNIQUE (stream, version)
) STRICT;
CREATE INDEX events_by_access_token ON events (access_fingerprint) WHERE access_fingerprint IS NOT NULL;
CREATE INDEX events_by_refresh_token ON events (refresh_fingerprint) WHERE refresh_fingerprint IS NOT NULL;

CREATE TRIGGER events_are_never_updated BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_are_never_deleted BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

CREATE TABLE streams (
    id        BLOB PRIMARY KEY NOT NULL,
    version   INTEGER NOT NULL,
    -- The MAC before the last append, which is how a multi-row upsert states what each row expects.
    prior_mac BLOB NOT NULL,
    due_ms    INTEGER,
    kind      TEXT NOT NULL,
    tenant    TEXT NOT NULL,
    name      TEXT,
    mac       BLOB NOT NULL,
    snapshot  TEXT NOT NULL,
    sealed    BLOB NOT NULL,
    put_off_ms INTEGER
) STRICT;
CREATE UNIQUE INDEX streams_by_name ON streams (tenant, name) WHERE name IS NOT NULL;
CREATE INDEX streams_by_due_time ON streams (due_ms) WHERE due_ms IS NOT NULL;
CREATE INDEX streams_put_off ON streams (put_off_ms) WHERE put_off_ms IS NOT NULL;
CREATE INDEX streams_other_than_connections ON streams (kind, id) WHERE kind <> 'connection';

CREATE TABLE schedule (basis TEXT NOT NULL) STRICT;
INSERT INTO schedule VALUES ('');

CREATE TABLE keyring (
    id      INTEGER PRIMARY KEY,
    purpose TEXT NOT NULL,
    wrapped BLOB NOT NULL
) STRICT;
