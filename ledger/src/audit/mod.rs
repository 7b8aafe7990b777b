//! Checking the ledger against tampering, and proving its contents to others.
//!
//! Two passes run side by side: `walk` takes the events in the ledger's order, and `snapshots` takes them
//! stream by stream. Both read a page at a time and stop at the head that was read first, so they need little
//! memory, hold no transaction open and ignore what servers append meanwhile.
//!
//! A new kind of stream needs a line in `snapshots`.

mod checkpoint;
mod checkpointer;
mod digest_check;
mod export;
mod fault;
mod refold;
mod snapshots;
mod stored_event;
#[cfg(test)]
mod tests;
mod verify;
mod walk;

pub(crate) use self::refold::refold;
pub use self::{
    checkpoint::{Checkpoint, PublicKey},
    checkpointer::Checkpointer,
    export::{ExportError, Header, Scope, verify_export},
    fault::{Fault, Problem},
    verify::{Audit, Report},
};
