//! Forensics: what happened to a connection or to one token, worked out from the events when someone asks.
//!
//! Nothing is stored for it. The descriptions and the folds are pure, and whatever reads the ledger does so in pages.

mod describe;
mod exchange;
mod exposure;
mod history;
mod key_access;
mod search;
mod timeline;
mod trace;

pub use self::{
    describe::need as need_in_words,
    exchange::Exchange,
    exposure::Exposure,
    history::{Moment, Past, state_at},
    search::{Found, Search},
    timeline::{Entry, timeline},
    trace::{Recipient, Trace, trace},
};
