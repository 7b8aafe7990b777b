//! Learning a provider's contract by spending one grant.
//!
//! | Question | Module |
//! |---|---|
//! | What is sent next, and when? | `trial` |
//! | What do the answers show? | `findings` |
//! | Which settings are safe, given that? | `advice` |
//! | May this connection be spent, and how does it end? | `test_connection` |
//!
//! The first three are pure and see no token. `sender` carries the trial's steps out.

mod advice;
mod findings;
mod sender;
mod test_connection;
#[cfg(test)]
mod tests;
mod trial;

pub use self::{
    advice::{Advice, Support},
    findings::{AcceptedResends, Findings, OldAccessToken, StopReason},
    sender::{AccessCheck, Sender},
    test_connection::{Ineligible, TestConnection, check_eligible},
    trial::{Step, Trial},
};
