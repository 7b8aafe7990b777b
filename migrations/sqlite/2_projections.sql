-- The same tables as on Postgres, where they are explained.
CREATE TABLE checkpoints (
    name           TEXT PRIMARY KEY,
    edition        INTEGER NOT NULL DEFAULT 0,
    position       INTEGER NOT NULL DEFAULT 0,
    sequence       INTEGER NOT NULL DEFAULT 0,
    repeat_through INTEGER NOT NULL DEFAULT 0,
    holder         BLOB,
    held_until_ms  INTEGER NOT NULL DEFAULT 0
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
CREATE INDEX token_view_held ON token_view (edition, provider) WHERE status = 'uncertain';

CREATE TABLE incidents (
    edition    INTEGER NOT NULL,
    id         BLOB NOT NULL,
    position   INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    connection BLOB,
    tenant     TEXT NOT NULL,
    kind       TEXT NOT NULL,
    severity   TEXT NOT NULL,
    status     TEXT NOT NULL,
    provider   TEXT,
    owner      TEXT,
    body       TEXT NOT NULL,
    PRIMARY KEY (edition, id)
) STRICT;
CREATE INDEX incidents_by_age ON incidents (edition, tenant, position);
CREATE INDEX incidents_by_status ON incidents (edition, tenant, status, position);
CREATE INDEX incidents_by_connection ON incidents (edition, connection, tenant, position);
CREATE INDEX incidents_by_kind ON incidents (edition, tenant, kind, position);
CREATE INDEX incidents_by_owner ON incidents (edition, tenant, owner, position);
CREATE INDEX incidents_by_provider ON incidents (edition, tenant, provider, position);
CREATE INDEX incidents_by_activity ON incidents (edition, tenant, kind, provider, updated_ms);
CREATE INDEX incidents_unresolved ON incidents (edition, kind, severity, status) WHERE status <> 'resolved';

CREATE TABLE incident_changes (
    edition  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    incident BLOB NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (edition, position, incident)
) STRICT;

CREATE TABLE provider_health (
    edition  INTEGER NOT NULL,
    tenant   TEXT NOT NULL,
    provider TEXT NOT NULL,
    is_down  INTEGER NOT NULL,
    PRIMARY KEY (edition, tenant, provider)
) STRICT;

CREATE TABLE alerts (
    id        TEXT PRIMARY KEY NOT NULL,
    position  INTEGER NOT NULL,
    incident  BLOB NOT NULL,
    queued_ms INTEGER NOT NULL,
    due_ms    INTEGER NOT NULL,
    tries     INTEGER NOT NULL DEFAULT 0,
    recipient TEXT NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX alerts_by_due_time ON alerts (recipient, due_ms, position);
CREATE INDEX alerts_by_incident ON alerts (incident, position);
