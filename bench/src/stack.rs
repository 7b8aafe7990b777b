//! A new ledger with everything on: its store, NATS, the provider, a node and a service's key.

use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use sandbox::{Behaviour, Grant, Provider};
use serde_json::{Value, json};

use crate::{
    http::Request,
    nats::Nats,
    node::{Home, Node},
    options::Options,
    postgres::Postgres,
    process::{Finished, Process, eventually},
    sqlite, usage,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Store {
    Postgres,
    Sqlite,
}

/// What the server is told of the provider.
#[derive(Clone, Copy)]
pub enum Contract {
    /// A token could be resent, so refreshes share HTTP connections.
    Grace,
    /// The default, under which each refresh opens a connection of its own.
    Strict,
}

/// Fields are dropped in order, so the node goes before what it uses.
pub struct Stack {
    pub node: Node,
    pub home: Home,
    pub nats: Nats,
    pub postgres: Option<Postgres>,
    pub provider: Provider,
    pub admin_key: String,
    pub service_key: String,
    pub callers: usize,
    authorized: usize,
}

/// A connection's name, beside its grant as the provider sees it.
pub struct Connection {
    pub name: String,
    pub grant: Grant,
}

impl Connection {
    pub fn path(&self, rest: &str) -> String {
        format!("/v1/connections/{}{rest}", self.name)
    }

    /// The body of its PUT.
    pub fn authorization(&self) -> Value {
        let tokens = self.grant.tokens();
        json!({
            "provider": "sandbox",
            "refresh_token": tokens.refresh_token,
            "access_token": tokens.access_token,
            "expires_in": 3600,
        })
    }
}

impl Stack {
    pub async fn start(options: &Options, store: Store, contract: Contract) -> Result<Self> {
        let postgres = if store == Store::Postgres { Some(Postgres::start().await?) } else { None };
        let (nats, provider) = (Nats::start().await?, Provider::start(Behaviour::default()).await?);
        let master_key = BASE64_STANDARD.encode(rand::random::<[u8; 32]>());
        let admin_key = format!("{:032x}", rand::random::<u128>());
        let mut environment = vec![
            ("TOKEN_LEDGER_MASTER_KEY", master_key),
            ("TOKEN_LEDGER_ADMIN_KEY", admin_key.clone()),
            ("TOKEN_LEDGER_NATS_URL", format!("nats://{}", nats.address)),
        ];
        environment
            .extend(postgres.iter().map(|postgres| ("TOKEN_LEDGER_DATABASE_URL", postgres.url.clone())));
        let grace = match contract {
            Contract::Grace => "grace = '60s'\n",
            Contract::Strict => "",
        };
        let config = provider.config("sandbox") + "max_concurrency = 64\n" + grace;
        let home = Home::new(options.binary()?, environment, &config)?;
        let node = Node::start(&home).await?;

        let key = json!({ "name": "bench", "tenant": "default", "role": "service" });
        let making = Request::new("POST", "/v1/keys", &admin_key, Some(&key));
        let made = node.client().await?.call(&making).await?.json()?;
        let service_key = made["key"].as_str().context("the new key is missing")?.to_owned();
        let callers = options.callers;
        Ok(Self { node, home, nats, postgres, provider, admin_key, service_key, callers, authorized: 0 })
    }

    /// A new grant, not yet given to the ledger. Like real names, these come in no order.
    pub fn authorize(&mut self) -> Connection {
        self.authorized += 1;
        let user = (self.authorized as u32).wrapping_mul(0x9e37_79b1);
        Connection { name: format!("sandbox:user-{user:08x}@example.com"), grant: self.provider.grant() }
    }

    /// New connections, stored through the API.
    pub async fn connect(&mut self, count: usize) -> Result<Vec<Connection>> {
        let connections: Vec<_> = (0..count).map(|_| self.authorize()).collect();
        let store = async |share: &[Connection]| {
            let mut client = self.node.client().await?;
            for connection in share {
                let put = self.request("PUT", &connection.path(""), Some(&connection.authorization()));
                client.call(&put).await?.ok()?;
            }
            anyhow::Ok(())
        };
        try_join_all(connections.chunks(count.div_ceil(self.callers)).map(store)).await?;
        self.settle().await?;
        Ok(connections)
    }

    /// A request with the service's key.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Request {
        Request::new(method, path, &self.service_key, body)
    }

    /// Runs a client command against the node.
    pub async fn command(&self, arguments: &[&str], key: &str) -> Result<Finished> {
        let mut command = self.home.command(arguments);
        command.env("TOKEN_LEDGER_URL", format!("http://{}", self.node.address));
        Process::spawn(command.env("TOKEN_LEDGER_API_KEY", key))?.finish().await
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.node.stop().await?;
        self.node = Node::start(&self.home).await?;
        Ok(())
    }

    /// What the admin sees at a path.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.node.client().await?.call(&Request::new("GET", path, &self.admin_key, None)).await?.json()
    }

    /// Positions are gapless, so that of a new event counts them all.
    pub async fn count_events(&mut self) -> Result<u64> {
        let newest = self.connect(1).await?.remove(0);
        let events = self.get(&newest.path("/events")).await?;
        events["items"][0]["position"].as_u64().context("an event has no position")
    }

    /// Tables and indexes, without the write-ahead log.
    pub async fn stored_bytes(&self) -> Result<u64> {
        match &self.postgres {
            Some(postgres) => {
                Ok(postgres.psql("SELECT pg_database_size(current_database())").await?.trim().parse()?)
            }
            None => sqlite::stored_bytes(&self.home.path("data/ledger.db")),
        }
    }

    /// Waits for every projection to catch up, so that one load's work is not charged to the next.
    pub async fn settle(&self) -> Result<()> {
        eventually("the projections to catch up", Duration::from_millis(100), async || {
            let all = self.get("/v1/projections").await?;
            let all = all["items"].as_array().context("the projections are not listed")?;
            Ok(all.iter().all(|projection| projection["position"] == projection["head"]).then_some(()))
        })
        .await
    }

    /// The CPU time that each process has used so far.
    pub fn cpu(&self) -> Result<Vec<(&'static str, Duration)>> {
        let mut used = vec![("server", usage::cpu(self.node.process.id())?)];
        if let Some(postgres) = &self.postgres {
            used.push(("Postgres", usage::family_cpu(postgres.process.id())?));
        }
        used.push(("NATS", usage::cpu(self.nats.process.id())?));
        used.push(("bench", usage::cpu(std::process::id())?));
        Ok(used)
    }
}
