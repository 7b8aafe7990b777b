//! Records in memory, and how far into the ledger they are known to be current.

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use quick_cache::{Weighter, unsync};
use tokio::sync::{Notify, futures::OwnedNotified};
use uuid::Uuid;

use crate::{Aggregate, Cursor, Details, Name, Position, Record, Tenant, Version};

const RECORD_BYTES: u64 = 192 << 20;
/// What a parameter takes in a map, beyond its text.
const PARAM_BYTES: usize = 112;
const NAMES: usize = 200_000;
/// How many of the newest events are remembered, to judge reads that they overtook.
pub(crate) const RECENT_EVENTS: usize = 8192;

/// A record of any kind.
#[derive(Clone)]
pub(crate) struct Entry {
    stream: Uuid,
    version: Version,
    name: Option<(Tenant, Name)>,
    bytes: usize,
    record: Arc<dyn Any + Send + Sync>,
}

impl Entry {
    pub fn new<A: Aggregate>(record: Arc<Record<A>>, stored_bytes: usize) -> Self {
        let name = record.name.clone().map(|name| (record.tenant.clone(), name));
        let Details { params, refresh_params, .. } = &record.secrets.details;
        let bytes = stored_bytes + (params.len() + refresh_params.len()) * PARAM_BYTES;
        Self { stream: record.id.into(), version: record.version, name, bytes, record }
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Uuid, Entry> for BySize {
    fn weight(&self, _: &Uuid, entry: &Entry) -> u64 {
        const OVERHEAD_BYTES: u64 = 800;
        entry.bytes as u64 + OVERHEAD_BYTES
    }
}

/// One event, as far as the cache cares.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub at: Cursor,
    pub stream: Uuid,
    pub version: Version,
}

pub(crate) struct Cache {
    records: unsync::Cache<Uuid, Entry, BySize>,
    /// Only a hint: the record has the last word on its name.
    names: unsync::Cache<(Tenant, Name), Uuid>,
    /// Every event up to here has been applied.
    known: Cursor,
    /// The newest event of all that this node has seen. Its own commits can be ahead of `known`.
    seen: Cursor,
    /// The streams of the events that end at `known`.
    recent: VecDeque<Uuid>,
    watchers: BTreeMap<Uuid, Watchers>,
}

/// Wakes those who wait on a stream when it is dropped.
#[derive(Default)]
struct Watchers(Arc<Notify>);

impl Drop for Watchers {
    fn drop(&mut self) {
        self.0.notify_waiters();
    }
}

impl Cache {
    pub fn new() -> Self {
        Self {
            records: unsync::Cache::with_weighter(RECORD_BYTES, BySize),
            names: unsync::Cache::new(NAMES),
            known: Cursor::default(),
            seen: Cursor::default(),
            recent: VecDeque::new(),
            watchers: BTreeMap::new(),
        }
    }

    pub fn known(&self) -> Cursor {
        self.known
    }

    pub fn seen(&self) -> Cursor {
        self.seen
    }

    pub fn get<A: Aggregate>(&self, stream: Uuid) -> Option<Arc<Record<A>>> {
        self.records.get(&stream)?.record.clone().downcast().ok()
    }

    pub fn version(&self, stream: Uuid) -> Option<Version> {
        self.records.peek(&stream).map(|entry| entry.version)
    }

    pub fn find<A: Aggregate>(&self, tenant: &Tenant, name: &Name) -> Option<Arc<Record<A>>> {
        let record = self.get::<A>(*self.names.get(&(tenant.clone(), name.clone()))?)?;
        (record.name.as_ref() == Some(name)).then_some(record)
    }

    /// Keeps a record that was current at `as_of`, unless an event since then may have outdated it.
    pub fn fill(&mut self, mut entry: Entry, as_of: Position) {
        let missed = usize::try_from(self.known.position.0 - as_of.0).unwrap_or(0);
        let is_overtaken = missed > self.recent.len()
            || self.recent.iter().rev().take(missed).any(|stream| *stream == entry.stream)
            || self.records.peek(&entry.stream).is_some_and(|held| held.version >= entry.version);
        if !is_overtaken {
            if let Some(name) = entry.name.take() {
                self.names.insert(name, entry.stream);
            }
            self.records.insert(entry.stream, entry);
        }
    }

    /// Takes note of an event. One that does not come next is left for the follower to bring in order.
    pub fn apply(&mut self, change: Change) {
        self.outdate(change.stream, change.version);
        if change.at.position > self.seen.position {
            self.seen = change.at;
        }
        if change.at.position == self.known.position.next() {
            self.known = change.at;
            if self.recent.len() == RECENT_EVENTS {
                self.recent.pop_front();
            }
            self.recent.push_back(change.stream);
        }
    }

    /// The stream has reached at least this version.
    pub fn outdate(&mut self, stream: Uuid, version: Version) {
        self.records.remove_if(&stream, |entry| entry.version < version);
        self.watchers.remove(&stream);
    }

    /// Forgets everything, which is quicker than applying a long run of events.
    pub fn restart_at(&mut self, head: Cursor) {
        *self = Self { known: head, seen: head, ..Self::new() };
    }

    /// Completes once the stream may have changed since this call.
    pub fn watch(&mut self, stream: Uuid) -> OwnedNotified {
        self.watchers.entry(stream).or_default().0.clone().notified_owned()
    }

    /// Drops the watches that nobody waits on any more, and says whether any is left.
    pub fn is_watched(&mut self) -> bool {
        self.watchers.retain(|_, watchers| Arc::strong_count(&watchers.0) > 1);
        !self.watchers.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Connection, ConnectionId};

    fn entry(id: ConnectionId, version: i64) -> Entry {
        let mut record = Record::<Connection>::new(id, Tenant::default(), None);
        record.version = Version(version);
        Entry::new(Arc::new(record), 0)
    }

    fn change(id: ConnectionId, version: i64, position: i64) -> Change {
        let at = Cursor { position: Position(position), event_id: Uuid::nil() };
        Change { at, stream: id.into(), version: Version(version) }
    }

    #[test]
    fn a_slow_read_cannot_undo_the_change_that_overtook_it() {
        let (mut cache, changed, other) = (Cache::new(), ConnectionId::generate(), ConnectionId::generate());
        cache.apply(change(other, 1, 1));
        cache.apply(change(changed, 1, 2));
        cache.apply(change(changed, 2, 3));

        cache.fill(entry(changed, 1), Position(2));
        cache.fill(entry(other, 1), Position(2));

        assert!(cache.get::<Connection>(changed.into()).is_none());
        assert!(cache.get::<Connection>(other.into()).is_some());
    }

    #[test]
    fn a_record_of_many_short_params_weighs_what_it_takes_in_memory() {
        let mut record = Record::<Connection>::new(ConnectionId::generate(), Tenant::default(), None);
        record.secrets.details.params = (0..1000).map(|key| (key.to_string(), String::new())).collect();
        assert!(Entry::new(Arc::new(record), 0).bytes > 2000 * size_of::<String>());
    }

    #[test]
    fn a_read_from_before_a_restart_is_not_kept() {
        let (mut cache, id) = (Cache::new(), ConnectionId::generate());
        cache.restart_at(change(id, 9, 50_000).at);
        cache.fill(entry(id, 1), Position(49_999));
        assert!(cache.get::<Connection>(id.into()).is_none());
    }
}
