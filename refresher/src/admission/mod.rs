//! Who may send to a provider now: breakers, probes, and limits on concurrency and rate.
//!
//! The rules are in `policy`, which has no I/O and no clock. The rest of this module waits, probes, and shares what
//! it learns with the other nodes. The driver asks an [`Upstream`] for a [`Permit`], and reports to that.

mod admit;
mod limiter;
mod locks;
mod peers;
mod permit;
mod policy;
mod upstream;
mod waiters;

pub(crate) use self::{
    locks::{ConnectionLock, ConnectionLocks},
    permit::Permit,
    policy::Demand,
    upstream::Upstream,
    waiters::Waiters,
};
