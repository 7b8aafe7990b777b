-- The view keeps only what lists are filtered by, so a routine refresh leaves it alone.
ALTER TABLE token_view
    DROP COLUMN generation, DROP COLUMN version, DROP COLUMN position, DROP COLUMN expires_ms,
    DROP COLUMN last_success_ms, DROP COLUMN scopes, RESET (fillfactor);
