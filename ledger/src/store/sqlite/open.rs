//! Opening a connection, with the settings that all of them share.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

const DURABLE: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;";

pub(super) fn open_read_only(path: &Path) -> rusqlite::Result<Connection> {
    open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

pub(super) fn open_durable(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute_batch(DURABLE)?;
    Ok(connection)
}

fn open(path: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Or each multi-row statement spills its undo log to a file.
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}
