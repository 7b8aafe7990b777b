//! WAL checkpoints, which copy the write-ahead log into the database file.

use std::{ffi::c_int, path::Path, process, time::Duration};

use rusqlite::{Connection, Result, ffi::SQLITE_IOERR_FSYNC, hooks::Wal};

use super::open::open_durable;

/// How long the writer waits for readers to leave a full log. A query takes less, and a backup is not waited for.
const READER_TIMEOUT: Duration = Duration::from_millis(250);

/// Has the writer start its log over whenever it is this long.
///
/// `wal_autocheckpoint` would not do. It never waits for a reader, so the log grows for as long as reads overlap,
/// and it ignores a failed sync.
pub(super) fn limit_to(bytes: c_int, writer: &mut Connection, path: &Path) -> Result<()> {
    // Only as much of the file is kept as every round overwrites, so that an erased name cannot linger at its end.
    writer.pragma_update(None, "journal_size_limit", bytes)?;
    let limit = bytes / writer.pragma_query_value(None, "page_size", |row| row.get::<_, c_int>(0))?;
    let (path, mut next_try) = (path.to_owned(), limit);
    writer.wal_hook(Some(move |_: &mut Wal, pages: c_int| {
        if pages < limit {
            next_try = limit;
        } else if pages >= next_try {
            next_try = pages.saturating_add(limit / 2);
            // A failure must not fail the commit, which is safe in the log.
            let _ = checkpoint(&path, "RESTART", READER_TIMEOUT).inspect_err(
                |error| tracing::warn!(%error, "cannot checkpoint the write-ahead log, so it grows"),
            );
        }
        Ok(())
    }))
}

/// Empties the log, unless a reader still needs it after `timeout`.
pub(super) fn truncate(writer: &Connection, path: &Path, timeout: Duration) -> Result<()> {
    let pages: i64 = writer.query_one("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get(1))?;
    if pages > 0 { checkpoint(path, "TRUNCATE", timeout) } else { Ok(()) }
}

/// Runs on a connection of its own, which leaves the writer's busy timeout as it is.
fn checkpoint(path: &Path, mode: &str, timeout: Duration) -> Result<()> {
    let connection = open_durable(path)?;
    connection.busy_timeout(timeout)?;
    connection.pragma(None, "wal_checkpoint", mode, |_| Ok(())).inspect_err(abort_if_unsynced)
}

/// After a failed sync the system may drop pages that SQLite counts as copied. A later checkpoint, or a clean
/// close, would then discard their only copy. The next start copies the whole log again.
fn abort_if_unsynced(error: &rusqlite::Error) {
    if error.sqlite_error().is_some_and(|error| error.extended_code == SQLITE_IOERR_FSYNC) {
        tracing::error!(%error, "the disk did not take the database's pages; stopping, with all of them in the log");
        process::abort();
    }
}

#[cfg(test)]
mod tests {
    use std::{
        path::PathBuf,
        sync::atomic::{AtomicBool, Ordering},
        thread,
    };

    use tempfile::TempDir;

    use super::*;

    const PAGE: u64 = 4096;

    fn database() -> (TempDir, PathBuf, Connection) {
        let dir = TempDir::new().unwrap();
        let path = dir.path().join("test.db");
        let writer = Connection::open(&path).unwrap();
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE pages (page)").unwrap();
        (dir, path, writer)
    }

    fn add_page(writer: &Connection) {
        writer.execute("INSERT INTO pages VALUES (randomblob(4000))", []).unwrap();
    }

    /// Counts the rows in a new transaction, and leaves that open.
    fn read_and_hold(reader: &Connection) -> i64 {
        reader.execute_batch(if reader.is_autocommit() { "BEGIN" } else { "COMMIT; BEGIN" }).unwrap();
        reader.query_one("SELECT count(*) FROM pages", [], |row| row.get(0)).unwrap()
    }

    fn log_bytes(path: &Path) -> u64 {
        path.with_extension("db-wal").metadata().unwrap().len()
    }

    #[test]
    fn the_log_stays_short_under_a_writer_and_readers_that_never_rest() {
        let (_dir, path, mut writer) = database();
        limit_to(20 * PAGE as c_int, &mut writer, &path).unwrap();
        let readers = [(); 2].map(|()| Connection::open(&path).unwrap());
        let is_done = &AtomicBool::new(false);

        let longest = thread::scope(|scope| {
            // They take turns, so one of them is always reading.
            scope.spawn(move || {
                for reader in readers.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    read_and_hold(reader);
                }
            });
            let longest = (0..300).map(|_| add_page(&writer)).map(|()| log_bytes(&path)).max();
            is_done.store(true, Ordering::Relaxed);
            longest.unwrap()
        });

        assert!(longest < 100 * PAGE, "{longest}");
        assert_eq!(read_and_hold(&writer), 300);
    }

    #[test]
    fn a_log_is_emptied_once_no_reader_needs_it() {
        let (_dir, path, writer) = database();
        let reader = Connection::open(&path).unwrap();
        assert_eq!(read_and_hold(&reader), 0);
        add_page(&writer);

        truncate(&writer, &path, Duration::ZERO).unwrap();
        assert_ne!(log_bytes(&path), 0);
        assert_eq!(reader.query_one("SELECT count(*) FROM pages", [], |row| row.get(0)), Ok(0));

        reader.execute_batch("COMMIT").unwrap();
        truncate(&writer, &path, Duration::ZERO).unwrap();
        assert_eq!(log_bytes(&path), 0);
        assert_eq!(read_and_hold(&reader), 1);
    }
}
