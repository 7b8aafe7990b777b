//! One node's running ledger: the cache, and the writer and follower that keep it current.

pub(crate) mod cache;
pub(crate) mod clock;
pub(crate) mod commit;
mod follower;
pub(crate) mod record;
mod schedule;
mod writer;

use std::{
    sync::{Arc, Weak, atomic::AtomicBool},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};
use uuid::Uuid;

use crate::{
    Aggregate, Connection, ConnectionId, Cursor, Database, Keyring, MasterKey, Name, NodeId, Position,
    Record, Sql, StoreError, Tenant, Timestamp,
    crypto::sealed_row::SealedRow,
    engine::cache::{Cache, Entry},
    engine::clock::Clock,
    engine::follower::{Follower, Waiter},
    engine::writer::{Job, Writer},
    recovery::witness::{Sentinel, Witness},
};

const QUEUE_LENGTH: usize = 8192;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// One node's handle on the ledger. Clones share everything.
#[derive(Clone)]
pub struct Ledger(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    node: NodeId,
    writer: mpsc::Sender<Job>,
    bulk_writer: mpsc::Sender<Job>,
    /// The writer, the follower and the upkeep, which end with the last clone.
    _tasks: JoinSet<()>,
}

/// What the handle shares with the writer and the follower.
pub(crate) struct Shared {
    pub database: Database,
    pub clock: Clock,
    pub cache: Mutex<Cache>,
    pub keyring: Keyring,
    pub sentinel: Sentinel,
    pub head: watch::Sender<Position>,
    pub writes_fail: AtomicBool,
    follower: mpsc::Sender<Waiter>,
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
        self.sentinel.note(Witness { cursor: seen, at: self.clock.now() }, &self.keyring);
        result
    }

    pub fn prompt_follower(&self) {
        // If the queue is full, it is about to look anyway.
        let _ = self.follower.try_send(None);
    }
}

impl Ledger {
    pub async fn open(database: Database, master: &MasterKey) -> Result<Self, StoreError> {
        let keyring = Keyring::open(&database, master).await?;
        let (follower, waiters) = mpsc::channel(QUEUE_LENGTH);
        let (writer, jobs) = mpsc::channel(QUEUE_LENGTH);
        let (bulk_writer, bulk_jobs) = mpsc::channel(QUEUE_LENGTH);
        let shared = Arc::new(Shared {
            clock: if database.is_postgres() { Clock::remote() } else { Clock::Local },
            database,
            cache: Mutex::new(Cache::new()),
            keyring,
            sentinel: Sentinel::default(),
            head: watch::Sender::default(),
            writes_fail: AtomicBool::new(false),
            follower,
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(Follower::at_head(shared.clone()).await?.run(waiters));
        tasks.spawn(Writer::new(shared.clone()).run(jobs, bulk_jobs));
        if !shared.database.is_shared() {
            tasks.spawn(empty_log_when_quiet(shared.database.clone(), shared.head.subscribe()));
        }
        let ledger = Self(Arc::new_cyclic(|handle| {
            tasks.spawn(upkeep(handle.clone(), shared.clone()));
            Handle { shared, node: NodeId::generate(), writer, bulk_writer, _tasks: tasks }
        }));
        ledger.require_newest_sealing_key().await?;
        Ok(ledger)
    }

    /// Without it every row would pass for damaged, and could be erased or overwritten as such.
    async fn require_newest_sealing_key(&self) -> Result<(), StoreError> {
        let Some(recorded) = self.continuity().await?.state.sealing_key else { return Ok(()) };
        self.keyring().reload(self.store()).await?;
        match recorded > self.keyring().sealing_key() {
            true => Err(StoreError::Setup(format!(
                "sealing key {recorded} is missing from the `keyring` table; put that row back from a backup"
            ))),
            false => Ok(()),
        }
    }

    /// For a module that owns tables of its own. Whatever is in the ledger's tables has a typed query.
    pub fn database(&self) -> &Database {
        self.store()
    }

    pub(crate) fn store(&self) -> &Database {
        &self.0.shared.database
    }

    pub fn keyring(&self) -> &Keyring {
        &self.0.shared.keyring
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    pub fn node(&self) -> NodeId {
        self.0.node
    }

    /// The time by the database's clock.
    pub fn now(&self) -> Timestamp {
        self.0.shared.clock.now()
    }

    /// The newest position that this node knows of.
    pub fn head(&self) -> watch::Receiver<Position> {
        self.0.shared.head.subscribe()
    }

    /// The head as the database has it now. What a node knows of can be gone since, after a failover, and whoever
    /// read up to there would pass over the events that are yet to take those positions.
    pub async fn confirmed_head(&self) -> Result<Cursor, StoreError> {
        self.catch_up().await?;
        Ok(self.0.shared.cache.lock().known())
    }

    /// Once this returns, reads see every commit that was acknowledged before it was called, on any node.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        if !self.store().is_shared() {
            return Ok(());
        }
        self.catch_up_with_commands().await
    }

    /// The same, and also the commits of a command run beside a SQLite server, which otherwise show at the next poll.
    pub async fn catch_up_with_commands(&self) -> Result<(), StoreError> {
        let (waiter, done) = oneshot::channel();
        self.0.shared.follower.send(Some(waiter)).await.map_err(stopped)?;
        done.await.map_err(stopped)?
    }

    /// A row that does not open is an error here. See [`Self::inspect`] for work that can go on without it.
    pub async fn get<A: Aggregate>(&self, id: A::Id) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let id: Uuid = id.into();
        if let Some(record) = self.0.shared.cache.lock().get::<A>(id) {
            return Ok(Some(record));
        }
        Box::pin(self.load_one(any_kind().push("AND id = ?").bind(id))).await
    }

