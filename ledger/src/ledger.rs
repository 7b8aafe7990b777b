use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};
use uuid::Uuid;

use crate::{
    Aggregate, Connection, Database, Draft, Keyring, MasterKey, Name, NodeId, Position, Record, Sql,
    StoreError, Tenant, Timestamp,
    cache::{Cache, Entry},
    clock::Clock,
    follower::{Follower, Waiter},
    store::Append,
    writer::{Job, Writer},
};

const QUEUE_LENGTH: usize = 8192;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// One node's handle on the ledger. Clones share everything.
#[derive(Clone)]
pub struct Ledger(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    keyring: Keyring,
    node: NodeId,
    writer: mpsc::Sender<Job>,
    /// The writer and the follower, which end with the last clone.
    _tasks: JoinSet<()>,
}

/// What the handle shares with the writer and the follower.
pub(crate) struct Shared {
    pub database: Database,
    pub clock: Clock,
    pub cache: Mutex<Cache>,
    pub rewound: AtomicBool,
    head: watch::Sender<Position>,
    follower: mpsc::Sender<Waiter>,
}

impl Shared {
    pub fn update_cache<T>(&self, update: impl FnOnce(&mut Cache) -> T) -> T {
        let mut cache = self.cache.lock();
        let result = update(&mut cache);
        let position = cache.known().position;
        self.head.send_if_modified(|head| std::mem::replace(head, position) != position);
        result
    }

    pub fn prompt_follower(&self) {
        // If the queue is full, it is about to look anyway.
        let _ = self.follower.try_send(None);
    }

    pub fn check_not_rewound(&self) -> Result<(), StoreError> {
        if self.rewound.load(Ordering::Relaxed) { Err(StoreError::Rewound) } else { Ok(()) }
    }
}

impl Ledger {
    pub async fn open(database: Database, master: &MasterKey) -> Result<Self, StoreError> {
        let keyring = Keyring::open(&database, master).await?;
        let (follower, waiters) = mpsc::channel(QUEUE_LENGTH);
        let (writer, jobs) = mpsc::channel(QUEUE_LENGTH);
        let shared = Arc::new(Shared {
            clock: if database.is_shared() { Clock::remote() } else { Clock::Local },
            database,
            cache: Mutex::new(Cache::new()),
            rewound: AtomicBool::new(false),
            head: watch::Sender::default(),
            follower,
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(Follower::at_head(shared.clone()).await?.run(waiters));
        tasks.spawn(Writer::new(shared.clone()).run(jobs));
        Ok(Self(Arc::new(Handle { shared, keyring, node: NodeId::generate(), writer, _tasks: tasks })))
    }

    pub fn database(&self) -> &Database {
        &self.0.shared.database
    }

    pub fn keyring(&self) -> &Keyring {
        &self.0.keyring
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

    /// Once this returns, reads see every commit that was acknowledged before it was called, on any node.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        if !self.database().is_shared() {
            return self.0.shared.check_not_rewound();
        }
        let (waiter, done) = oneshot::channel();
        self.0.shared.follower.send(Some(waiter)).await.map_err(stopped)?;
        done.await.map_err(stopped)?
    }

    pub async fn get<A: Aggregate>(&self, id: A::Id) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let id: Uuid = id.into();
        if let Some(record) = self.0.shared.cache.lock().get(id) {
            return Ok(Some(record));
        }
        self.load_one(select::<A>().push("AND id = ?").bind(id)).await
    }

    pub async fn find(
        &self,
        tenant: &Tenant,
        name: &Name,
    ) -> Result<Option<Arc<Record<Connection>>>, StoreError> {
        if let Some(record) = self.0.shared.cache.lock().find(tenant, name) {
            return Ok(Some(record));
        }
        let sql = select::<Connection>()
            .push("AND tenant = ? AND name = ?")
            .bind(tenant.as_str())
            .bind(name.as_str());
        self.load_one(sql).await
    }

    /// The newest record of a stream that is known to exist.
    pub async fn reread<A: Aggregate>(&self, id: A::Id) -> Result<Arc<Record<A>>, StoreError> {
        self.get(id).await?.ok_or_else(|| StoreError::Damaged(format!("the row of {id} is missing")))
    }

