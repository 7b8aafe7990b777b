//! What the nodes tell each other of a provider through the ledger, so that more nodes do not lose more tokens.

use std::time::Duration;

use ledger::{Cause, Event, Fault, Recorded, RevokeReason, Status, StoreError, Timestamp};

use super::{Refresher, Stored, Upstream, admit::sender};
use crate::{
    Refusal,
    admission::{Sender, TRIAL_SPACING},
};

/// How far back other nodes' failures are looked for: in time, in events, and in number.
const RECENT_LOSSES: Duration = Duration::from_secs(10);
const RECENT_VERDICTS: Duration = Duration::from_mins(5);
const RECENT_EVENTS: i64 = 2000;
const MOST_FAILURES: i64 = 16;

impl Refresher {
    pub(super) async fn hear_of_health(
        &self,
        record: &Stored,
        upstream: &Upstream,
        sender: &Sender,
    ) -> Result<(), StoreError> {
        let recorded = self.ledger.health(&record.tenant, upstream.provider.name()).await?;
        let has_failed_since = {
            let mut health = upstream.gate.health();
            health.hear(&recorded.state, sender, self.ledger.now());
            health.has_failed_since()
        };
        match has_failed_since {
            Some(since) => Box::pin(self.count_others_losses(upstream, since)).await,
            None => Ok(()),
        }
    }

    /// After a failure of its own, a node counts the others' too before it sends another token.
    async fn count_others_losses(&self, upstream: &Upstream, since: Timestamp) -> Result<(), StoreError> {
        let from = since.max(self.ledger.now() - RECENT_LOSSES);
        for (loss, other) in self.recent_failures(upstream, "Uncertain", from).await? {
            let Event::Uncertain { cause, .. } = loss.event else { continue };
            let mut health = upstream.gate.health();
            // The provider may have worked while the ledger was being read, or since a stalled request left.
            if cause.fault() == Fault::Endpoint
                && cause != Cause::Deadline
                && health.has_failed_since() == Some(since)
            {
                health.record_elsewhere(&other, loss.at, cause, self.ledger.now());
            }
        }
        Ok(())
    }

    /// So that ten verdicts make a provider suspect, however many nodes they came to.
    pub(super) async fn count_others_verdicts(&self, upstream: &Upstream) -> Result<(), StoreError> {
        let now = self.ledger.now();
        let worked_at = {
            let health = upstream.gate.health();
            health.suspicion.since(now).is_none().then(|| health.suspicion.worked_at())
        };
        let Some(worked_at) = worked_at else { return Ok(()) };
        for (end, other) in
            self.recent_failures(upstream, "Revoked", worked_at.max(now - RECENT_VERDICTS)).await?
        {
            if matches!(end.event, Event::Revoked { reason: RevokeReason::DeadGrant, .. }) {
                upstream.gate.health().suspicion.count(&other, end.at, now);
            }
        }
        Ok(())
    }

    /// The newest events of one type that ended a refresh at this provider, with their connections.
    async fn recent_failures(
        &self,
        upstream: &Upstream,
        kind: &'static str,
        from: Timestamp,
    ) -> Result<Vec<(Recorded, Sender)>, StoreError> {
        let mut failures = Vec::new();
        if !self.ledger.database().is_shared() {
            return Ok(failures);
        }
        let head = *self.ledger.head().borrow();
        let recent = self.ledger.events(|sql| {
            sql.push(
                "position > ? AND at_ms > ? AND type = ? AND prior_status = ? ORDER BY position DESC LIMIT ?",
            )
            .bind(head.0 - RECENT_EVENTS)
            .bind(from)
            .bind(kind)
            .bind(Status::Refreshing.as_str())
            .bind(MOST_FAILURES)
        });
        for recorded in recent.await? {
            let other: Stored = self.ledger.reread_or_stand_in(recorded.stream.into()).await?;
            if other.state.provider == *upstream.provider.name() {
                let as_it_is = sender(&other, &upstream.provider, &self.situation_at(upstream, &other.state));
                failures.push((recorded, Sender { is_failing: false, is_in_doubt: false, ..as_it_is }));
            }
        }
        Ok(failures)
    }

    /// All nodes' trials fall due together, and each may cost a consent. The node that first records the provider
    /// as down again makes the trial for all.
    pub(super) async fn claim_trial(
        &self,
        record: &Stored,
        upstream: &Upstream,
        sender: &Sender,
    ) -> Result<(), Refusal> {
        let Some(cause) = upstream.gate.health().costly_trial(sender) else { return Ok(()) };
        let provider = record.state.provider.clone();
        let recorded = self.ledger.health(&record.tenant, &provider).await?;
        let (now, again) = (self.ledger.now(), recorded.state.down.is_some());
        let is_too_soon = again && now < recorded.state.since + TRIAL_SPACING;
        let claim = recorded.draft(now).with([Event::ProviderDown { provider, cause, again }]);
        if is_too_soon || self.ledger.commit(claim).await?.is_err() {
            upstream.gate.health().put_off_trial(sender, now);
            return Err(Refusal::backing_off(cause, TRIAL_SPACING));
        }
        Ok(())
    }

    /// With no endpoint to send to, no breaker hears of this. A commit that loses to another node's says the same.
    pub(super) async fn share_failed_discovery(
        &self,
        record: &Stored,
        cause: Cause,
    ) -> Result<(), StoreError> {
        let provider = record.state.provider.clone();
        let recorded = self.ledger.health(&record.tenant, &provider).await?;
        if recorded.state.down.is_none_or(|told| told.is_misconfiguration() != cause.is_misconfiguration()) {
            let down = Event::ProviderDown { provider, cause, again: false };
            let _ = self.ledger.commit(recorded.draft(self.ledger.now()).with([down])).await?;
        }
        Ok(())
    }

    /// Records what this node knows, for the other nodes and for the tenant's one incident. `cause` is why the
    /// sender got no token, if it did not.
    pub(super) async fn share_health(
        &self,
        record: &Stored,
        upstream: &Upstream,
        sender: &Sender,
        cause: Option<Cause>,
    ) -> Result<(), StoreError> {
        let provider = &record.state.provider;
        loop {
            let (recorded, now) = (self.ledger.health(&record.tenant, provider).await?, self.ledger.now());
            let news = {
                let mut health = upstream.gate.health();
                health.hear(&recorded.state, sender, now);
                health.news(&recorded.state, provider, sender, cause, now)
            };
            let Some(event) = news else { return Ok(()) };
            let name = event.name();
            if self.ledger.commit(recorded.draft(now).with([event])).await?.is_ok() {
                tracing::warn!(%provider, event = name, "a provider's health changed");
                return Ok(());
            }
        }
    }
}
