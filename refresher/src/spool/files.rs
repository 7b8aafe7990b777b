//! Disk space that is taken before it is needed: files of a fixed size, overwritten in place and used again.
//!
//! A slot is all zeros, or holds a record's length, its SHA-256 and the record. A process locks the slots that it
//! uses, since a node's successor may start while it is still stopping.

use std::{
    fmt,
    fs::{self, File, TryLockError},
    io::{self, Read},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use ring::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use tokio::task::spawn_blocking;

use super::disk::{Disk, Filled, Slot, Space};

/// Two tokens of 16 KiB, 64 KiB of scopes and 8 KiB of `extra`, with room to spare.
const SLOT_BYTES: usize = 128 << 10;
const HEADER_BYTES: usize = size_of::<u32>() + SHA256_OUTPUT_LEN;
/// One provider's default concurrency, and the marker of deliveries. More are made as attempts need them.
const SLOTS_AT_START: usize = 33;
const MAX_FREE: usize = 256;
const EXTENSION: &str = "slot";

#[derive(Clone)]
pub struct DataDir(Arc<Pool>);

struct Pool {
    dir: PathBuf,
    contracts: PathBuf,
    free: Mutex<Vec<Arc<SlotFile>>>,
    /// Files that another process had when they were last tried.
    in_use_elsewhere: Mutex<Vec<PathBuf>>,
}

struct SlotFile {
    file: File,
    path: PathBuf,
}

struct FileSlot {
    slots: DataDir,
    file: Arc<SlotFile>,
    is_empty: bool,
}

#[derive(Debug, PartialEq)]
enum Content<'a> {
    Empty,
    Torn,
    Record(&'a [u8]),
}

impl DataDir {
    /// Also returns the records that earlier runs left. On a full disk it makes do with the slots that exist.
    pub fn open(data_dir: &Path) -> io::Result<(Self, Vec<Filled>)> {
        let (dir, contracts) = (data_dir.join("spool"), data_dir.join("contracts.json"));
        let mut paths = Vec::new();
        if dir.try_exists()? {
            paths = fs::read_dir(&dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
            // A filesystem of its own has a `lost+found`.
            paths.retain(|path: &PathBuf| !path.is_dir());
        }
        let pool = Pool { dir, contracts, free: Mutex::default(), in_use_elsewhere: paths.into() };
        let slots = Self(Arc::new(pool));
        let left = slots.adopt_all();
        let missing = SLOTS_AT_START.saturating_sub(slots.0.free.lock().len());
        match (0..missing).try_for_each(|_| slots.make().map(drop)) {
            Err(error)
                if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) =>
            {
                tracing::warn!(%error, "the spool has less room than it should; free some disk space");
            }
            made => made?,
        }
        Ok((slots, left))
    }

    /// Takes the files that other processes have let go of, and returns their records.
    fn adopt_all(&self) -> Vec<Filled> {
        let paths = std::mem::take(&mut *self.0.in_use_elsewhere.lock());
        let adopted = paths.iter().filter_map(|path| match self.adopt(path) {
            Ok(found) => found,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                tracing::error!(path = %path.display(), %error, "cannot use this spool file");
                None
            }
        });
        adopted.collect()
    }

    fn slot(&self, file: Arc<SlotFile>) -> Slot {
        Box::new(FileSlot { slots: self.clone(), file, is_empty: true })
    }

    fn make(&self) -> io::Result<Slot> {
        let dir = &self.0.dir;
        fs::create_dir_all(dir)?;
        let path = dir.join(format!("{:016x}.{EXTENSION}", rand::random::<u64>()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        let made = SlotFile { file, path };
        let allocate = || {
            made.lock().then_some(()).ok_or(io::ErrorKind::WouldBlock)?;
            made.wipe()?;
            // Some filesystems say only now that they have no room.
            made.file.sync_all()?;
            File::open(dir)?.sync_all()
        };
        allocate().inspect_err(|_| made.remove())?;
        Ok(self.slot(Arc::new(made)))
    }

    /// Takes over a file of an earlier run, and returns its record if it has one.
    fn adopt(&self, path: &Path) -> io::Result<Option<Filled>> {
        let found =
            SlotFile { file: File::options().read(true).write(true).open(path)?, path: path.to_owned() };
        if !found.lock() {
            self.0.in_use_elsewhere.lock().push(found.path);
            return Ok(None);
        }
        let mut bytes = Vec::new();
        (&found.file).read_to_end(&mut bytes)?;
        // Up to 0.2.1, each record was a file of its own.
        match if found.is_slot() { unframe(&bytes) } else { Content::Record(&bytes) } {
            Content::Record(record) => {
                let slot = Box::new(FileSlot { slots: self.clone(), file: Arc::new(found), is_empty: false });
                return Ok(Some((slot, record.to_vec())));
            }
            _ if bytes.len() < SLOT_BYTES => found.remove(),
            Content::Torn => {
                tracing::warn!(path = %path.display(), "a crash cut this spool file's record short");
                found.wipe()?;
                self.give_back(Arc::new(found));
            }
            Content::Empty => self.give_back(Arc::new(found)),
        }
        Ok(None)
    }

    fn give_back(&self, file: Arc<SlotFile>) {
        let mut free = self.0.free.lock();
        if free.len() < MAX_FREE && file.is_slot() {
            return free.push(file);
        }
        drop(free);
        file.remove();
    }
}

impl Disk for DataDir {
    /// Makes no system call while a slot is free.
    fn reserve(&self) -> BoxFuture<'_, io::Result<Slot>> {
        let (free, slots) = (self.0.free.lock().pop(), self.clone());
        Box::pin(async move {
            match free {
                Some(file) => Ok(slots.slot(file)),
                None => spawn_blocking(move || slots.make()).await?,
            }
        })
    }

    fn take_over(&self) -> Option<Vec<Filled>> {
        let are_any_left = !self.0.in_use_elsewhere.lock().is_empty();
        are_any_left.then(|| self.adopt_all())
    }

    fn contracts(&self) -> BoxFuture<'_, Option<String>> {
        tokio::fs::read_to_string(&self.0.contracts).map(Result::ok).boxed()
    }

    fn save_contracts(&self, contracts: String) -> BoxFuture<'_, ()> {
        tokio::fs::write(&self.0.contracts, contracts).map(drop).boxed()
    }
}

