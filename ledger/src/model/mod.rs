//! What the ledger holds: events, the states that they fold into, and the values in both.

pub(crate) mod account;
pub(crate) mod aggregate;
pub(crate) mod cause;
pub(crate) mod connection;
pub(crate) mod continuity;
pub(crate) mod delivery_gaps;
pub(crate) mod event;
pub(crate) mod extra;
pub(crate) mod health;
pub(crate) mod ids;
pub(crate) mod json;
pub(crate) mod key;
pub(crate) mod labels;
pub(crate) mod names;
pub(crate) mod need;
pub(crate) mod scopes;
pub(crate) mod time;
pub(crate) mod words;
