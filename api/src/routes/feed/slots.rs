//! Who holds a node's event streams, and whose turn it is to read what a stream has missed.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use ledger::{Actor, Tenant};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::quota::OpenStreams;
use crate::access::Caller;

/// Reads by streams that are behind. The rest of the database's pool stays free for tokens.
const READS_AT_ONCE: usize = 2;

pub(super) struct Slots {
    capacity: usize,
    holders: Mutex<Holders>,
    reads: Semaphore,
}

#[derive(Default)]
struct Holders {
    streams: usize,
    /// The server's admin key counts under `None`, so that it takes nothing from the tenants that it reads.
    tenants: HashMap<Option<Tenant>, Holder>,
    keys: HashMap<Actor, Holder>,
}

#[derive(Clone, Default)]
struct Holder {
    streams: usize,
    turn: Arc<tokio::sync::Mutex<()>>,
    ended: CancellationToken,
}

/// One stream's slot, which is free again when this is dropped.
pub(super) struct Slot {
    slots: Arc<Slots>,
    actor: Actor,
    tenant: Option<Tenant>,
    turns: [Arc<tokio::sync::Mutex<()>>; 2],
    /// Cancelled when its key no longer works.
    pub ended: CancellationToken,
}

impl Slots {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, holders: Mutex::default(), reads: Semaphore::new(READS_AT_ONCE) }
    }

    pub fn take(self: &Arc<Self>, caller: &Caller) -> Option<Slot> {
        let (actor, tenant) = (caller.actor(), (!caller.spans_tenants()).then(|| caller.tenant().clone()));
        let mut holders = self.holders.lock();
        let open = OpenStreams {
            by_all: holders.streams,
            by_tenant: holders.tenants.get(&tenant).map_or(0, |holder| holder.streams),
            by_key: holders.keys.get(&actor).map_or(0, |holder| holder.streams),
        };
        let is_admitted = match tenant {
            Some(_) => open.admits_key(self.capacity),
            None => open.admits_admin(self.capacity),
        };
        if !is_admitted {
            return None;
        }
        holders.streams += 1;
        metrics::gauge!("token_ledger_feed_streams").set(holders.streams as f64);
        let (of_key, of_tenant) = (add(&mut holders.keys, actor), add(&mut holders.tenants, tenant.clone()));
        let (turns, ended) = ([of_key.turn, of_tenant.turn], of_key.ended.child_token());
        Some(Slot { slots: self.clone(), actor, tenant, turns, ended })
    }

    /// The keys that hold streams, each with the means to end them.
    pub fn keys(&self) -> Vec<(Actor, CancellationToken)> {
        self.holders.lock().keys.iter().map(|(actor, holder)| (*actor, holder.ended.clone())).collect()
    }
}

impl Slot {
    /// Streams queue by key and then by tenant, so that a thousand of one key delay another's by one read.
    pub async fn in_turn<T>(&self, read: impl Future<Output = T>) -> T {
        let [of_key, of_tenant] = &self.turns;
        let _turn = (of_key.lock().await, of_tenant.lock().await, self.slots.reads.acquire().await);
        read.await
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut holders = self.slots.holders.lock();
        holders.streams -= 1;
        metrics::gauge!("token_ledger_feed_streams").set(holders.streams as f64);
        remove(&mut holders.keys, &self.actor);
        remove(&mut holders.tenants, &self.tenant);
    }
}

fn add<K: Hash + Eq>(holders: &mut HashMap<K, Holder>, key: K) -> Holder {
    let holder = holders.entry(key).or_default();
    holder.streams += 1;
    holder.clone()
}

fn remove<K: Hash + Eq>(holders: &mut HashMap<K, Holder>, key: &K) {
    match holders.get_mut(key) {
        Some(holder) if holder.streams > 1 => holder.streams -= 1,
        _ => drop(holders.remove(key)),
    }
}
