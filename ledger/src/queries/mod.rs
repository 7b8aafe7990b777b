//! Typed reads of the ledger's tables. No other crate writes SQL against them.

pub(crate) mod connections;
pub(crate) mod events;
mod failures;
mod keys;
