//! One suite for both stores. Postgres is the server at `TEST_POSTGRES_URL`, which `tests/run` starts.

/// Runs each scenario, an `async fn(Store)`, on SQLite and on Postgres.
macro_rules! on_both_stores {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[tokio::test]
            async fn sqlite() {
                super::$scenario(super::Store::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$scenario(super::Store::postgres().await).await;
            }
        }
    )+};
}

mod appends;
mod fuzz;
mod nodes;
mod queries;
mod sealing;
mod unwritable;

use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection as _, PgConnection};
use tempfile::TempDir;

use crate::*;

type Stored = Arc<Record<Connection>>;

/// An empty database of its own.
struct Store {
    location: Location,
    master: MasterKey,
    _dir: TempDir,
}

impl Store {
    fn sqlite() -> Self {
        let dir = TempDir::new().unwrap();
        Self {
            location: Location::Sqlite(dir.path().join("ledger.db")),
            master: MasterKey::generate(),
            _dir: dir,
        }
    }

    async fn postgres() -> Self {
        let server =
            std::env::var("TEST_POSTGRES_URL").expect("run the tests with tests/run, which starts Postgres");
        let name = NodeId::generate();
        let mut admin = PgConnection::connect(&server).await.unwrap();
        sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut admin).await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self { location: Location::Postgres(url.into()), ..Self::sqlite() }
    }

    async fn open(&self) -> Ledger {
        Ledger::open(Database::open(&self.location).await.unwrap(), &self.master).await.unwrap()
    }

    /// A second handle on the same database, with nothing in its cache.
    async fn afresh(&self, ledger: &Ledger) -> Ledger {
        Ledger::open(ledger.store().clone(), &self.master).await.unwrap()
    }
}

fn blank(name: &str) -> Record<Connection> {
    Record::new(ConnectionId::generate(), Tenant::default(), Some(name.parse().unwrap()))
}

fn authorization(ledger: &Ledger, record: &Record<Connection>, token: &str) -> Draft<Connection> {
    let mut draft = record.draft(ledger.now());
    let refresh = Some(draft.secrets().hold_new(ledger.keyring(), &record.tenant, token.into()));
    draft.with([Event::Connected {
        consent: None,
        tags: Default::default(),
        provider: "acme".parse().unwrap(),
        owner: None,
        client: Fingerprint::default(),
        tokens: TokenSet { refresh, ..TokenSet::default() },
        proof_key: None,
        authorized_at: ledger.now(),
        standby: false,
        by: Actor::Admin,
    }])
}

async fn connect(ledger: &Ledger, name: &str) -> Stored {
    authorize(ledger, &blank(name), &format!("token of {name}")).await.unwrap()
}

async fn authorize(ledger: &Ledger, record: &Record<Connection>, token: &str) -> Option<Stored> {
    ledger.commit(authorization(ledger, record, token)).await.unwrap().ok()
}

fn tokens(record: &Record<Connection>) -> Vec<&str> {
    record.secrets.tokens().map(|(_, token)| token.expose()).collect()
}

async fn all_events(ledger: &Ledger) -> Vec<Recorded> {
    ledger.find_events(EventFilter::default(), u32::MAX).await.unwrap()
}
