//! Turns what a PUT, a PATCH, an import or a consent brings into a draft. It handles the secrets that `decide`
//! must not see, and like `decide` it has no I/O and no clock.

mod account;
mod amendment;
mod offer;
mod proposal;
mod target;

pub(crate) use self::{
    account::{account_fingerprint, succession},
    offer::Consented,
    proposal::Proposal,
    target::{Target, blank},
};
pub use self::{
    amendment::Amendment,
    offer::{Offer, Precondition},
};
