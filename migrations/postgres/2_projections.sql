-- Everything here is derived from the events, and can be made again from them.

-- How far each projection has come, and which node is running it.
CREATE TABLE checkpoints (
    name          text PRIMARY KEY,
    -- Which set of rows is the live one. A rebuild fills another, then switches over.
    edition       bigint NOT NULL DEFAULT 0,
    position      bigint NOT NULL DEFAULT 0,
    holder        uuid,
    held_until_ms bigint NOT NULL DEFAULT 0
);

CREATE TABLE token_view (
    edition         bigint NOT NULL,
    id              uuid NOT NULL,
    generation      bigint NOT NULL,
    version         bigint NOT NULL,
    position        bigint NOT NULL,
    expires_ms      bigint,
    last_success_ms bigint,
    tenant          text NOT NULL,
    status          text NOT NULL,
    provider        text,
    owner           text,
    scopes          text,
    PRIMARY KEY (edition, tenant, id)
) WITH (fillfactor = 80);
CREATE INDEX token_view_by_provider ON token_view (edition, tenant, provider, id);
CREATE INDEX token_view_by_owner ON token_view (edition, tenant, owner, id) WHERE owner IS NOT NULL;
CREATE INDEX token_view_by_status ON token_view (edition, tenant, status, id) WHERE status <> 'active';

CREATE TABLE incidents (
    edition    bigint NOT NULL,
    id         uuid NOT NULL,
    position   bigint NOT NULL,
    updated_ms bigint NOT NULL,
    connection uuid,
    tenant     text NOT NULL,
    kind       text NOT NULL,
    status     text NOT NULL,
    provider   text NOT NULL,
    owner      text,
    body       text NOT NULL,
    PRIMARY KEY (edition, id)
);
CREATE INDEX incidents_by_age ON incidents (edition, tenant, position);
CREATE INDEX incidents_by_status ON incidents (edition, tenant, status, position);
CREATE INDEX incidents_by_connection ON incidents (edition, connection);
CREATE INDEX incidents_by_provider ON incidents (edition, tenant, kind, provider, updated_ms);

-- An incident as each event left it, which is what the feeds announce.
CREATE TABLE incident_changes (
    edition  bigint NOT NULL,
    position bigint NOT NULL,
    incident uuid NOT NULL,
    body     text NOT NULL,
    PRIMARY KEY (edition, position, incident)
);