    pub async fn find(
        &self,
        tenant: &Tenant,
        name: &Name,
    ) -> Result<Option<Arc<Record<Connection>>>, StoreError> {
        if let Some(record) = self.0.shared.cache.lock().find::<Connection>(tenant, name) {
            return Ok(Some(record));
        }
        let sql = any_kind().push("AND tenant = ? AND name = ?").bind(tenant.as_str()).bind(name.as_str());
        Box::pin(self.load_one(sql)).await
    }

    /// The newest record of a stream that is known to exist.
    pub async fn reread<A: Aggregate>(&self, id: A::Id) -> Result<Arc<Record<A>>, StoreError> {
        self.get(id).await?.ok_or_else(|| missing(id))
    }

    /// For a stream whose id is derived and not issued. That it has no events yet is cached like any record.
    pub(crate) async fn get_or_new<A: Aggregate>(
        &self,
        id: A::Id,
        tenant: &Tenant,
    ) -> Result<Arc<Record<A>>, StoreError> {
        if let Some(record) = self.0.shared.cache.lock().get(id.into()) {
            return Ok(record);
        }
        Box::pin(self.load_or_new(id, tenant)).await
    }

    /// Such a stream holds no token, so a damaged row is made anew from the events.
    async fn load_or_new<A: Aggregate>(
        &self,
        id: A::Id,
        tenant: &Tenant,
    ) -> Result<Arc<Record<A>>, StoreError> {
        let as_of = self.0.shared.cache.lock().known().position;
        let record = Arc::new(match self.inspect::<A>(id).await? {
            Some(record) => self.mend(Arc::unwrap_or_clone(record)).await?,
            None => Record::new(id, tenant.clone(), None),
        });
        let note_bytes = record.secrets.details.notes.values().map(String::len).sum();
        // Mending appends no event, so nothing would ever put a stand-in out of the cache.
        if !record.is_damaged() {
            self.0.shared.cache.lock().fill(Entry::new(record.clone(), note_bytes), as_of);
        }
        Ok(record)
    }

