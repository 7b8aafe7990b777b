//! What the nodes' breakers tell each other through the ledger, so that more nodes do not lose more tokens.

use std::time::Duration;

use ledger::{Cause, Event, StoreError};

use super::{Refresher, Stored, Upstream};
use crate::{Refusal, breaker::TRIAL_SPACING};

/// How far back other nodes' lost replies are looked for: in time, in events, and in number.
const RECENT: Duration = Duration::from_secs(10);
const RECENT_EVENTS: i64 = 2000;
const MOST_LOSSES: i64 = 16;

impl Refresher {
    /// After a failure of its own, a node counts the others' too before it sends another token.
    pub(super) async fn count_others_losses(
        &self,
        record: &Stored,
        upstream: &Upstream,
    ) -> Result<(), StoreError> {
        let suspect_since = upstream.gate.breaker.lock().suspect_since();
        let Some(since) = suspect_since.filter(|_| self.ledger.database().is_shared()) else { return Ok(()) };
        let (now, head) = (self.ledger.now(), *self.ledger.head().borrow());
        let losses = self.ledger.events(|sql| {
            sql.push("position > ? AND at_ms > ? AND type = 'Uncertain' ORDER BY position DESC LIMIT ?")
                .bind(head.0 - RECENT_EVENTS)
                .bind(since.max(now - RECENT))
                .bind(MOST_LOSSES)
        });
        for loss in losses.await? {
            let Event::Uncertain { cause, .. } = loss.event else { continue };
            let other: Stored = self.ledger.reread(loss.stream.into()).await?;
            let is_sign_of_outage = cause.casts_doubt() && cause != Cause::Concurrent;
            if is_sign_of_outage && other.state.provider == record.state.provider {
                let mut breaker = upstream.gate.breaker.lock();
                // The provider may have worked while the ledger was being read.
                if breaker.suspect_since() == Some(since) {
                    breaker.failed(other.id, cause, false, now);
                }
            }
        }
        Ok(())
    }

    /// All nodes' trials fall due together, and each may cost a consent. The node that first records the provider
    /// as down again makes the trial for all.
    pub(super) async fn claim_trial(&self, record: &Stored, upstream: &Upstream) -> Result<(), Refusal> {
        let outage = upstream.gate.breaker.lock().outage();
        let Some(cause) = outage.map(|outage| outage.cause).filter(|cause| cause.casts_doubt()) else {
            return Ok(());
        };
        let provider = record.state.provider.clone();
        let health = self.ledger.health(&record.tenant, &provider).await?;
        let now = self.ledger.now();
        let is_too_soon = health.state.down.is_some() && now < health.state.since + TRIAL_SPACING;
        let claim = health.draft(now).with([Event::ProviderDown { provider, cause }]);
        if is_too_soon || self.ledger.commit(claim).await?.is_none() {
            upstream.gate.breaker.lock().put_off_trial(now);
            return Err(Refusal::backing_off(cause, TRIAL_SPACING));
        }
        Ok(())
    }

    /// Records what the breaker knows, for the other nodes and for the tenant's one incident.
    pub(super) async fn share_health(
        &self,
        record: &Stored,
        upstream: &Upstream,
        has_worked: bool,
    ) -> Result<(), StoreError> {
        let provider = record.state.provider.clone();
        let health = self.ledger.health(&record.tenant, &provider).await?;
        let outage = {
            let mut breaker = upstream.gate.breaker.lock();
            breaker.hear(&health.state);
            breaker.outage()
        };
        let event = match (outage, health.state.down) {
            (Some(outage), None) => Event::ProviderDown { provider, cause: outage.cause },
            (None, Some(_)) if has_worked => Event::ProviderUp { provider },
            _ => return Ok(()),
        };
        tracing::warn!(provider = %record.state.provider, event = event.name(), "a provider's health changed");
        self.ledger.commit(health.draft(self.ledger.now()).with([event])).await.map(drop)
    }
}
