//! Changing a stream, and finding out what became of a commit whose answer was lost.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::sync::oneshot;

use super::{load::missing, stopped};
use crate::{
    Aggregate, Draft, Event, Ledger, Position, Priority, Record, Sql, StoreError, Version,
    engine::cache::Entry,
    engine::writer::{Job, Try},
    store::Append,
};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Another commit came first, and nothing of this one was written.
#[derive(Debug)]
pub struct Conflict;

/// The new record, if the stream was still as its draft found it.
pub type Commit<A> = Result<Arc<Record<A>>, Conflict>;

/// A stream after [`Ledger::update`].
pub struct Updated<A: Aggregate> {
    pub record: Arc<Record<A>>,
    /// False if the decision was to append nothing.
    pub has_changed: bool,
}

impl Ledger {
    /// Whether this node's commits are failing, on a full disk, a read-only database or for want of a standby.
    /// It asks nothing of the database, and clears by itself soon after writes work again.
    pub fn writes_fail(&self) -> bool {
        self.0.shared.writes_fail.load(Ordering::Relaxed)
    }

    /// The one way to change a stream: commits what `decide` drafts from it, and whenever another commit comes
    /// first, loads the stream and decides again. With no draft, or an empty one, the stream stays as it is.
    pub async fn update<A: Aggregate, E: From<StoreError>>(
        &self,
        mut record: Arc<Record<A>>,
        mut decide: impl FnMut(&Arc<Record<A>>) -> Result<Option<Draft<A>>, E>,
    ) -> Result<Updated<A>, E> {
        while let Some(draft) = decide(&record)?.filter(|draft| !draft.is_empty()) {
            match self.commit(draft).await? {
                Ok(record) => return Ok(Updated { record, has_changed: true }),
                Err(Conflict) => record = Box::pin(self.reload(&record)).await?,
            }
        }
        Ok(Updated { record, has_changed: false })
    }

    /// [`Self::update`], for a decision that is one event or none.
    pub async fn append<A: Aggregate>(
        &self,
        record: Arc<Record<A>>,
        mut decide: impl FnMut(&A) -> Option<Event>,
    ) -> Result<Updated<A>, StoreError> {
        self.update(record, |record| Ok(Some(record.draft(self.now()).with(decide(&record.state))))).await
    }

    async fn reload<A: Aggregate>(&self, stale: &Record<A>) -> Result<Arc<Record<A>>, StoreError> {
        if A::HAS_DERIVED_ID || (stale.version == Version(0) && !stale.is_damaged()) {
            self.get_or_new(stale.id, &stale.tenant).await
        } else if stale.is_damaged() {
            self.inspect(stale.id).await?.ok_or_else(|| missing(stale.id))
        } else {
            self.reread(stale.id).await
        }
    }

    /// Returns once all that this node has read is durable. Call it before acknowledging work that was found done
    /// already: a commit whose wait for the standby was cancelled can be read, and a failover can still lose it.
    pub async fn confirm(&self) -> Result<(), StoreError> {
        if !self.store().is_postgres() {
            return Ok(());
        }
        let seen = || self.0.shared.cache.lock().seen();
        let before = seen();
        // A row can be read before the follower has come to its event.
        self.catch_up().await?;
        let after = seen();
        self.store().await_standby().await?;
        // After a failover, another server would have answered.
        for cursor in [before, after] {
            if cursor.position > Position(0) && !self.holds(cursor).await? {
                return Err(StoreError::Rewound);
            }
        }
        Ok(())
    }

    /// One try, for a decision that holds only for the version that it was made on, such as taking a lease. The
    /// commit is durable. An error means that nothing was written: while that is not known, this keeps trying.
    pub async fn commit<A: Aggregate>(&self, draft: Draft<A>) -> Result<Commit<A>, StoreError> {
        // Taken first: a rewind before this shows in the check below, and one after it takes the anchor away.
        let anchor = self.0.shared.cache.lock().seen();
        if draft.lets_a_token_leave() && self.is_halted().await? {
            return Err(StoreError::Rewound);
        }
        if let Some(has_ended) = self.end_without_events(&draft).await? {
            return Ok(has_ended.then(|| Arc::new(draft.record().clone())).ok_or(Conflict));
        }
        if !self.realign(&draft).await? {
            return Ok(Err(Conflict));
        }
        let priority = draft.priority;
        let (record, append) = draft.finish(anchor, self.keyring());
        let stored_bytes = append.stream.snapshot.len() + append.stream.sealed.len();
        let result = (priority == Priority::Prompt && !record.is_damaged())
            .then(|| Entry::new(record.clone(), stored_bytes));
        let is_accepted = match self.submit(priority, Try::First, &append, &result).await {
            Err(StoreError::Interrupted(cause)) => {
                tracing::warn!(stream = %record.id, cause, "a commit's answer was lost; repeating it");
                Box::pin(self.settle(priority, &append, &result)).await?
            }
            answer => answer?,
        };
        Ok(is_accepted.then_some(record).ok_or(Conflict))
    }

    async fn submit(
        &self,
        priority: Priority,
        which: Try,
        append: &Arc<Append>,
        result: &Option<Entry>,
    ) -> Result<bool, StoreError> {
        let (reply, answer) = oneshot::channel();
        let queue = if priority == Priority::Bulk { &self.0.bulk_writer } else { &self.0.writer };
        queue
            .send(Job { which, append: append.clone(), result: result.clone(), reply })
            .await
            .map_err(stopped)?;
        answer.await.map_err(stopped)?
    }

    /// Not finding the events would prove nothing, since the first try may still be on its way. Repeating it
    /// does: only one of the two can pass the version check.
    async fn settle(
        &self,
        priority: Priority,
        append: &Arc<Append>,
        result: &Option<Entry>,
    ) -> Result<bool, StoreError> {
        let Some(event) = append.events.first() else { return Ok(true) };
        let stored = Sql::new("SELECT 1 FROM events WHERE stream = ? AND version = ? AND id = ?")
            .bind(event.stream)
            .bind(event.version)
            .bind(event.id);
        loop {
            let outcome = match self.submit(priority, Try::Repeat, append, result).await {
                Ok(false) => self.store().exists(stored.clone()).await,
                outcome => outcome,
            };
            match outcome {
                // None of these says what became of the first try.
                Err(StoreError::Interrupted(_) | StoreError::Unreachable(_) | StoreError::Unwritable(_)) => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }
}
