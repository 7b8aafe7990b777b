//! A node's data directory, in memory. It outlives the node's crashes.

use std::{fmt, io, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

use super::process::Process;
use crate::spool::{Disk, Filled, Slot, Space};

#[derive(Default)]
pub struct Files {
    slots: Vec<Option<Vec<u8>>>,
    contracts: Option<String>,
}

/// The files, as one run of the node reaches them.
#[derive(Clone)]
pub struct Mount {
    pub files: Arc<Mutex<Files>>,
    pub process: Arc<Process>,
}

struct MountedSlot(Mount, usize);

impl Mount {
    pub fn leftovers(&self) -> Vec<Filled> {
        let slots = self.files.lock().slots.clone().into_iter().enumerate();
        slots.filter_map(|(index, record)| Some((self.slot(index), record?))).collect()
    }

    fn slot(&self, index: usize) -> Slot {
        Box::new(MountedSlot(self.clone(), index))
    }

    fn access<'a, T>(&'a self, act: impl FnOnce(&mut Files) -> T + Send + 'a) -> BoxFuture<'a, T> {
        self.process.unless_crashed().map(|()| act(&mut self.files.lock())).boxed()
    }
}

impl Disk for Mount {
    fn reserve(&self) -> BoxFuture<'_, io::Result<Slot>> {
        self.access(|files| {
            if self.process.world.goes_wrong(60) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            files.slots.push(None);
            Ok(self.slot(files.slots.len() - 1))
        })
    }

    fn take_over(&self) -> Option<Vec<Filled>> {
        None
    }

    fn contracts(&self) -> BoxFuture<'_, Option<String>> {
        self.access(|files| files.contracts.clone())
    }

    fn save_contracts(&self, contracts: String) -> BoxFuture<'_, ()> {
        self.access(|files| files.contracts = Some(contracts))
    }
}

impl Space for MountedSlot {
    fn write(&mut self, record: Vec<u8>) -> BoxFuture<'_, io::Result<()>> {
        self.0.access(|files| files.slots[self.1] = Some(record)).map(Ok).boxed()
    }

    /// Clearing is not durable, so now and then a record comes back at the next start.
    fn clear(&mut self) -> BoxFuture<'_, ()> {
        self.0.access(|files| _ = files.slots[self.1].take_if(|_| !self.0.process.world.goes_wrong(2)))
    }
}

impl fmt::Display for MountedSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "slot {}", self.1)
    }
}
