use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ledger::ConnectionId;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

/// Lets one task on this node at a time try to start work on a connection. Safety rests on the ledger's version
/// check alone; this only spares it a hundred commits of which all but one would lose.
#[derive(Default)]
pub(crate) struct ConnectionLocks(Mutex<HashMap<ConnectionId, Weak<Queue<()>>>>);

pub(crate) type ConnectionLock = OwnedMutexGuard<()>;

impl ConnectionLocks {
    pub async fn lock(&self, id: ConnectionId) -> ConnectionLock {
        self.queue(id).lock_owned().await
    }

    pub fn try_lock(&self, id: ConnectionId) -> Option<ConnectionLock> {
        self.queue(id).try_lock_owned().ok()
    }

    fn queue(&self, id: ConnectionId) -> Arc<Queue<()>> {
        let mut queues = self.0.lock();
        // Clearing out only when the table would grow keeps it in proportion to the work at hand.
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let slot = queues.entry(id).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let queue = Arc::default();
            *slot = Arc::downgrade(&queue);
            queue
        })
    }
}
