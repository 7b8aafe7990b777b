//! Folding the write-ahead log into the database file, mostly beside the writer and not in its way.

use std::{
    ffi::c_int,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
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

struct Folding {
    path: PathBuf,
    long: c_int,
    beside: Option<JoinHandle<rusqlite::Result<()>>>,
}

impl Folding {
    fn after_commit(&mut self, log: &mut Wal, pages: c_int) -> rusqlite::Result<()> {
        match self.beside.take_if(|thread| thread.is_finished() || pages > self.long * 3) {
            _ if pages < self.long || self.beside.is_some() => {}
            // A log starts over only if it is wholly folded, so the writer does what has come meanwhile.
            Some(thread) => thread.join().map_or(Ok(()), |_| log.checkpoint())?,
            None => {
                let path = self.path.clone();
                let fold = move || open_durable(&path)?.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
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
}
