//! Permission to send one token, and the report of how that went.

use std::{sync::Arc, time::Duration};

use ledger::{Cause, Connection, Record, Timestamp};
use tokio::time::timeout;

use super::{
    limiter::Slot,
    policy::{Finality, Sender},
    upstream::Upstream,
};
use crate::Answer;

/// With the database away, sharing would never end. Other attempts will tell the same.
const SHARING_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Permit {
    pub upstream: Arc<Upstream>,
    pub(super) sender: Sender,
    pub(super) finality: Finality,
    pub(super) slot: Option<Slot>,
    /// It passes the breakers, as a resend must whose grace window is closing.
    pub(super) is_urgent: bool,
    /// It is an open breaker's trial, which goes back if no outcome is reported.
    pub(super) is_trial: bool,
}

impl Permit {
    pub(super) fn new(upstream: Arc<Upstream>, sender: Sender) -> Self {
        Self {
            upstream,
            sender,
            finality: Finality::default(),
            slot: None,
            is_urgent: false,
            is_trial: false,
        }
    }

    /// The last check before the token leaves, since a breaker can open while the lease is being committed.
    pub fn may_send(&self, now: Timestamp) -> bool {
        self.upstream.health().may_send(&self.sender, now) || self.is_urgent
    }

    pub fn report_slow_reply(&self) {
        self.upstream.health().warn(&self.sender, self.upstream.ledger.now());
    }

    /// Tells the breakers why no token came, or that one did, and frees the slot and the trial.
    pub fn report(&mut self, sent_at: Timestamp, cause: Option<Cause>) {
        self.upstream.health().record(&self.sender, sent_at, cause, self.upstream.ledger.now());
        (self.slot, self.is_trial) = (None, false);
        self.upstream.trial_ended.notify_waiters();
    }

    /// A dead grant is only provisionally so while the provider says the same of all (G8).
    pub async fn weigh_verdict(&self, answer: Answer, sent_at: Timestamp) -> Answer {
        if !matches!(answer, Answer::Dead { reused: false }) {
            return answer;
        }
        let Self { upstream, sender, finality, .. } = self;
        // Without the others' count, this node's own will do.
        let _ = timeout(Duration::from_secs(1), Box::pin(upstream.count_others_verdicts())).await;
        let is_provisional =
            upstream.health().suspicion.judge(sender, *finality, sent_at, upstream.ledger.now());
        if is_provisional { Answer::Suspect } else { answer }
    }

    /// Lets the other nodes know what this attempt showed of the provider.
    pub async fn share_outcome(&self, record: &Record<Connection>, cause: Option<Cause>) {
        let Self { upstream, sender, .. } = self;
        if cause.is_some_and(|cause| upstream.health().doubts_client(sender, cause)) {
            let probed = Box::pin(upstream.probe(record)).await;
            if probed == Err(Cause::InvalidClient) {
                upstream.health().client_is_refused(sender, upstream.ledger.now());
            }
        }
        let shared = timeout(SHARING_PATIENCE, upstream.share_health(sender, cause)).await;
        if let Ok(Err(error)) = shared {
            tracing::warn!(%error, "cannot record a provider's health");
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.is_trial {
            self.upstream.health().give_back(&self.sender, self.upstream.ledger.now());
            self.upstream.trial_ended.notify_waiters();
        }
    }
}