impl Space for FileSlot {
    /// A record that is larger than the slot is written too, if the disk has the room.
    fn write(&mut self, record: Vec<u8>) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(async move {
            let (slot, framed) = (self.file.clone(), frame(&record)?);
            self.is_empty = false;
            spawn_blocking(move || slot.file.write_all_at(&framed, 0).and_then(|()| slot.file.sync_data()))
                .await?
        })
    }

    fn clear(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if !self.is_empty {
                let slot = self.file.clone();
                let wipe = spawn_blocking(move || if slot.is_slot() { slot.wipe() } else { Ok(()) });
                self.is_empty = matches!(wipe.await, Ok(Ok(())));
            }
        })
    }
}

impl fmt::Display for FileSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.path.display().fmt(f)
    }
}

impl Drop for FileSlot {
    fn drop(&mut self) {
        if self.is_empty {
            self.slots.give_back(self.file.clone());
        }
    }
}

impl SlotFile {
    fn is_slot(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == EXTENSION)
    }

    /// Returns false if another process has it. A filesystem with no locks is no reason to refuse.
    fn lock(&self) -> bool {
        !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock))
    }

    fn wipe(&self) -> io::Result<()> {
        self.file.write_all_at(&vec![0; SLOT_BYTES], 0)?;
        self.file.set_len(SLOT_BYTES as u64)
    }

    fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn frame(record: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(record.len()).map_err(io::Error::other)?;
    Ok([&length.to_be_bytes(), digest(&SHA256, record).as_ref(), record].concat())
}

fn unframe(bytes: &[u8]) -> Content<'_> {
    let record = || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (checksum, rest) = rest.split_at_checked(SHA256_OUTPUT_LEN)?;
        let record = rest.get(..u32::from_be_bytes(*length) as usize)?;
        (digest(&SHA256, record).as_ref() == checksum).then_some(record)
    };
    if bytes.iter().take(HEADER_BYTES).all(|byte| *byte == 0) {
        return Content::Empty;
    }
    record().map_or(Content::Torn, Content::Record)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(dir: &Path) -> Vec<Vec<u8>> {
        DataDir::open(dir).unwrap().1.into_iter().map(|(_, record)| record).collect()
    }

    #[test]
    fn a_write_that_stops_at_any_byte_is_not_taken_for_a_record() {
        let framed = frame(b"one record").unwrap();
        for written in 0..framed.len() {
            let slot = [&framed[..written], &[0; 100]].concat();
            assert!(!matches!(unframe(&slot), Content::Record(_)), "{written}");
        }
        assert_eq!(unframe(&[&framed[..], &[0; 100]].concat()), Content::Record(b"one record"));
    }

    #[tokio::test]
    async fn a_record_stays_until_it_is_cleared_and_its_slot_is_not_given_out() {
        let dir = tempfile::tempdir().unwrap();
        let (slots, _) = DataDir::open(dir.path()).unwrap();
        let large = vec![7; SLOT_BYTES * 2];
        slots.reserve().await.unwrap().write(large.clone()).await.unwrap();
        let mut next = slots.reserve().await.unwrap();
        next.write("saved".into()).await.unwrap();
        next.clear().await;
        drop((next, slots));

        let (slots, mut left) = DataDir::open(dir.path()).unwrap();
        let [(slot, record)] = &mut left[..] else { panic!("one record was left") };
        assert_eq!(*record, large);
        slot.clear().await;
        assert_eq!(fs::metadata(slot.to_string()).unwrap().len(), SLOT_BYTES as u64);
        drop((left, slots));
        assert!(records(dir.path()).is_empty());
    }

    #[tokio::test]
    async fn a_successor_takes_over_a_record_once_its_predecessor_has_gone() {
        let dir = tempfile::tempdir().unwrap();
        let (first, _) = DataDir::open(dir.path()).unwrap();
        let mut slot = first.reserve().await.unwrap();
        slot.write("unsaved".into()).await.unwrap();
        let (second, left) = DataDir::open(dir.path()).unwrap();
        assert!(left.is_empty() && second.take_over().unwrap().is_empty());

        drop((slot, first));
        assert_eq!(second.take_over().unwrap().pop().unwrap().1, b"unsaved");
        assert!(second.take_over().is_none());
    }

    #[tokio::test]
    async fn two_processes_in_one_directory_share_no_slot() {
        let dir = tempfile::tempdir().unwrap();
        let (first, second) = (DataDir::open(dir.path()).unwrap().0, DataDir::open(dir.path()).unwrap().0);
        for _ in 0..SLOTS_AT_START {
            first.reserve().await.unwrap().write("first".into()).await.unwrap();
            second.reserve().await.unwrap().write("second".into()).await.unwrap();
        }
        assert_eq!(fs::read_dir(dir.path().join("spool")).unwrap().count(), 2 * SLOTS_AT_START);
    }
}
