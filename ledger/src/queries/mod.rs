//! Typed reads of the ledger's tables. No other crate writes SQL against them.

pub(crate) mod changes;
mod derived;
pub(crate) mod events;
pub(crate) mod filter;
mod fragments;
pub(crate) mod listing;
mod search;
mod streams;
