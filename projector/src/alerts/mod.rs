//! Alerts to the incidents' owners, as webhooks.
//!
//! A projection puts each incident message in the table `alerts`, where it stays until its endpoint has taken it.

mod dispatcher;
mod endpoint;
mod outbox;
mod recipients;

pub(crate) use self::{dispatcher::dispatch, outbox::Outbox};
pub use self::{
    endpoint::{Endpoint, EndpointSettings},
    recipients::Recipients,
};
