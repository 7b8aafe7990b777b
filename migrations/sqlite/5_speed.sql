-- The view keeps only what lists are filtered by, so a routine refresh leaves it alone.
ALTER TABLE token_view RENAME TO wide_view;
CREATE TABLE token_view (
    edition  INTEGER NOT NULL,
    id       BLOB NOT NULL,
    tenant   TEXT NOT NULL,
    status   TEXT NOT NULL,
    provider TEXT,
    owner    TEXT,
    PRIMARY KEY (edition, tenant, id)
) STRICT;
INSERT INTO token_view SELECT edition, id, tenant, status, provider, owner FROM wide_view ORDER BY edition, tenant, id;
DROP TABLE wide_view;
CREATE INDEX token_view_by_provider ON token_view (edition, tenant, provider, id);
CREATE INDEX token_view_by_owner ON token_view (edition, tenant, owner, id) WHERE owner IS NOT NULL;
CREATE INDEX token_view_by_status ON token_view (edition, tenant, status, id) WHERE status <> 'active';
CREATE INDEX token_view_held ON token_view (edition, provider) WHERE status = 'uncertain';

-- An append names the MAC that it expects in its own statement.
ALTER TABLE streams DROP COLUMN prior_mac;
