//! Getting an authorization from a user: a link, the provider's consent page, and the code that comes back.
//!
//! Opening a link changes nothing, so a mail scanner cannot use it up. Each browser that opens it gets its own
//! `state` and PKCE verifier, derived from the link's sealed seed and that browser's cookie. The first to come
//! back with a code takes the link, by a conditional write, and only that code is ever exchanged.
//!
//! That shows that someone consented, and not that it was the application's signed-in user. So the tokens of a link
//! that returns to an application wait in the link, until the application confirms who came back.

mod failure;
mod granted;
mod link;
pub(crate) mod store;
mod terms;

pub(crate) use self::granted::Granted;
pub use self::{
    failure::ConsentFailure,
    link::{Browser, Callback, Findings, Link, LinkId, LinkStatus},
    terms::Terms,
};
