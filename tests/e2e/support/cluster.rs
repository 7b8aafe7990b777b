//! Nodes on one store, with a sandbox provider named `sandbox`.

use futures_util::future::join_all;
use sandbox::{Behaviour, Provider};

use super::{Api, Connection, Home, Nats, Node, Postgres};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Sqlite,
    Postgres,
}

#[must_use]
pub struct Setup {
    store: Store,
    database_url: Option<String>,
    nodes: usize,
    behaviour: Behaviour,
    settings: String,
    contract: String,
    providers: String,
    environment: Vec<(&'static str, String)>,
}

impl Setup {
    pub fn on(store: Store) -> Self {
        Self {
            store,
            database_url: None,
            nodes: 1,
            behaviour: Behaviour::default(),
            settings: String::new(),
            contract: String::new(),
            providers: String::new(),
            environment: Vec::new(),
        }
    }

    pub fn on_server(postgres: &Postgres) -> Self {
        Self { database_url: Some(postgres.url()), ..Self::on(Store::Postgres) }
    }

    /// SQLite has one node, whatever is asked for.
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes: if self.store == Store::Sqlite { 1 } else { nodes }, ..self }
    }

    pub fn behaviour(self, behaviour: Behaviour) -> Self {
        Self { behaviour, ..self }
    }

    /// Adds a line at the top level of the config.
    pub fn setting(self, line: &str) -> Self {
        Self { settings: self.settings + line + "\n", ..self }
    }

    /// Adds a line to the sandbox provider's table.
    pub fn contract(self, line: &str) -> Self {
        Self { contract: self.contract + line + "\n", ..self }
    }

    /// For tests that wait for an attempt's deadline to pass.
    pub fn short_deadline(self) -> Self {
        self.contract("timeout = '2s'")
    }

    /// For tests that wait for a caller's patience to run out.
    pub fn short_caller_wait(self) -> Self {
        self.setting("caller_wait = '1s'")
    }

    /// Adds another provider's table.
    pub fn provider(self, table: &str) -> Self {
        Self { providers: self.providers + table, ..self }
    }

    pub fn env(mut self, variable: &'static str, value: &str) -> Self {
        self.environment.push((variable, value.into()));
        self
    }

    pub fn nats(self, nats: &Nats) -> Self {
        self.env("TOKEN_LEDGER_NATS_URL", &nats.url())
    }

    /// Starts all nodes at once.
    pub async fn start(mut self) -> Cluster {
        if self.store == Store::Postgres && self.database_url.is_none() {
            self.database_url = Some(Postgres::shared_database().await);
        }
        let provider = Provider::start(self.behaviour.clone()).await.unwrap();
        let nodes = join_all((0..self.nodes).map(|_| Node::start(self.home(&provider)))).await;
        Cluster { apis: nodes.iter().map(Node::api).collect(), nodes, provider }
    }

    fn home(&self, provider: &Provider) -> Home {
        let mut home = Home::with_keys();
        let config = [&*self.settings, &provider.config("sandbox"), &self.contract, &self.providers];
        home.write("token-ledger.toml", &config.concat());
        if let Some(url) = &self.database_url {
            home.set("TOKEN_LEDGER_DATABASE_URL", url);
        }
        for (variable, value) in &self.environment {
            home.set(variable, value);
        }
        home
    }
}

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub provider: Provider,
    apis: Vec<Api>,
}

impl Cluster {
    /// One node, with the default contract.
    pub async fn start(store: Store) -> Self {
        Setup::on(store).start().await
    }

    /// The admin's client of the first node.
    pub fn api(&self) -> &Api {
        self.api_at(0)
    }

    /// The admin's client of a node, counting round the cluster.
    pub fn api_at(&self, turn: usize) -> &Api {
        &self.apis[turn % self.apis.len()]
    }

    /// A new grant, not yet given to the ledger.
    pub fn authorize(&self, name: &str) -> Connection {
        Connection::new(self.api().clone(), name, self.provider.grant())
    }

    /// A new grant in the ledger, with an access token that is good for an hour.
    pub async fn connect(&self, name: &str) -> Connection {
        self.authorize(name).create().await
    }
}
