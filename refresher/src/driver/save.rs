//! Getting an attempt's outcome into the ledger, however long that takes. Only the save is ever retried.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use ledger::{Connection, Draft, Event, Secrets, StoreError, Version};

use super::{Refresher, Stored};
use crate::{
    decide::{AttemptResult, Run},
    outcome::Outcome,
    spool::{Filled, Leftovers, Slot},
};

/// A save that takes longer than this is also written to the spool.
const SPOOL_AFTER: Duration = Duration::from_millis(100);
/// How long a start waits for what it found in the spool to be saved.
const START_PATIENCE: Duration = Duration::from_secs(30);
const PREDECESSOR_PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum Saving {
    Done,
    /// It stays in the spool, for the next start.
    GivenUp,
}

impl Refresher {
    pub(super) async fn save(&self, outcome: Outcome, slot: Slot) {
        let mut saving = std::pin::pin!(self.keep_saving(&outcome, Run::This));
        let in_time = tokio::time::timeout(SPOOL_AFTER, &mut saving).await;
        if in_time == Ok(Saving::Done) {
            return;
        }
        let saving = async {
            match in_time {
                Ok(ended) => ended,
                Err(_) => saving.await,
            }
        };
        Box::pin(self.spool_while_saving(&outcome, slot, saving)).await;
    }

    async fn spool_while_saving(
        &self,
        outcome: &Outcome,
        mut slot: Slot,
        saving: impl Future<Output = Saving>,
    ) {
        let connection = outcome.result.connection;
        let saving = saving.shared();
        let mut has_warned = false;
        // A copy-on-write filesystem can refuse even room that was taken ahead.
        while let Err(error) = self.spool.write(&mut slot, outcome, self.ledger.keyring()).await {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::error!(%connection, %error, "cannot spool an outcome yet; it is only in memory");
            }
            match tokio::time::timeout(RETRY_PAUSE, saving.clone()).await {
                Ok(Saving::Done) => return slot.clear().await,
                // The ledger will not take it, so the spool is its only place.
                Ok(Saving::GivenUp) if self.out_of_time.is_cancelled() => return,
                Ok(Saving::GivenUp) => tokio::time::sleep(RETRY_PAUSE).await,
                Err(_still_saving) => {}
            }
        }
        tracing::info!(%connection, "spooled an outcome until the database takes it");
        self.save_from_spool(slot, saving).await;
    }

    /// A node may start while the one before it is still stopping, and holds its part of the spool.
    pub(super) async fn take_over_from_predecessor(self: Arc<Self>) {
        while let Some(left) = self.disk.take_over() {
            self.save_leftovers(left).await;
            tokio::time::sleep(PREDECESSOR_PAUSE).await;
        }
    }

    /// Saves the outcomes that an earlier run could not. If writes still fail, that goes on beside the node's
    /// other work, so that it serves what it has.
    pub(super) async fn save_leftovers(self: &Arc<Self>, left: Vec<Filled>) {
        let Leftovers { outcomes, markers } = self.spool.read(left, self.ledger.keyring());
        self.deliveries.inherit(markers, self.ledger.now()).await;
        let saves = outcomes.into_iter().map(|(slot, outcome)| {
            let refresher = self.clone();
            self.attempts.spawn(async move {
                refresher.save_from_spool(slot, refresher.keep_saving(&outcome, Run::Earlier)).await;
            })
        });
        tokio::select! {
            biased;
            _ = join_all(saves) => {}
            _ = tokio::time::timeout(START_PATIENCE, self.writes_failing()) => {}
        }
    }

    async fn save_from_spool(&self, slot: Slot, saving: impl Future<Output = Saving>) {
        let ended = tokio::select! {
            biased;
            ended = saving => ended,
            () = self.shutdown_deadline() => Saving::GivenUp,
        };
        if ended == Saving::Done {
            self.spool.remove(slot).await;
        }
    }

    async fn keep_saving(&self, outcome: &Outcome, run: Run) -> Saving {
        let connection = outcome.result.connection;
        let mut has_warned = false;
        while let Err(error) = self.try_save(outcome, run).await {
            if matches!(error, StoreError::Damaged(_)) {
                // Waiting will not mend it, and would hold up shutdown for good.
                tracing::error!(%connection, %error, "an outcome does not fit the ledger and stays spooled");
                return Saving::GivenUp;
            }
            // Logged only after the pause, by when the outcome is spooled: a log can block.
            tokio::time::sleep(RETRY_PAUSE).await;
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(%connection, %error, "cannot save an outcome yet");
            }
        }
        Saving::Done
    }

    async fn try_save(&self, Outcome { result, secrets }: &Outcome, run: Run) -> Result<(), StoreError> {
        let continuity = &self.ledger.continuity().await?.state;
        let rewound_at = continuity.halt.map(|halt| halt.since).or(continuity.rewound_at);
        let saved = self.update::<StoreError>(self.ledger.reread(result.connection).await?, |record| {
            Ok(Some(self.draft_reply(
                record,
                self.situation(&record.state).save(result, run, rewound_at),
                secrets,
            )))
        });
        let saved = saved.await?;
        if !saved.has_changed && !Box::pin(self.was_recorded(result)).await? {
            let salvaged = self.update::<StoreError>(saved.record, |record| {
                Ok(Some(self.draft_reply(
                    record,
                    self.situation(&record.state).salvage(result, run),
                    secrets,
                )))
            });
            Box::pin(salvaged).await?;
        }
        Ok(())
    }

    /// The commit destroys any of the reply's tokens that the events leave no use for.
    fn draft_reply(&self, record: &Stored, events: Vec<Event>, reply: &Secrets) -> Draft<Connection> {
        let mut draft = record.draft(self.ledger.now());
        if matches!(events[..], [Event::Succeeded { .. }, ..]) {
            if let Some(account) = &reply.details.account
                && let Ok(upstream) = self.issuer(record)
            {
                self.target(record).identify(&upstream.provider, account, &mut draft);
            }
            draft.secrets().details.extra.extend(reply.details.extra.clone());
        }
        reply.tokens().for_each(|(fingerprint, token)| draft.secrets().hold(fingerprint, token.clone()));
        draft.with(events)
    }

    /// Whether the ledger has the attempt's `Sent`, as it must unless it was rewound.
    async fn was_recorded(&self, result: &AttemptResult) -> Result<bool, StoreError> {
        let events = self.ledger.history(result.connection.into(), Version(result.attempt.0 - 1), 1).await?;
        Ok(events.iter().any(|recorded| result.was_begun_by(&recorded.event)))
    }
}
