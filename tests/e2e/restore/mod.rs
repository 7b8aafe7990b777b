//! Backups, restores and rotating the master key.

mod rekey;
mod rewind;
