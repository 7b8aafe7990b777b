//! Carries out decisions: read the connection, decide, commit, and only then speak to the provider.

mod account;
mod ahead;
mod attempt;
mod connect;
mod consent;
mod deliveries;
mod import;
mod lifecycle;
mod needs;
mod oauth_client;
mod providers;
mod reschedule;
mod revocation;
mod save;
mod serve;
mod stop;
mod sweep;

use std::{collections::HashMap, io, path::Path, sync::Arc};

use ledger::{
    Commit, Connection, Draft, Event, Ledger, ProviderName, Record, StoreError, Timestamp, Updated,
};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{ahead::InUse, deliveries::Deliveries};
pub use self::{
    connect::Connected,
    import::{Arrival, ImportMode, Imported},
};
use crate::{
    Contract,
    admission::{ConnectionLocks, Upstream, Waiters},
    decide::{self, Situation},
    intake::Target,
    provider::Provider,
    spool::{DataDir, Disk, Filled, Spool},
};

/// A connection as the ledger last had it.
pub type Stored = Arc<Record<Connection>>;

pub struct Refresher {
    ledger: Ledger,
    upstreams: RwLock<HashMap<ProviderName, Arc<Upstream>>>,
    /// The contracts and clients in force, as text that changes when they do.
    contracts: watch::Sender<String>,
    locks: ConnectionLocks,
    waiters: Waiters,
    in_use: InUse,
    disk: Arc<dyn Disk>,
    spool: Spool,
    deliveries: Deliveries,
    /// Work that has a token out, which shutdown waits for.
    attempts: TaskTracker,
    stopping: CancellationToken,
    /// A stop no longer waits for the database.
    out_of_time: CancellationToken,
}

impl Refresher {
    /// Saves what an earlier run left in its spool, then starts sweeping.
    pub async fn start(ledger: Ledger, providers: Vec<Provider>, data_dir: &Path) -> io::Result<Arc<Self>> {
        let (disk, left) = DataDir::open(data_dir)?;
        Ok(Self::start_on(ledger, providers, Arc::new(disk), left).await)
    }

    pub(crate) async fn start_on(
        ledger: Ledger,
        providers: Vec<Provider>,
        disk: Arc<dyn Disk>,
        left: Vec<Filled>,
    ) -> Arc<Self> {
        let spool = Spool::new(disk.clone());
        let deliveries = Deliveries::new(spool.reserve().await.ok());
        let refresher = Arc::new(Self {
            ledger,
            upstreams: RwLock::default(),
            contracts: watch::Sender::default(),
            locks: ConnectionLocks::default(),
            waiters: Waiters::unlimited(),
            in_use: InUse::default(),
            disk,
            spool,
            deliveries,
            attempts: TaskTracker::new(),
            stopping: CancellationToken::new(),
            out_of_time: CancellationToken::new(),
        });
        refresher.set_providers(providers);
        refresher.save_leftovers(left).await;
        refresher.in_background(refresher.clone().take_over_from_predecessor());
        refresher.in_background(refresher.clone().record_deliveries_when_possible());
        refresher.in_background(refresher.clone().sweep());
        refresher.in_background(refresher.clone().follow_contracts());
        refresher.in_background(refresher.clone().clean_links());
        refresher
    }

    /// Runs work that shutdown may cut short at any point.
    fn in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    pub fn situation<'a>(&self, connection: &'a Connection) -> Situation<'a> {
        // Without the provider's settings nothing is sent. A revocation stays pending for a node that has them.
        let unknown = Contract { can_revoke: true, ..Contract::default() };
        let contract = self.contract(&connection.provider).unwrap_or(unknown);
        Situation { connection, contract, now: self.ledger.now() }
    }

    fn target<'a>(&'a self, record: &'a Record<Connection>) -> Target<'a> {
        Target { record, situation: self.situation(&record.state), keyring: self.ledger.keyring() }
    }

    fn due(&self, connection: &Connection) -> Option<Timestamp> {
        self.situation(connection).next_duty().map(|(at, _)| at).or_else(|| self.recheck_at(connection))
    }

    fn recheck_at(&self, connection: &Connection) -> Option<Timestamp> {
        decide::recheck_at(connection, self.ledger.now())
            .filter(|_| self.contract(&connection.provider).is_none())
    }

    /// Every commit says what its connection then needs, and when that is next due.
    fn completed(&self, mut draft: Draft<Connection>) -> Draft<Connection> {
        let Situation { contract, now, .. } = self.situation(draft.state());
        decide::complete(&mut draft, contract, now);
        draft.due = draft.due.or_else(|| self.recheck_at(draft.state()));
        draft
    }

    /// One try, for a decision that holds only for the version that it was made on.
    async fn commit(&self, draft: Draft<Connection>) -> Result<Commit<Connection>, StoreError> {
        self.ledger.commit(self.completed(draft)).await
    }

    async fn commit_event(&self, record: &Stored, event: Event) -> Result<Commit<Connection>, StoreError> {
        self.commit(record.draft(self.ledger.now()).with([event])).await
    }

    /// [`Ledger::update`] for a connection. Work that is found done is confirmed to be durable, like work done now.
    async fn update<E: From<StoreError>>(
        &self,
        record: Stored,
        mut decide: impl FnMut(&Stored) -> Result<Option<Draft<Connection>>, E>,
    ) -> Result<Updated<Connection>, E> {
        let complete = |record: &Stored| Ok::<_, E>(decide(record)?.map(|draft| self.completed(draft)));
        let updated = self.ledger.update(record, complete).await?;
        if !updated.has_changed {
            Box::pin(self.ledger.confirm()).await?;
        }
        Ok(updated)
    }

    /// [`Self::update`], for a decision that only gives events.
    async fn append<E: From<StoreError>, I: IntoIterator<Item = Event>>(
        &self,
        record: Stored,
        mut decide: impl FnMut(Situation<'_>) -> Result<I, E>,
    ) -> Result<Stored, E> {
        let appended = self.update::<E>(record, |record| {
            let situation = self.situation(&record.state);
            Ok(Some(record.draft(situation.now).with(decide(situation)?)))
        });
        Ok(appended.await?.record)
    }
}
