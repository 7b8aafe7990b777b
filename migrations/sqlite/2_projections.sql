-- The same tables as on Postgres, where they are explained.
CREATE TABLE checkpoints (
    name          TEXT PRIMARY KEY,
    edition       INTEGER NOT NULL DEFAULT 0,
    position      INTEGER NOT NULL DEFAULT 0,
    holder        BLOB,
    held_until_ms INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE token_view (
    edition         INTEGER NOT NULL,
    id              BLOB NOT NULL,
    generation      INTEGER NOT NULL,
    version         INTEGER NOT NULL,
    position        INTEGER NOT NULL,
    expires_ms      INTEGER,
    last_success_ms INTEGER,
    tenant          TEXT NOT NULL,
    status          TEXT NOT NULL,
    provider        TEXT,
    owner           TEXT,
    scopes          TEXT,
    PRIMARY KEY (edition, tenant, id)
) STRICT;
CREATE INDEX token_view_by_provider ON token_view (edition, tenant, provider, id);
CREATE INDEX token_view_by_owner ON token_view (edition, tenant, owner, id) WHERE owner IS NOT NULL;
CREATE INDEX token_view_by_status ON token_view (edition, tenant, status, id) WHERE status <> 'active';

CREATE TABLE incidents (
    edition    INTEGER NOT NULL,
    id         BLOB NOT NULL,
    position   INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    connection BLOB,
    tenant     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    status     TEXT NOT NULL,
    provider   TEXT NOT NULL,
    owner      TEXT,
    body       TEXT NOT NULL,
    PRIMARY KEY (edition, id)
) STRICT;
CREATE INDEX incidents_by_age ON incidents (edition, tenant, position);
CREATE INDEX incidents_by_status ON incidents (edition, tenant, status, position);
CREATE INDEX incidents_by_connection ON incidents (edition, connection);
CREATE INDEX incidents_by_provider ON incidents (edition, tenant, kind, provider, updated_ms);

CREATE TABLE incident_changes (
    edition  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    incident BLOB NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (edition, position, incident)
) STRICT;
