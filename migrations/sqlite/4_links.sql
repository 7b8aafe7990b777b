-- Consent links. They are not history: each is deleted soon after it has expired or been used.
CREATE TABLE links (
    -- A keyed hash of the secret in the link's URL.
    id            BLOB PRIMARY KEY,
    tenant        TEXT NOT NULL,
    -- A keyed hash of the tenant and the connection's name, by which its links are ended.
    name_hash     BLOB NOT NULL,
    keep_until_ms INTEGER NOT NULL,
    -- The connection's name, the seed of the PKCE verifier, and all else that was asked for.
    sealed        BLOB NOT NULL,
    -- The `state` of the one browser whose code is exchanged. Set once.
    used_by       TEXT,
    -- With no outcome by then, the node that was exchanging the code has died.
    settle_by_ms  INTEGER,
    connection    TEXT,
    failure       TEXT,
    CHECK (connection IS NULL OR (used_by IS NOT NULL AND failure IS NULL))
) STRICT;
CREATE INDEX links_by_age ON links (keep_until_ms);
CREATE INDEX links_by_name ON links (name_hash);
