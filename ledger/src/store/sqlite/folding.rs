//! Folding the write-ahead log into the database file, mostly beside the writer and not in its way.

use std::{
    error::Error,
    ffi::c_int,
    fs::File,
    io,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
    time::Duration,
};

use rusqlite::{Connection, hooks::Wal};

use super::open_durable;

type Failure = Box<dyn Error + Send + Sync>;

/// Has the writer's log folded whenever it has this many pages.
pub(super) fn fold_at(long: c_int, writer: &mut Connection, path: &Path) -> rusqlite::Result<()> {
    // Only as much of the file is kept as every round overwrites, so that an erased name cannot linger at its end.
    let page_bytes: i64 = writer.pragma_query_value(None, "page_size", |row| row.get(0))?;
    writer.pragma_update(None, "journal_size_limit", page_bytes * i64::from(long))?;
    let mut folding = Folding { path: path.to_owned(), file: None, long, beside: None };
    writer.wal_hook(Some(move |log: &mut Wal, pages| {
        // A failure must not fail the commit. The log keeps all, and a later commit tries again.
        if let Err(error) = folding.after_commit(log, pages) {
            tracing::debug!(%error, "cannot fold the write-ahead log yet");
        }
        Ok(())
    }))
}

/// Folds the whole log and cuts it to nothing, unless it is in use.
pub(super) fn empty(connection: &Connection) -> rusqlite::Result<()> {
    let logged = fold(connection)?;
    // The cut keeps the writer out. So it comes only when nothing is left to fold, and waits for no reader.
    if logged > 0 && fold(connection)? == logged {
        connection.busy_timeout(Duration::ZERO)?;
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    Ok(())
}

/// Returns how many pages the log had.
fn fold(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1))
}

struct Folding {
    path: PathBuf,
    /// Never closed, since that would drop the locks that SQLite holds on the file for this process.
    file: Option<&'static File>,
    long: c_int,
    beside: Option<JoinHandle<Result<(), Failure>>>,
}

impl Folding {
    fn after_commit(&mut self, log: &mut Wal, pages: c_int) -> Result<(), Failure> {
        match self.beside.take_if(|thread| thread.is_finished() || pages > self.long * 2) {
            _ if pages < self.long || self.beside.is_some() => {}
            // A log starts over only if it is wholly folded, so the writer does what has come meanwhile.
            Some(thread) => thread.join().map_or(Ok(()), |_| log.checkpoint())?,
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
        file.sync_data()?;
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
        fold_at(20, &mut writer, &path).unwrap();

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
