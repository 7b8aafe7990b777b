//! The steps to a permit: a slot, the rate limit, the breakers, and a probe where one is called for.

use std::{sync::Arc, time::Duration};

use ledger::{Connection, Fault, Record, Why};

use super::{
    permit::Permit,
    policy::{Demand, Entry, PROBE_PAUSE, Sender},
    upstream::Upstream,
};
use crate::Refusal;

impl Upstream {
    pub async fn admit(
        self: &Arc<Self>,
        record: &Record<Connection>,
        why: Why,
        demand: Demand,
    ) -> Result<Permit, Refusal> {
        if let Err(cause) = self.provider.ready().await {
            self.share_failed_discovery(&record.tenant, cause).await?;
            return Err(Refusal::backing_off(cause, PROBE_PAUSE));
        }
        let sender = self.sender(record);
        self.learn_health(&sender).await?;
        let permit = Permit::new(self.clone(), sender.clone());
        let admitted =
            match self.situation(&record.state).grace_patience().filter(|_| why == Why::InsideGrace) {
                Some(patience) => self.admit_inside_grace(record, permit, patience).await,
                None => self.admit_in_order(record, permit, why, demand).await,
            };
        if let Some(cause) = admitted.as_ref().err().and_then(Refusal::cause) {
            self.share_health(&sender, Some(cause)).await?;
        }
        admitted
    }

    async fn admit_in_order(
        &self,
        record: &Record<Connection>,
        mut permit: Permit,
        why: Why,
        demand: Demand,
    ) -> Result<Permit, Refusal> {
        let now = self.ledger.now();
        let screened = self.health().screen(&permit.sender, why, demand, now);
        permit.finality = screened.map_err(|(cause, until)| Refusal::backing_off(cause, until.since(now)))?;
        permit.slot = Some(self.limiter.take_slot(&permit.sender).await?);
        self.limiter.wait_for_rate_limit(demand.patience()).await?;
        self.pass_breakers(&mut permit).await?;
        self.probe_if_called_for(record, &permit.sender).await?;
        if permit.is_trial {
            self.claim_trial(&permit.sender).await?;
        }
        Ok(permit)
    }

    /// The window is the only safe way back, so these pass the limits. But the resends are few, so while there is
    /// time they are not thrown into an outage.
    async fn admit_inside_grace(
        &self,
        record: &Record<Connection>,
        mut permit: Permit,
        patience: Duration,
    ) -> Result<Permit, Refusal> {
        permit.is_urgent = true;
        if !patience.is_zero() {
            if permit.sender.was_resent {
                self.pass_breakers(&mut permit).await.map_err(|refusal| refusal.retried_within(patience))?;
            }
            self.probe_if_called_for(record, &permit.sender).await?;
        }
        Ok(permit)
    }

    /// While another makes a trial this waits for its outcome, so an outage that is none turns nobody away.
    async fn pass_breakers(&self, permit: &mut Permit) -> Result<(), Refusal> {
        loop {
            let (trial_ended, now) = (self.trial_ended.notified(), self.ledger.now());
            let entry = self.health().enter(&permit.sender, now);
            match entry {
                Entry::Free | Entry::Trial => {
                    permit.is_trial = entry == Entry::Trial;
                    return Ok(());
                }
                Entry::Wait(until) => drop(tokio::time::timeout(until.since(now), trial_ended).await),
                Entry::Refused(cause, until) => return Err(Refusal::backing_off(cause, until.since(now))),
            }
        }
    }

    async fn probe_if_called_for(&self, record: &Record<Connection>, sender: &Sender) -> Result<(), Refusal> {
        let (asked_at, is_called_for) =
            (self.ledger.now(), || self.health().calls_for_probe(sender, self.ledger.now()));
        if !is_called_for() {
            return Ok(());
        }
        match self.probe(record).await {
            // Asked again, since a refresh may have worked meanwhile at a provider that is merely slow.
            Err(cause) if cause.fault() == Fault::Endpoint && is_called_for() => {
                self.health().probe_failed(sender, cause, asked_at);
                Err(Refusal::backing_off(cause, PROBE_PAUSE))
            }
            _ => Ok(()),
        }
    }
}
