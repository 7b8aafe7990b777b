-- Everything here is derived from the events, and can be made again from them.

-- How far each projection has come, and which node is running it.
CREATE TABLE checkpoints (
    name           text PRIMARY KEY,
    -- Which set of rows is the live one. A rebuild fills another, then switches over.
    edition        bigint NOT NULL DEFAULT 0,
    position       bigint NOT NULL DEFAULT 0,
    -- For NATS: the stream's last sequence at that position, by which a loss of messages shows.
    sequence       bigint NOT NULL DEFAULT 0,
    -- Up to this position, a feed is sending its messages again on request.
    repeat_through bigint NOT NULL DEFAULT 0,
    holder         uuid,
    held_until_ms  bigint NOT NULL DEFAULT 0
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
CREATE INDEX token_view_held ON token_view (edition, provider) WHERE status = 'uncertain';

CREATE TABLE incidents (
    edition    bigint NOT NULL,
    id         uuid NOT NULL,
    position   bigint NOT NULL,
    updated_ms bigint NOT NULL,
    connection uuid,
    tenant     text NOT NULL,
    kind       text NOT NULL,
    severity   text NOT NULL,
    status     text NOT NULL,
    provider   text,
    owner      text,
    body       text NOT NULL,
    PRIMARY KEY (edition, id)
);
CREATE INDEX incidents_by_age ON incidents (edition, tenant, position);
CREATE INDEX incidents_by_status ON incidents (edition, tenant, status, position);
CREATE INDEX incidents_by_connection ON incidents (edition, connection, tenant, position);
CREATE INDEX incidents_by_kind ON incidents (edition, tenant, kind, position);
CREATE INDEX incidents_by_owner ON incidents (edition, tenant, owner, position);
CREATE INDEX incidents_by_provider ON incidents (edition, tenant, provider, position);
CREATE INDEX incidents_by_activity ON incidents (edition, tenant, kind, provider, updated_ms);
CREATE INDEX incidents_unresolved ON incidents (edition, kind, severity, status) WHERE status <> 'resolved';

-- An incident as each event left it, which is what the feeds announce.
CREATE TABLE incident_changes (
    edition  bigint NOT NULL,
    position bigint NOT NULL,
    incident uuid NOT NULL,
    body     text NOT NULL,
    PRIMARY KEY (edition, position, incident)
);

-- Whether the breaker is open, as the last event about each provider said.
CREATE TABLE provider_health (
    edition  bigint NOT NULL,
    tenant   text NOT NULL,
    provider text NOT NULL,
    is_down  bigint NOT NULL,
    PRIMARY KEY (edition, tenant, provider)
);

-- The webhooks that have yet to be delivered.
CREATE TABLE alerts (
    id        text PRIMARY KEY NOT NULL,
    position  bigint NOT NULL,
    incident  uuid NOT NULL,
    queued_ms bigint NOT NULL,
    due_ms    bigint NOT NULL,
    tries     bigint NOT NULL DEFAULT 0,
    recipient text NOT NULL,
    body      text NOT NULL
);
CREATE INDEX alerts_by_due_time ON alerts (recipient, due_ms, position);
CREATE INDEX alerts_by_incident ON alerts (incident, position);
