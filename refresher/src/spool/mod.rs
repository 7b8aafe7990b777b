//! What the database has not taken yet, sealed on this node's disk so that it survives a crash.

mod disk;
mod files;
mod records;

#[cfg(test)]
pub(crate) use self::disk::Space;
pub(crate) use self::{
    disk::{Disk, Filled, Slot},
    files::DataDir,
    records::{Leftovers, Spool, write_marker},
};
