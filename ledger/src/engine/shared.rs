//! What a node's handle, its writer and its follower share.

use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use super::cache::Cache;
use crate::{Database, Keyring, Position, StoreError, Witness, engine::witness::NodeWitness, store::Clock};

/// Someone who waits for a query of the follower's that has yet to start; or a plain hint to look now.
pub(super) type Waiter = Option<oneshot::Sender<Result<(), StoreError>>>;

pub(crate) struct Shared {
    pub database: Database,
    pub clock: Clock,
    pub cache: Mutex<Cache>,
    pub keyring: Keyring,
    pub witness: NodeWitness,
    pub head: watch::Sender<Position>,
    pub writes_fail: AtomicBool,
    pub(super) follower: mpsc::Sender<Waiter>,
}

impl Shared {
    pub fn update_cache<T>(&self, update: impl FnOnce(&mut Cache) -> T) -> T {
        let (result, seen) = {
            let mut cache = self.cache.lock();
            let result = update(&mut cache);
            let position = cache.known().position;
            self.head.send_if_modified(|head| std::mem::replace(head, position) != position);
            (result, cache.seen())
        };
        self.witness.note(Witness { cursor: seen, at: self.clock.now() }, &self.keyring);
        result
    }

    pub fn prompt_follower(&self) {
        // If the queue is full, it is about to look anyway.
        let _ = self.follower.try_send(None);
    }
}