    /// Reads the records that `narrow` picks by adding to a `WHERE` on `streams`. They bypass the cache, so that
    /// a long listing does not push out the connections in use. A row that does not open gives a stand-in: see
    /// [`Record::is_damaged`].
    pub async fn scan<A: Aggregate>(
        &self,
        narrow: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<A>>, StoreError> {
        self.open_all(narrow(any_kind().push("AND kind = ?").bind(A::KIND))).await
    }

    pub(crate) async fn open_all<A: Aggregate>(&self, sql: Sql) -> Result<Vec<Record<A>>, StoreError> {
        let rows = self.store().fetch(sql).await?;
        let mut records = Vec::with_capacity(rows.len());
        for row in rows {
            match SealedRow::new(&row) {
                Ok(row) => records.extend(self.open_or_stand_in(&row).await?),
                Err(error) => tracing::error!(%error, "a stored row has no valid id"),
            }
        }
        Ok(records)
    }

    /// One page of all tenants' connections, in order of id.
    pub async fn connections_after(
        &self,
        after: Option<ConnectionId>,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        // Not picked by `kind`, which may be what is damaged.
        let mut after: Option<Uuid> = after.map(Into::into);
        loop {
            let page = any_kind().and("id > ?", after).push("ORDER BY id LIMIT 500");
            let rows = self.store().fetch(page).await?;
            let mut records = Vec::with_capacity(rows.len());
            let before = after;
            for row in rows.iter().filter_map(|row| SealedRow::new(row).ok()) {
                after = Some(row.id);
                records.extend(self.open_or_stand_in(&row).await?);
            }
            if !records.is_empty() || after == before {
                return Ok(records);
            }
        }
    }

    pub async fn count_connections(&self) -> Result<u64, StoreError> {
        let row = self
            .store()
            .fetch_optional(Sql::new("SELECT count(*) FROM streams WHERE kind = 'connection'"))
            .await?;
        row.map_or(Ok(0), |row| Ok(row.get::<i64>(0)? as u64))
    }

    /// Gives `None` for a sound row of another kind.
    pub(crate) async fn open_row<A: Aggregate>(
        &self,
        row: &SealedRow<'_>,
    ) -> Result<Option<Record<A>>, StoreError> {
        let open = || match row.kind != A::KIND && row.unseal(self.keyring()).is_some() {
            true => Ok(None),
            false => Record::from_row(row, self.keyring()).map(Some),
        };
        if let Ok(opened) = open() {
            return Ok(opened);
        }
        // Another process may have added the key that seals it.
        self.keyring().reload(self.store()).await?;
        open()
    }

    /// Callers box this, so that the many futures which only hit the cache do not carry the room for a query.
    async fn load_one<A: Aggregate>(&self, sql: Sql) -> Result<Option<Arc<Record<A>>>, StoreError> {
        // The read sees at least this much.
        let as_of = self.0.shared.cache.lock().known().position;
        let Some(row) = self.store().fetch_optional(sql).await? else { return Ok(None) };
        let row = SealedRow::new(&row)?;
        let Some(record) = self.open_row(&row).await?.map(Arc::new) else { return Ok(None) };
        let stored_bytes = row.snapshot.len() + row.sealed.len();
        self.0.shared.cache.lock().fill(Entry::new(record.clone(), stored_bytes), as_of);
        Ok(Some(record))
    }

    /// Waits until the stream has moved past `seen`, by a commit on any node.
    pub async fn next_version<A: Aggregate>(&self, seen: &Record<A>) -> Result<Arc<Record<A>>, StoreError> {
        loop {
            let mut watch = self.0.shared.cache.lock().watch(seen.id.into());
            let record = self.reread::<A>(seen.id).await?;
            if record.mac != seen.mac {
                return Ok(record);
            }
            let _closed = watch.changed().await;
        }
    }
}

/// Takes up keys that a rotation has added, and records a rewind that the follower has noticed.
async fn upkeep(handle: Weak<Handle>, shared: Arc<Shared>) {
    let mut is_failing = false;
    loop {
        let _ = tokio::time::timeout(UPKEEP_INTERVAL, shared.sentinel.alarm()).await;
        let Some(ledger) = handle.upgrade().map(Ledger) else { return };
        let results = [shared.keyring.reload(&shared.database).await, ledger.record_lost().await];
        let problem = results.into_iter().find_map(Result::err);
        if let Some(error) = problem.as_ref().filter(|_| !is_failing) {
            tracing::error!(%error, "cannot keep up with the ledger");
        }
        is_failing = problem.is_some();
    }
}

async fn empty_log_when_quiet(database: Database, mut head: watch::Receiver<Position>) {
    loop {
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        let is_quiet = !head.borrow_and_update().has_changed();
        if is_quiet && let Err(error) = database.empty_log().await {
            tracing::debug!(%error, "cannot empty the write-ahead log yet");
        }
    }
}

pub(crate) fn any_kind() -> Sql {
    Sql::new("SELECT").push(SealedRow::COLUMNS).push("FROM streams WHERE true")
}

fn stopped<E>(_: E) -> StoreError {
    StoreError::Unreachable("the server is stopping".to_owned())
}

fn missing(stream: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("the row of {stream} is missing"))
}
