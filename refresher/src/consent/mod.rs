//! Getting an authorization from a user: a link, the provider's consent page, and the code that comes back.
//!
//! Opening a link changes nothing, so a mail scanner cannot use it up. Each browser that opens it gets its own
//! `state` and PKCE verifier, derived from the link's sealed seed and that browser's cookie. The first to come
//! back with a code takes the link, by a conditional write, and only that code is ever exchanged.

mod failure;
mod link;
pub(crate) mod store;

pub use self::{
    failure::ConsentFailure,
    link::{Browser, Callback, Link, LinkId, LinkStatus, Terms},
};
