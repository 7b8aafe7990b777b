//! One attempt: a permit from admission, the lease, one POST, the outcome.

use std::{panic::AssertUnwindSafe, pin::Pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use ledger::{Actor, Attempt, Cause, Connection, Fingerprint, Timestamp, Why};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout},
};

use super::{Refresher, Stored};
use crate::{
    Answer, Refusal,
    admission::{ConnectionLock, Demand, Permit, Upstream},
    decide,
    outcome::Outcome,
    provider::Grant,
    spool::Slot,
};

/// A reply that takes longer than this may be the first sign of a stall.
const SLOW_REPLY: Duration = Duration::from_secs(5);

/// An attempt whose `Sent` is in the ledger.
struct Lease {
    record: Stored,
    attempt: Attempt,
    /// Room in the spool for the reply.
    slot: Slot,
    /// False if the commit came too late, or a breaker opened during it.
    may_send: bool,
}

impl Refresher {
    pub(super) async fn send_in_background(
        self: &Arc<Self>,
        record: &Stored,
        why: Why,
    ) -> Result<(), Refusal> {
        let Some(lock) = self.locks.try_lock(record.id) else { return Ok(()) };
        let upstream = self.upstream(&record.state.provider)?;
        let _queued = if why == Why::InsideGrace { None } else { Some(upstream.join_backlog()?) };
        self.send(record, why, Actor::System, Demand::Background, async { lock }).await.map(drop)
    }

    /// Starts an attempt, unless the connection changes first. Returns whether its token leaves.
    pub(super) async fn send(
        self: &Arc<Self>,
        record: &Stored,
        why: Why,
        by: Actor,
        demand: Demand,
        lock: impl Future<Output = ConnectionLock>,
    ) -> Result<bool, Refusal> {
        let upstream = self.issuer(record)?;
        let admitted = tokio::select! {
            biased;
            admitted = self.admit(record, &upstream, why, demand, lock) => admitted?,
            changed = self.ledger.next_version(record) => changed.map(|_| None)?,
        };
        let Some((lock, permit)) = admitted else { return Ok(false) };

        // From here on the work is in a task of its own, which no caller can cancel and shutdown waits for.
        let (refresher, record) = (self.clone(), record.clone());
        let (report, has_begun) = oneshot::channel();
        self.attempts.spawn(async move {
            let leased = refresher.take_lease(&record, &permit, why, by).await;
            drop(lock);
            match leased {
                Ok(Some(lease)) => {
                    let _ = report.send(Ok(lease.may_send));
                    refresher.carry_out(lease, permit).await;
                }
                not_leased => drop(report.send(not_leased.map(|_| false))),
            }
        });
        has_begun.await.unwrap_or(Err(Refusal::IN_PROGRESS))
    }

    /// Gives no permit if the connection changed while this waited for its lock.
    async fn admit(
        &self,
        record: &Stored,
        upstream: &Arc<Upstream>,
        why: Why,
        demand: Demand,
        lock: impl Future<Output = ConnectionLock>,
    ) -> Result<Option<(ConnectionLock, Permit)>, Refusal> {
        let lock = lock.await;
        if self.ledger.reread::<Connection>(record.id).await?.version != record.version {
            return Ok(None);
        }
        let refusal = match upstream.admit(record, why, demand).await {
            Ok(permit) => return Ok(Some((lock, permit))),
            Err(refusal) => refusal,
        };
        if let Some(event) = refusal.cause().and_then(|cause| upstream.sender(record).postponement(cause)) {
            // A newer event says more than this one would.
            let _conflict = self.commit_event(record, event).await?;
        }
        Err(refusal)
    }

    /// Gives no lease if another commit came first.
    async fn take_lease(
        &self,
        record: &Stored,
        permit: &Permit,
        why: Why,
        by: Actor,
    ) -> Result<Option<Lease>, Refusal> {
        // Before the lease, so that no token leaves whose successor would have nowhere to go.
        let slot = self.spool.reserve().await?;
        let situation = permit.upstream.situation(&record.state);
        let events = situation.begin(why, by, self.ledger.node()).filter(|_| !self.stopping.is_cancelled());
        let draft = record.draft(situation.now).with(events.ok_or(Refusal::IN_PROGRESS)?);
        let committed = tokio::select! {
            biased;
            committed = self.commit(draft) => committed?,
            () = self.shutdown_deadline() => return Err(Refusal::IN_PROGRESS),
        };
        Ok(committed.ok().and_then(|record| {
            let (attempt, now) = (record.state.attempt(record.version)?.clone(), self.ledger.now());
            let may_send = decide::is_in_time(&attempt, now) && permit.may_send(now);
            Some(Lease { record, attempt, slot, may_send })
        }))
    }

