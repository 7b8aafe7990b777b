//! Typed reads of the ledger's tables. No other crate writes SQL against them.

pub(crate) mod changes;
pub(crate) mod connections;
pub(crate) mod events;
mod failures;
pub(crate) mod filter;
mod fragments;
mod keys;
pub(crate) mod listing;
mod search;
