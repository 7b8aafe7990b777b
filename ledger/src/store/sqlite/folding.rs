//! Folding the write-ahead log into the database file, mostly beside the writer and not in its way.

use std::{
    error::Error,
    ffi::c_int,
    fmt::Display,
    fs::File,
    io,
    path::{Path, PathBuf},
    process,
    thread::{self, JoinHandle},
    time::Duration,
};

use rusqlite::{Connection, ffi::SQLITE_IOERR_FSYNC, hooks::Wal};

use super::open_durable;

type Failure = Box<dyn Error + Send + Sync>;

/// Has the writer's log folded whenever it is this long.
pub(super) fn fold_at(bytes: c_int, writer: &mut Connection, path: &Path) -> rusqlite::Result<()> {
    // Only as much of the file is kept as every round overwrites, so that an erased name cannot linger at its end.
    writer.pragma_update(None, "journal_size_limit", bytes)?;
    let long = bytes / writer.pragma_query_value(None, "page_size", |row| row.get::<_, c_int>(0))?;
    let mut folding = Folding { path: path.to_owned(), file: None, long, tried_at: 0, beside: None };
    writer.wal_hook(Some(move |log: &mut Wal, pages| {
        // A failure must not fail the commit. The log keeps all, and a later commit tries again.
        if let Err(error) = folding.after_commit(log, pages) {
            tracing::warn!(%error, "cannot fold the write-ahead log, so it grows");
        }
        Ok(())
    }))
}

/// Folds the whole log and cuts it to nothing, unless it is in use.
pub(super) fn empty(connection: &Connection) -> rusqlite::Result<()> {
    let (logged, _) = fold(connection)?;
    // So that the writer is kept out only for an instant.
    if logged > 0 && fold(connection)? == (logged, logged) {
        connection.busy_timeout(Duration::ZERO)?;
        cut(connection)?;
    }
    Ok(())
}

/// The same, but it keeps the writer out, and waits for readers as long as the connection does.
pub(super) fn cut(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").inspect_err(abort_if_unsynced)
}

/// Returns how many pages the log had, and how many of those are folded.
fn fold(connection: &Connection) -> rusqlite::Result<(i64, i64)> {
    let counts =
        connection.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |row| Ok((row.get(1)?, row.get(2)?)));
    counts.inspect_err(abort_if_unsynced)
}

fn abort_if_unsynced(error: &rusqlite::Error) {
    if error.sqlite_error().is_some_and(|error| error.extended_code == SQLITE_IOERR_FSYNC) {
        abort(error);
    }
}

/// After a failed sync the system may drop the pages, which SQLite counts as folded. A later fold, or a clean
/// close, would then discard their only copy. The next start folds the whole log again.
fn abort(error: &impl Display) -> ! {
    tracing::error!(%error, "the disk did not take the database's pages; stopping, with all of them in the log");
    process::abort()
}

struct Folding {
    path: PathBuf,
    /// Never closed, since that would drop the locks that SQLite holds on the file for this process.
    file: Option<&'static File>,
    long: c_int,
    /// The log's length at its last fold, if it has not started over since, as when a backup is reading.
    tried_at: c_int,
    beside: Option<JoinHandle<Result<(), Failure>>>,
}

impl Folding {
    fn after_commit(&mut self, log: &mut Wal, pages: c_int) -> Result<(), Failure> {
        if pages < self.tried_at {
            self.tried_at = 0;
        }
        let is_due = pages >= self.long && pages - self.tried_at >= self.long / 64;
        match self.beside.take_if(|thread| thread.is_finished() || pages > self.long * 2) {
            _ if !is_due || self.beside.is_some() => {}
            // A log starts over only if it is wholly folded, so the writer does what has come meanwhile.
            Some(thread) => {
                self.tried_at = pages;
                thread.join().map_err(|_| "its thread failed")??;
                log.checkpoint().inspect_err(abort_if_unsynced)?;
            }
            None => {
                let (path, file) = (self.path.clone(), self.file()?);
                self.beside = Some(thread::Builder::new().spawn(move || fold_beside(&path, file))?);
            }
        }
        Ok(())
    }

    fn file(&mut self) -> io::Result<&'static File> {
        match self.file {
            Some(file) => Ok(file),
            None => Ok(self.file.insert(Box::leak(Box::new(File::open(&self.path)?)))),
        }
    }
}

/// The second pass takes what came during the first, which leaves the writer less.
fn fold_beside(path: &Path, file: &File) -> Result<(), Failure> {
    let connection = open_durable(path)?;
    for _ in 0..2 {
        fold(&connection)?;
        // SQLite syncs only after the pass that ends a log, so the writer would wait for all of them.
        file.sync_data().unwrap_or_else(|error| abort(&error));
    }
    Ok(())
}

/// The last connection to close folds the rest, and that is to be the writer.
impl Drop for Folding {
    fn drop(&mut self) {
        drop(self.beside.take().map(JoinHandle::join));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_short_under_a_writer_that_never_rests() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("test.db");
        let mut writer = Connection::open(&path).unwrap();
        writer
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE pages (page)")
            .unwrap();
        fold_at(20 * 4096, &mut writer, &path).unwrap();

        for _ in 0..500 {
            writer.execute("INSERT INTO pages VALUES (randomblob(4000))", []).unwrap();
        }

        assert!(dir.path().join("test.db-wal").metadata().unwrap().len() < 100 * 4096);
        assert_eq!(writer.query_one("SELECT count(*) FROM pages", [], |row| row.get(0)), Ok(500));
    }

    #[test]
    fn a_log_is_emptied_once_no_reader_needs_it() {
        let dir = tempfile::tempdir().unwrap();
        let (path, log) = (dir.path().join("test.db"), dir.path().join("test.db-wal"));
        let (writer, reader) = (Connection::open(&path).unwrap(), Connection::open(&path).unwrap());
        let count = || reader.query_one("SELECT count(*) FROM rows", [], |row| row.get(0));
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE rows (row)").unwrap();
        let folder = open_durable(&path).unwrap();
        reader.execute_batch("BEGIN").unwrap();
        assert_eq!(count(), Ok(0));
        writer.execute("INSERT INTO rows VALUES (1)", []).unwrap();

        empty(&folder).unwrap();
        assert_ne!(log.metadata().unwrap().len(), 0);
        assert_eq!(count(), Ok(0));

        reader.execute_batch("COMMIT").unwrap();
        empty(&folder).unwrap();
        assert_eq!(log.metadata().unwrap().len(), 0);
        assert_eq!(count(), Ok(1));
    }
}
