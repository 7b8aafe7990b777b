//! One node's running ledger: the cache, and the writer and follower that keep it current.

pub(crate) mod cache;
pub(crate) mod commit;
mod follower;
mod load;
pub(crate) mod record;
mod schedule;
mod shared;
pub(crate) mod witness;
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

use self::{
    cache::Cache,
    follower::Follower,
    shared::Shared,
    writer::{Job, Writer},
};
use crate::{
    Cursor, Database, Keyring, MasterKey, NodeId, Position, StoreError, Timestamp,
    engine::witness::NodeWitness,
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

impl Ledger {
    pub async fn open(database: Database, master: &MasterKey) -> Result<Self, StoreError> {
        let keyring = Keyring::open(&database, master).await?;
        let (follower, waiters) = mpsc::channel(QUEUE_LENGTH);
        let (writer, jobs) = mpsc::channel(QUEUE_LENGTH);
        let (bulk_writer, bulk_jobs) = mpsc::channel(QUEUE_LENGTH);
        let shared = Arc::new(Shared {
            clock: database.clock(),
            database,
            cache: Mutex::new(Cache::new()),
            keyring,
            witness: NodeWitness::default(),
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

    pub fn is_on_postgres(&self) -> bool {
        self.store().is_postgres()
    }

    pub async fn close(&self) {
        self.store().close().await;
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

    /// Also catches up with a command run beside a SQLite server, whose commits otherwise show at the next poll.
    pub async fn catch_up_with_commands(&self) -> Result<(), StoreError> {
        let (waiter, done) = oneshot::channel();
        self.0.shared.follower.send(Some(waiter)).await.map_err(stopped)?;
        done.await.map_err(stopped)?
    }
}

/// Takes up keys that a rotation has added, and records a rewind that the follower has noticed.
async fn upkeep(handle: Weak<Handle>, shared: Arc<Shared>) {
    let mut is_failing = false;
    loop {
        let _ = tokio::time::timeout(UPKEEP_INTERVAL, shared.witness.alarm()).await;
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

fn stopped<E>(_: E) -> StoreError {
    StoreError::Unreachable("the server is stopping".to_owned())
}
