//! moving.
