//! All that a node's refresher keeps on its own disk. The simulation has one in memory.

use std::{fmt::Display, io};

use futures_util::future::BoxFuture;

/// Room for one record. Dropping it gives the room back, unless it holds one.
pub type Slot = Box<dyn Space>;

/// A slot, with the record that it holds.
pub type Filled = (Slot, Vec<u8>);

pub trait Disk: Send + Sync {
    fn reserve(&self) -> BoxFuture<'_, io::Result<Slot>>;

    /// The records of a predecessor that was still running at the start. `None` once it has let go of everything.
    fn take_over(&self) -> Option<Vec<Filled>>;

    /// The contracts that this node last scheduled by.
    fn contracts(&self) -> BoxFuture<'_, Option<String>>;

    /// A failure is ignored, since the next start then only schedules again.
    fn save_contracts(&self, contracts: String) -> BoxFuture<'_, ()>;
}

/// It displays as its path.
pub trait Space: Display + Send + Sync {
    /// Returns once the record is durable.
    fn write(&mut self, record: Vec<u8>) -> BoxFuture<'_, io::Result<()>>;

    /// Need not be durable: a record that a crash brings back is acted on again, which does no harm.
    fn clear(&mut self) -> BoxFuture<'_, ()>;
}
