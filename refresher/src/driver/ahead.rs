//! Refreshing tokens that are in use before their callers would have to wait.
//!
//! A token is in use if this node has served it. That is kept in memory, so reads write nothing; after a
//! restart the next read notes it again. A successor that nobody reads is left to expire.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use ledger::{ConnectionId, Generation, StoreError, Timestamp, Why};
use parking_lot::Mutex;

use super::{Refresher, Stored};

/// Past this many, further connections are refreshed when their callers ask.
const MAX_IN_USE: usize = 500_000;
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct InUse(Mutex<Timers>);

#[derive(Default)]
struct Timers {
    by_connection: HashMap<ConnectionId, (Generation, Timestamp)>,
    by_time: BTreeSet<(Timestamp, ConnectionId)>,
}

impl InUse {
    pub fn note(&self, id: ConnectionId, generation: Generation, at: impl FnOnce() -> Option<Timestamp>) {
        let mut timers = self.0.lock();
        match timers.by_connection.get(&id).copied() {
            Some((noted, _)) if noted >= generation => return,
            Some((_, outdated)) => {
                timers.by_time.remove(&(outdated, id));
                timers.by_connection.remove(&id);
            }
            None => {}
        }
        if let Some(at) = at().filter(|_| timers.by_connection.len() < MAX_IN_USE) {
            timers.by_connection.insert(id, (generation, at));
            timers.by_time.insert((at, id));
        }
    }

    fn take_due(&self, now: Timestamp) -> Option<(ConnectionId, Generation)> {
        let mut timers = self.0.lock();
        timers.by_time.first().filter(|(at, _)| *at <= now)?;
        let (_, id) = timers.by_time.pop_first()?;
        timers.by_connection.remove(&id).map(|(generation, _)| (id, generation))
    }
}

impl Refresher {
    pub(super) fn refresh_ahead(self: &Arc<Self>, limit: usize) {
        let now = self.ledger.now();
        for (id, generation) in std::iter::from_fn(|| self.in_use.take_due(now)).take(limit) {
            let refresher = self.clone();
            self.in_background(async move {
                let again = refresher.try_ahead(id, generation).await;
                let again = again.unwrap_or_else(|_| Some(refresher.ledger.now() + RECHECK));
                refresher.in_use.note(id, generation, || again);
            });
        }
    }

    /// Returns when to look again, since an attempt that begins may yet fail.
    async fn try_ahead(
        self: &Arc<Self>,
        id: ConnectionId,
        used: Generation,
    ) -> Result<Option<Timestamp>, StoreError> {
        self.ledger.catch_up().await?;
        let record: Stored = self.ledger.reread(id).await?;
        let situation = self.situation(&record.state);
        let Some(at) = situation.ahead_at().filter(|_| record.state.generation == used) else {
            return Ok(None);
        };
        if at <= situation.now && record.state.lease().is_none() {
            let sent = self.send_in_background(&record, Why::Ahead).await;
            if let Err(refusal) = sent {
                return Ok(Some(self.situation(&record.state).postpone_ahead(refusal.retry_after())));
            }
        }
        Ok(Some(at.max(self.ledger.now() + RECHECK)))
    }
}
