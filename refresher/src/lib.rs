//! Keeps connections' tokens fresh without ever sending one twice by mistake.
//!
//! [`decide`] is pure: a connection's state, its provider's [`Contract`] and the time go in; events and the next
//! duty come out. The [`Refresher`] carries those decisions out, and [`provider`] speaks HTTP.
//!
//! To change behaviour, change a decision and add a given/when/then test beside it. To support a provider, add
//! a preset: no code may depend on which provider it is dealing with.

mod admission;
mod answer;
pub mod consent;
mod contract;
pub mod decide;
mod driver;
pub mod handover;
mod intake;
mod outcome;
pub mod probe;
pub mod provider;
mod refusal;
pub mod restore;
#[cfg(test)]
mod simulation;
mod spool;

pub use crate::{
    answer::*,
    contract::*,
    driver::{Arrival, Connected, ImportMode, Imported, Refresher, Stored},
    intake::{Amendment, Offer, Precondition},
    refusal::Refusal,
};