    async fn carry_out(&self, Lease { record, attempt, slot, may_send }: Lease, mut permit: Permit) {
        let (upstream, started, sent_at) = (permit.upstream.clone(), Instant::now(), self.ledger.now());
        let exchange = async {
            let socket = upstream.situation(&record.state).socket();
            match grant(&record, attempt.token).filter(|_| may_send) {
                Some(grant) => upstream.provider.refresh(grant, socket).await,
                None => Answer::refused(Cause::Skipped),
            }
        };
        let exchange = AssertUnwindSafe(exchange).catch_unwind();
        let mut exchange =
            std::pin::pin!(exchange.map(|answer| answer.unwrap_or(Answer::unknown(Cause::Internal))));
        let (answer, is_late) = match self.answer_by(attempt.deadline, exchange.as_mut(), &permit).await {
            Some(answer) => (answer, false),
            None => {
                // Others may send from here on. We keep listening: a late answer may hold the live token.
                permit.report(sent_at, Some(Cause::Deadline));
                (beside(exchange, permit.share_outcome(&record, Some(Cause::Deadline))).await, true)
            }
        };
        let took = started.elapsed();
        if !is_late || answer.cause().is_none() {
            permit.report(sent_at, answer.cause());
        }
        let answer = permit.weigh_verdict(answer, sent_at).await;

        let cause = answer.cause();
        let outcome =
            Outcome::new(&record, &attempt, answer, &upstream.provider.contract(), self.ledger.keyring());
        // Together, since the other nodes go on sending until they hear of an outage. A reply is never lost to a
        // fault in the sharing, or in a metric or a log.
        let sharing = AssertUnwindSafe(permit.share_outcome(&record, cause)).catch_unwind();
        let _ = tokio::join!(biased; self.save(outcome, slot), sharing);
        log_outcome(&record, &attempt, cause, took);
    }

    async fn answer_by(
        &self,
        deadline: Timestamp,
        mut exchange: Pin<&mut impl Future<Output = Answer>>,
        permit: &Permit,
    ) -> Option<Answer> {
        let time_left = || deadline.since(self.ledger.now());
        if let Ok(answer) = timeout(SLOW_REPLY.min(time_left()), &mut exchange).await {
            return Some(answer);
        }
        permit.report_slow_reply();
        timeout(time_left(), exchange).await.ok()
    }
}

/// Runs `side` for as long as `main` takes, and no longer.
async fn beside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    tokio::select! {
        biased;
        done = main => done,
        never = Box::pin(side).then(|()| std::future::pending()) => never,
    }
}

/// What the provider needs to be shown for one of the connection's tokens.
pub(super) fn grant(record: &Stored, token: Fingerprint) -> Option<Grant<'_>> {
    let secrets = &record.secrets;
    let proof_key = record.state.authorization.proof_key.and_then(|key| secrets.token(key));
    let scopes = record.state.tokens.scopes.as_ref();
    Some(Grant { token: secrets.token(token)?, details: &secrets.details, scopes, proof_key })
}

fn log_outcome(record: &Stored, attempt: &Attempt, cause: Option<Cause>, took: Duration) {
    let (provider, outcome) = (record.state.provider.to_string(), cause.map_or("succeeded", Cause::as_str));
    match cause {
        Some(_) => {
            tracing::warn!(connection = %record.id, attempt = attempt.id.0, provider, outcome, "no token came")
        }
        None => tracing::debug!(connection = %record.id, attempt = attempt.id.0, provider, "refreshed"),
    }
    metrics::histogram!("token_ledger_exchange_seconds", "provider" => provider.clone()).record(took);
    metrics::counter!("token_ledger_attempts_total", "provider" => provider, "outcome" => outcome)
        .increment(1);
}

#[cfg(test)]
mod tests;
