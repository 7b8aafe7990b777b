//! One provider as this node deals with it. Each has its own limits and health, so a slow one delays no other (G2).

use std::sync::Arc;

use ledger::{Cause, Connection, Ledger, Record};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, OwnedSemaphorePermit};

use super::{
    limiter::Limiter,
    policy::{Health, PROBE_TIMEOUT, Sender},
};
use crate::{Refusal, decide::Situation, provider::Provider};

pub(crate) struct Upstream {
    pub provider: Arc<Provider>,
    pub(super) ledger: Ledger,
    pub(super) limiter: Arc<Limiter>,
    health: Arc<Mutex<Health>>,
    pub(super) trial_ended: Arc<Notify>,
}

impl Upstream {
    pub fn new(provider: Provider, ledger: Ledger) -> Self {
        let limiter = Arc::new(Limiter::new(provider.limits()));
        Self {
            provider: provider.into(),
            ledger,
            limiter,
            health: Arc::default(),
            trial_ended: Arc::default(),
        }
    }

    /// The provider with new settings. What is known of an outage, and of recent sends, stays.
    pub fn reconfigured(&self, provider: Provider) -> Self {
        let limiter = match provider.limits() {
            limits if limits == self.limiter.limits => self.limiter.clone(),
            limits => Arc::new(self.limiter.with_limits(limits)),
        };
        let (health, trial_ended) = (self.health.clone(), self.trial_ended.clone());
        Self { provider: provider.into(), ledger: self.ledger.clone(), limiter, health, trial_ended }
    }

    /// Goes by these settings, even if a reload has replaced them since.
    pub fn situation<'a>(&self, connection: &'a Connection) -> Situation<'a> {
        Situation { connection, contract: self.provider.contract(), now: self.ledger.now() }
    }

    pub fn sender(&self, record: &Record<Connection>) -> Sender {
        Sender::new(record, self.provider.site(&record.secrets.details), self.situation(&record.state))
    }

    /// Background work holds this while it queues and runs.
    pub fn join_backlog(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.limiter.join_backlog()
    }

    pub(super) fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock()
    }

    /// Sends a request with no token.
    pub(super) async fn probe(&self, record: &Record<Connection>) -> Result<(), Cause> {
        let probed = tokio::time::timeout(PROBE_TIMEOUT, self.provider.probe(&record.secrets.details)).await;
        probed.unwrap_or(Err(Cause::NoAnswer))
    }
}
