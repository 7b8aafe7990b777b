//! Every node looks for connections that are due, and does their duties.

use std::{sync::Arc, time::Duration};

use ledger::{ConnectionId, Event, StoreError};

use super::{Refresher, Stored, attempt::grant};
use crate::{
    Refusal,
    decide::{Check, Duty},
};

const BUSY_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_INTERVAL: Duration = Duration::from_millis(200);
const BATCH: usize = 100;
/// If a node dies between taking a connection and acting on it, this much of a grace window is lost.
const HIDE_FOR: Duration = Duration::from_secs(1);
/// A row that does not open is tried again now and then, in case it has been put right.
const DAMAGED_PAUSE: Duration = Duration::from_mins(10);

impl Refresher {
    pub(super) async fn sweep(self: Arc<Self>) {
        loop {
            self.refresh_ahead(BATCH * 4);
            let due = self.take_due().await.inspect_err(|error| tracing::debug!(%error, "cannot sweep"));
            let pause =
                if due.as_ref().is_ok_and(|due| !due.is_empty()) { BUSY_INTERVAL } else { IDLE_INTERVAL };
            for id in due.into_iter().flatten() {
                let refresher = self.clone();
                self.in_background(async move {
                    if let Err(error) = refresher.do_next_duty(id).await {
                        tracing::warn!(%error, "cannot attend to a connection that is due");
                    }
                });
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn take_due(&self) -> Result<Vec<ConnectionId>, StoreError> {
        let due = self.ledger.take_due(BATCH, HIDE_FOR).await?;
        if !due.is_empty() {
            self.ledger.catch_up().await?;
        }
        Ok(due)
    }

    /// Does the connection's next duty, or puts it off if it is not due or cannot be done now.
    pub(super) async fn do_next_duty(self: &Arc<Self>, id: ConnectionId) -> Result<(), StoreError> {
        let record: Stored = match self.ledger.reread(id).await {
            Err(error @ StoreError::Damaged(_)) => {
                self.ledger.put_off_damaged(id, self.ledger.now() + DAMAGED_PAUSE).await?;
                return Err(error);
            }
            record => record?,
        };
        let situation = self.situation(&record.state);
        let Some((due_at, duty)) = situation.next_duty().filter(|(at, _)| *at <= situation.now) else {
            return self.ledger.reschedule(&record, self.due(&record.state)).await;
        };
        let done = match duty.clone() {
            Duty::Record(event) => self.record_unless_changed(&record, event).await,
            Duty::Send(why) => self.send_in_background(&record, why).await,
            _ if self.ledger.is_halted().await? => Err(Refusal::Halted),
            Duty::Check(check) => self.check(&record, check).await,
            Duty::RevokeAtProvider(token) => self.revoke_at_provider(&record, token).await,
        };
        match done {
            Ok(()) => Ok(()),
            Err(Refusal::Store(error)) => Err(error),
            Err(refusal) => {
                let until = self.situation(&record.state).postpone(due_at, &duty, refusal.retry_after());
                self.ledger.put_off(&record, until).await
            }
        }
    }

    /// A commit that came first has set the connection's next duty, so this one's event can be dropped.
    pub(super) async fn record_unless_changed(&self, record: &Stored, event: Event) -> Result<(), Refusal> {
        Ok(self.commit_event(record, event).await.map(drop)?)
    }

    async fn check(&self, record: &Stored, check: Check) -> Result<(), Refusal> {
        let Some(_lock) = self.locks.try_lock(record.id) else { return Ok(()) };
        let upstream = self.issuer(record)?;
        let (provider, _queued) = (&upstream.provider, upstream.join_backlog()?);
        let tokens = &record.state.tokens;
        let token = if check == Check::AccessToken { tokens.access } else { tokens.refresh };
        let Some(grant) = token.and_then(|token| grant(record, token)) else { return Ok(()) };
        let answer = match check {
            Check::Introspection => provider.introspect(grant).await,
            Check::AccessToken => provider.check_access(grant).await,
        };
        if let Err(cause) = answer {
            tracing::warn!(connection = %record.id, provider = %provider.name(), %cause, "cannot learn whether a token in doubt is spent");
        }
        self.record_unless_changed(record, self.situation(&record.state).conclude_check(check, answer)).await
    }
}
