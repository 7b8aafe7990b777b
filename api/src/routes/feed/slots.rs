//! Who holds a node's event streams, and whose turn it is to read what a stream has missed.

use std::{collections::HashMap, sync::Arc};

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

/// A holder is shared by its map and its slots alone, so its reference count tells how many streams it has.
#[derive(Default)]
struct Holders {
    streams: usize,
    /// The server's admin key counts under `None`, so that it takes nothing from the tenants that it reads.
    tenants: HashMap<Option<Tenant>, Arc<Holder>>,
    keys: HashMap<Actor, Arc<Holder>>,
}

#[derive(Default)]
struct Holder {
    reading: tokio::sync::Mutex<()>,
    ended: CancellationToken,
}

/// One stream's slot, which is free again when this is dropped.
pub(super) struct Slot {
    slots: Arc<Slots>,
    key: Arc<Holder>,
    tenant: Arc<Holder>,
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
            by_tenant: holders.tenants.get(&tenant).map_or(0, streams_of),
            by_key: holders.keys.get(&actor).map_or(0, streams_of),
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
        let key = holders.keys.entry(actor).or_default().clone();
        let tenant = holders.tenants.entry(tenant).or_default().clone();
        Some(Slot { slots: self.clone(), ended: key.ended.child_token(), key, tenant })
    }

    /// The keys that hold streams, each with the means to end them. Holders that have none left are forgotten.
    pub fn keys(&self) -> Vec<(Actor, CancellationToken)> {
        let mut holders = self.holders.lock();
        holders.tenants.retain(|_, holder| streams_of(holder) > 0);
        holders.keys.retain(|_, holder| streams_of(holder) > 0);
        holders.keys.iter().map(|(actor, holder)| (*actor, holder.ended.clone())).collect()
    }
}

impl Slot {
    /// Streams queue by key and then by tenant, so that a thousand of one key delay another's by one read.
    pub async fn in_turn<T>(&self, read: impl Future<Output = T>) -> T {
        let _turn = (
            self.key.reading.lock().await,
            self.tenant.reading.lock().await,
            self.slots.reads.acquire().await,
        );
        read.await
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut holders = self.slots.holders.lock();
        holders.streams -= 1;
        metrics::gauge!("token_ledger_feed_streams").set(holders.streams as f64);
    }
}

fn streams_of(holder: &Arc<Holder>) -> usize {
    Arc::strong_count(holder) - 1
}