    /// For a stream whose id is derived and not issued. That it has no events yet is cached like any record.
    pub(crate) async fn get_or_new<A: Aggregate>(
        &self,
        id: A::Id,
        tenant: &Tenant,
    ) -> Result<Arc<Record<A>>, StoreError> {
        let as_of = self.0.shared.cache.lock().known().position;
        if let Some(record) = self.get(id).await? {
            return Ok(record);
        }
        let record = Arc::new(Record::new(id, tenant.clone(), None));
        self.0.shared.cache.lock().fill(Entry::new(record.clone(), 0), as_of);
        Ok(record)
    }

    /// Reads the records that `narrow` picks by adding to a `WHERE` on `streams`. They bypass the cache, so that
    /// a long listing does not push out the connections in use.
    pub async fn scan<A: Aggregate>(
        &self,
        narrow: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<A>>, StoreError> {
        let rows = self.database().fetch(narrow(select::<A>())).await?;
        rows.iter().map(|row| Ok(Record::from_row(row, self.keyring())?.0)).collect()
    }

    async fn load_one<A: Aggregate>(&self, sql: Sql) -> Result<Option<Arc<Record<A>>>, StoreError> {
        // The read sees at least this much.
        let as_of = self.0.shared.cache.lock().known().position;
        let Some(row) = self.database().fetch_optional(sql).await? else { return Ok(None) };
        let (record, stored_bytes) = Record::from_row(&row, self.keyring())?;
        let record = Arc::new(record);
        self.0.shared.cache.lock().fill(Entry::new(record.clone(), stored_bytes), as_of);
        Ok(Some(record))
    }

    /// Waits until the stream has moved past `seen`, by a commit on any node.
    pub async fn next_version<A: Aggregate>(&self, seen: &Record<A>) -> Result<Arc<Record<A>>, StoreError> {
        loop {
            let mut watch = self.0.shared.cache.lock().watch(seen.id.into());
            let record = self.reread::<A>(seen.id).await?;
            if record.version > seen.version {
                return Ok(record);
            }
            let _closed = watch.changed().await;
        }
    }

    /// Commits durably and returns the new record; or `None` if another commit came first, after which the
    /// caller rereads and decides again. An error means that nothing was written: while that is not known,
    /// this keeps trying.
    pub async fn commit<A: Aggregate>(&self, draft: Draft<A>) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let (record, append) = draft.finish(self.keyring());
        let (record, append) = (Arc::new(record), Arc::new(append));
        let result = Entry::new(record.clone(), append.stream.snapshot.len() + append.stream.sealed.len());
        let is_accepted = match self.submit(&append, &result).await {
            Err(StoreError::Interrupted(cause)) => {
                tracing::warn!(stream = %record.id, cause, "a commit's answer was lost; repeating it");
                self.settle(&append, &result).await?
            }
            answer => answer?,
        };
        Ok(is_accepted.then_some(record))
    }

    async fn submit(&self, append: &Arc<Append>, result: &Entry) -> Result<bool, StoreError> {
        let (reply, answer) = oneshot::channel();
        self.0
            .writer
            .send(Job { append: append.clone(), result: result.clone(), reply })
            .await
            .map_err(stopped)?;
        answer.await.map_err(stopped)?
    }

    /// Not finding the events would prove nothing, since the first try may still be on its way. Repeating it
    /// does: only one of the two can pass the version check.
    async fn settle(&self, append: &Arc<Append>, result: &Entry) -> Result<bool, StoreError> {
        let Some(event) = append.events.first() else { return Ok(true) };
        let stored = Sql::new("SELECT 1 FROM events WHERE stream = ? AND version = ? AND id = ?")
            .bind(event.stream)
            .bind(event.version)
            .bind(event.id);
        loop {
            let outcome = match self.submit(append, result).await {
                Ok(false) => self.database().fetch_optional(stored.clone()).await.map(|row| row.is_some()),
                outcome => outcome,
            };
            match outcome {
                Err(StoreError::Interrupted(_) | StoreError::Unreachable(_)) => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                outcome => return outcome,
            }
        }
    }
}

fn select<A: Aggregate>() -> Sql {
    Sql::new("SELECT").push(Record::<A>::COLUMNS).push("FROM streams WHERE kind = ?").bind(A::KIND)
}

fn stopped<E>(_: E) -> StoreError {
    StoreError::Unreachable("the server is stopping".to_owned())
}
