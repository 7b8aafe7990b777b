//! The SQL schema of token-ledger, for SQLite and Postgres.
