//! Carries out decisions: read the connection, decide, commit, and only then speak to the provider.

mod account;
mod admit;
mod ahead;
mod amend;
mod attempt;
mod claim;
mod connect;
mod consent;
mod deliveries;
mod gate;
mod grants;
mod health;
mod import;
mod lifecycle;
mod links;
mod needs;
mod oauth_client;
mod places;
mod reschedule;
mod revocation;
mod save;
mod serve;
mod slots;
mod spool;
mod stop;
mod sweep;
mod turns;
mod waiting;

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use ledger::{Cause, Connection, Draft, Ledger, ProviderName, Record, StoreError, Timestamp};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    ahead::InUse, deliveries::Deliveries, gate::Gate, spool::Spool, turns::Turns, waiting::WaitingRoom,
};
pub use self::{
    amend::Amendment,
    connect::{Connected, Offer, Precondition},
    import::{Arrival, ImportMode, Imported},
};
use crate::{
    Contract, Refusal,
    decide::{self, Situation},
    provider::Provider,
};

/// A connection as the ledger last had it.
pub type Stored = Arc<Record<Connection>>;

#[derive(Clone)]
struct Upstream {
    provider: Arc<Provider>,
    gate: Arc<Gate>,
}

pub struct Refresher {
    ledger: Ledger,
    upstreams: RwLock<HashMap<ProviderName, Upstream>>,
    /// The contracts and clients in force, as text that changes when they do.
    contracts: watch::Sender<String>,
    turns: Turns,
    waiting: WaitingRoom,
    in_use: InUse,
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
        let (spool, left) = Spool::open(&data_dir.join("spool"), ledger.keyring())?;
        let deliveries = Deliveries::new(spool.reserve().await.ok());
        let refresher = Arc::new(Self {
            ledger,
            upstreams: RwLock::default(),
            contracts: watch::Sender::default(),
            turns: Turns::default(),
            waiting: WaitingRoom::default(),
            in_use: InUse::default(),
            spool,
            deliveries,
            attempts: TaskTracker::new(),
            stopping: CancellationToken::new(),
            out_of_time: CancellationToken::new(),
        });
        refresher.set_providers(providers);
        refresher.inherit(left).await;
        refresher.in_background(refresher.clone().inherit_from_predecessor());
        refresher.in_background(refresher.clone().record_deliveries_when_possible());
        refresher.in_background(refresher.clone().sweep());
        refresher.in_background(refresher.clone().follow_contracts(data_dir.join("contracts.json")));
        refresher.in_background(refresher.clone().clean_links());
        Ok(refresher)
    }

    /// Attempts in flight finish with the settings that they began with.
    pub fn set_providers(&self, providers: Vec<Provider>) {
        let terms = |provider: &Provider| (provider.contract(), provider.client_id().to_owned());
        let contracts: BTreeMap<_, _> =
            providers.iter().map(|provider| (provider.name(), terms(provider))).collect();
        let contracts = serde_json::to_string(&contracts).unwrap_or_default();

        let mut upstreams = self.upstreams.write();
        let renewed = providers.into_iter().map(|provider| {
            let gate = match upstreams.get(provider.name()) {
                Some(old) if old.provider.limits() == provider.limits() => old.gate.clone(),
                Some(old) => Arc::new(old.gate.under(provider.limits())),
                None => Arc::new(Gate::new(provider.limits())),
            };
            (provider.name().clone(), Upstream { provider: Arc::new(provider), gate })
        });
        *upstreams = renewed.collect();
        self.contracts.send_replace(contracts);
    }

    pub fn providers(&self) -> Vec<Arc<Provider>> {
        let mut providers: Vec<_> =
            self.upstreams.read().values().map(|upstream| upstream.provider.clone()).collect();
        providers.sort_by(|a, b| a.name().cmp(b.name()));
        providers
    }

    /// Runs work that shutdown may cut short at any point.
    fn in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    fn upstream(&self, name: &ProviderName) -> Result<Upstream, Refusal> {
        let upstream = self.upstreams.read().get(name).cloned();
        upstream.ok_or_else(|| {
            Refusal::misconfigured(
                Cause::ProviderMissing,
                format!("This node's config has no [providers.{name}]."),
            )
        })
    }

    fn contract(&self, name: &ProviderName) -> Option<Contract> {
        self.upstreams.read().get(name).map(|upstream| upstream.provider.contract())
    }

    pub fn situation<'a>(&self, connection: &'a Connection) -> Situation<'a> {
        // Without the provider's settings nothing is sent. A revocation stays pending for a node that has them.
        let unknown = Contract { can_revoke: true, ..Contract::default() };
        Situation {
            connection,
            contract: self.contract(&connection.provider).unwrap_or(unknown),
            now: self.ledger.now(),
        }
    }

    /// By the settings that an attempt began with.
    fn situation_at<'a>(&self, upstream: &Upstream, connection: &'a Connection) -> Situation<'a> {
        Situation { connection, contract: upstream.provider.contract(), now: self.ledger.now() }
    }

    fn due(&self, connection: &Connection) -> Option<Timestamp> {
        self.situation(connection).next_duty().map(|(at, _)| at).or_else(|| self.recheck_at(connection))
    }

    /// Only a node that knows the contract can say that a connection is to be held.
    fn recheck_at(&self, connection: &Connection) -> Option<Timestamp> {
        let is_unjudged =
            connection.status() == ledger::Status::Uncertain && self.contract(&connection.provider).is_none();
        is_unjudged.then(|| self.ledger.now() + Duration::from_secs(5))
    }

    fn completed(&self, mut draft: Draft<Connection>) -> Draft<Connection> {
        let Situation { contract, now, .. } = self.situation(draft.state());
        decide::complete(&mut draft, contract, now);
        draft.due = draft.due.or_else(|| self.recheck_at(draft.state()));
        draft
    }

    async fn commit(&self, draft: Draft<Connection>) -> Result<Option<Stored>, StoreError> {
        self.ledger.commit(self.completed(draft)).await.map(Result::ok)
    }

    async fn commit_in_bulk(&self, draft: Draft<Connection>) -> Result<Option<Stored>, StoreError> {
        self.commit(draft.in_bulk()).await
    }

    /// Lets `decide` add to a draft and commits that, deciding again whenever another commit comes first.
    async fn update<E: From<StoreError>>(
        &self,
        mut record: Stored,
        mut decide: impl FnMut(Situation<'_>, &mut Draft<Connection>) -> Result<(), E>,
    ) -> Result<Stored, E> {
        loop {
            let situation = self.situation(&record.state);
            let mut draft = record.draft(situation.now);
            decide(situation, &mut draft)?;
            if draft.version() == record.version {
                self.ledger.confirm().await?;
                return Ok(record);
            }
            match self.commit(draft).await? {
                Some(committed) => return Ok(committed),
                None => record = self.ledger.reread(record.id).await?,
            }
        }
    }
}
