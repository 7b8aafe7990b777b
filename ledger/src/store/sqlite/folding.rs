//! Folding the write-ahead log into the database file, mostly beside the writer and not in its way.

use std::{
    ffi::c_int,
    fs,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
    time::Duration,
};

use rusqlite::{Connection, hooks::Wal};

use super::open_durable;

/// Has the writer's log folded whenever it has this many pages.
pub(super) fn fold_at(long: c_int, writer: &mut Connection, path: &Path) -> rusqlite::Result<()> {
    let mut folding = Folding { path: path.to_owned(), long, beside: None };
    writer.wal_hook(Some(move |log: &mut Wal, pages| {
        // A failure must not fail the commit. The log keeps all, and a later commit tries again.
        if let Err(error) = folding.after_commit(log, pages) {
            tracing::debug!(%error, "cannot fold the write-ahead log yet");
        }
        Ok(())
    }))
}

/// Folds the whole log and cuts it to nothing, unless it is in use.
pub(super) fn empty(path: &Path) -> rusqlite::Result<()> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    if fs::metadata(log).is_ok_and(|log| log.len() == 0) {
        return Ok(());
    }
    let connection = open_durable(path)?;
    // The cut keeps the writer out, so it comes when there is nothing left to fold, and waits for no reader.
    connection.busy_timeout(Duration::ZERO)?;
    connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)")
}

struct Folding {
    path: PathBuf,
    long: c_int,
    beside: Option<JoinHandle<rusqlite::Result<()>>>,
}

impl Folding {
    fn after_commit(&mut self, log: &mut Wal, pages: c_int) -> rusqlite::Result<()> {
        match self.beside.take_if(|thread| thread.is_finished() || pages > self.long * 2) {
            _ if pages < self.long || self.beside.is_some() => {}
            // A log starts over only if it is wholly folded, so the writer does what has come meanwhile.
            Some(thread) => thread.join().map_or(Ok(()), |_| log.checkpoint())?,
            None => {
                let path = self.path.clone();
                // The second pass takes what came during the first, which leaves the writer less.
                let twice = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(PASSIVE)";
                let fold = move || open_durable(&path)?.execute_batch(twice);
                self.beside = thread::Builder::new().spawn(fold).ok();
            }
        }
        Ok(())
    }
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
        reader.execute_batch("BEGIN").unwrap();
        assert_eq!(count(), Ok(0));
        writer.execute("INSERT INTO rows VALUES (1)", []).unwrap();

        empty(&path).unwrap();
        assert_ne!(log.metadata().unwrap().len(), 0);
        assert_eq!(count(), Ok(0));

        reader.execute_batch("COMMIT").unwrap();
        empty(&path).unwrap();
        assert_eq!(log.metadata().unwrap().len(), 0);
        assert_eq!(count(), Ok(1));
    }
}
