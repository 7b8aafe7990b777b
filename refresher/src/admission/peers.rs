//! What the nodes tell each other of a provider through the ledger, so that more nodes do not lose more tokens.

use std::time::Duration;

use ledger::{Cause, Connection, Event, Recorded, RevokeReason, StoreError, Tenant, Timestamp};

use super::{
    policy::{Sender, TRIAL_SPACING, trial_claim, unreported_outage},
    upstream::Upstream,
};
use crate::Refusal;

/// How far back other nodes' failures are looked for.
const RECENT_LOSSES: Duration = Duration::from_secs(10);
const RECENT_VERDICTS: Duration = Duration::from_mins(5);

impl Upstream {
    pub(super) async fn learn_health(&self, sender: &Sender) -> Result<(), StoreError> {
        let recorded = self.ledger.health(&sender.tenant, self.provider.name()).await?;
        let failed_since = {
            let mut health = self.health();
            health.merge(&recorded.state, sender, self.ledger.now());
            health.has_failed_since()
        };
        match failed_since {
            Some(since) => Box::pin(self.count_others_losses(since)).await,
            None => Ok(()),
        }
    }

    /// After a failure of its own, a node counts the others' too before it sends another token.
    async fn count_others_losses(&self, since: Timestamp) -> Result<(), StoreError> {
        let from = since.max(self.ledger.now() - RECENT_LOSSES);
        for (loss, other) in self.recent_failures("Uncertain", from).await? {
            if let Event::Uncertain { cause, .. } = loss.event {
                self.health().record_elsewhere(&other, loss.at, cause, since, self.ledger.now());
            }
        }
        Ok(())
    }

    /// Ten verdicts make a provider suspect, however many nodes they came to.
    pub(super) async fn count_others_verdicts(&self) -> Result<(), StoreError> {
        let now = self.ledger.now();
        let Some(since) = self.health().suspicion.counts_since(now) else { return Ok(()) };
        for (end, other) in self.recent_failures("Revoked", since.max(now - RECENT_VERDICTS)).await? {
            if matches!(end.event, Event::Revoked { reason: RevokeReason::DeadGrant, .. }) {
                self.health().suspicion.count(&other, end.at, now);
            }
        }
        Ok(())
    }

    /// The newest events of one type that ended a refresh at this provider, each with its sender as it was before.
    async fn recent_failures(
        &self,
        kind: &'static str,
        from: Timestamp,
    ) -> Result<Vec<(Recorded, Sender)>, StoreError> {
        let mut failures = Vec::new();
        for recorded in self.ledger.failures_on_other_nodes(kind, from).await? {
            let other = self.ledger.reread_or_stand_in::<Connection>(recorded.stream.into()).await?;
            if other.state.provider == *self.provider.name() {
                failures.push((
                    recorded,
                    Sender { is_failing: false, is_in_doubt: false, ..self.sender(&other) },
                ));
            }
        }
        Ok(failures)
    }

    /// All nodes' trials fall due together, and each may cost a consent. The node that first records the provider
    /// as down again makes the trial for all.
    pub(super) async fn claim_trial(&self, sender: &Sender) -> Result<(), Refusal> {
        let Some(cause) = self.health().costly_trial(sender) else { return Ok(()) };
        let (provider, now) = (self.provider.name(), self.ledger.now());
        let recorded = self.ledger.health(&sender.tenant, provider).await?;
        let is_claimed = match trial_claim(&recorded.state, provider, cause, now) {
            Some(claim) => self.ledger.commit(recorded.draft(now).with([claim])).await?.is_ok(),
            None => false,
        };
        if !is_claimed {
            self.health().put_off_trial(sender, now);
            return Err(Refusal::backing_off(cause, TRIAL_SPACING));
        }
        Ok(())
    }

    /// With no endpoint to send to, no breaker hears of this.
    pub(super) async fn share_failed_discovery(
        &self,
        tenant: &Tenant,
        cause: Cause,
    ) -> Result<(), StoreError> {
        let provider = self.provider.name();
        let recorded = self.ledger.health(tenant, provider).await?;
        self.ledger.append(recorded, |recorded| unreported_outage(recorded, provider, cause)).await.map(drop)
    }

    /// Records what this node knows, for the other nodes and for the tenant's one incident. `cause` is why the
    /// sender got no token, if it did not.
    pub(super) async fn share_health(&self, sender: &Sender, cause: Option<Cause>) -> Result<(), StoreError> {
        let (provider, mut change) = (self.provider.name(), None);
        let shared = self.ledger.append(self.ledger.health(&sender.tenant, provider).await?, |recorded| {
            let (mut health, now) = (self.health(), self.ledger.now());
            health.merge(recorded, sender, now);
            let event = health.unreported(recorded, provider, sender, cause, now);
            change = event.as_ref().map(Event::name);
            event
        });
        shared.await?;
        if let Some(event) = change {
            tracing::warn!(%provider, event, "a provider's health changed");
        }
        Ok(())
    }
}
