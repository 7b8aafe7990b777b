//! Alerts to the incidents' owners, as webhooks.
//!
//! A projection puts each incident message in the table `alerts`, where it stays until its endpoint has taken it.

mod dispatcher;
mod endpoint;
mod outbox;
mod recipients;

use std::sync::Arc;

use ledger::Ledger;
use tokio::sync::{Notify, watch};

use self::{dispatcher::Dispatcher, outbox::Outbox};
pub use self::{
    endpoint::{Endpoint, EndpointSettings},
    recipients::Recipients,
};

pub(crate) fn start(ledger: Ledger, recipients: watch::Receiver<Recipients>) -> (Outbox, Dispatcher) {
    let queued = Arc::new(Notify::new());
    (
        Outbox { recipients: recipients.clone(), queued: queued.clone() },
        Dispatcher { ledger, recipients, queued },
    )
}
