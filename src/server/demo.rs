//! The real server and the sandbox provider on a temporary ledger. Every figure shown is read back from them.

use std::{collections::HashSet, net::Ipv4Addr};

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::try_join_all;
use ledger::{Database, Ledger, Location, MasterKey};
use reqwest::Method;
use sandbox::{Behaviour, Fault, Grant, Provider, Reuse};
use serde_json::json;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::node::{Parts, Server};
use crate::{
    client::{Client, Problem},
    config::Config,
    credentials, logging,
    output::{Output, line, text},
};

const CALLERS: usize = 100;
const EVENT_DETAILS: [&str; 12] = [
    "why", "by", "attempt", "late", "cause", "fate", "source", "sends", "reason", "outcome", "active", "note",
];

#[derive(Args)]
pub struct Demo {
    /// Stay up afterwards, and print commands to try
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        logging::Format::Text.start("error");
        // Caught from the start, so that the temporary directory is always removed.
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let dir = tempfile::tempdir()?;
        let provider =
            Provider::start(Behaviour { reuse: Reuse::RevokesAndTells, ..Behaviour::default() }).await?;
        let database = Database::open(&Location::Sqlite(dir.path().join("ledger.db"))).await?;
        let admin_key = credentials::new_admin_key();
        let server = Server::start(Parts {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?.into(),
            ledger: Ledger::open(database, &MasterKey::generate()).await?,
            data_dir: dir.path(),
            config: Config::parse(&provider.config("sandbox"), dir.path())?,
            admin_key: admin_key.clone(),
        });
        let server = server.await?;

        let scenarios =
            Scenarios { client: Client::new(server.url.parse()?, admin_key.clone(), None)?, provider };
        line(
            "The sandbox provider accepts each refresh token once, and revokes the grant if it sees one again.",
        )?;
        scenarios.many_callers().await?;
        scenarios.lost_reply().await?;
        scenarios.replay().await?;
        if self.keep {
            scenarios.suggest_commands(&server.url, admin_key.expose())?;
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }
        server.stop().await
    }
}

struct Scenarios {
    client: Client,
    provider: Provider,
}

impl Scenarios {
    async fn many_callers(&self) -> Result<()> {
        line(format_args!("\n1. {CALLERS} callers find the same expired token\n"))?;
        let grant = self.connect("calendar", 0).await?;
        let replies =
            try_join_all((0..CALLERS).map(|_| self.client.get(&["connections", "calendar", "token"])))
                .await?;
        let tokens: HashSet<_> = replies.iter().map(|reply| text(&reply["access_token"])).collect();
        self.show_events("calendar").await?;
        line(format_args!(
            "\n Callers served: {}. Different tokens among them: {}. Exchanges at the provider: {}.",
            replies.len(),
            tokens.len(),
            grant.record().exchanges
        ))
    }

    async fn lost_reply(&self) -> Result<()> {
        line("\n2. The provider rotates the token, and its reply is lost\n")?;
        let grant = self.connect("mail", 3600).await?;
        grant.fail_once(Fault::RotateThenReset);
        let answers = [self.refused_refresh("mail").await?, self.refused_refresh("mail").await?];
        let served = self.client.get(&["connections", "mail", "token"]).await?;
        self.show_events("mail").await?;
        let record = grant.record();
        line(format_args!(
            "\n Two refreshes were answered with {}.\n Times the provider saw the token: {}. Grant revoked: {}. \
             Still served: the access token of generation {}.",
            answers.join(" and "),
            record.presented.iter().sum::<u32>(),
            if record.revoked { "yes" } else { "no" },
            served["generation"]
        ))
    }

    async fn replay(&self) -> Result<()> {
        line("\n3. Someone else has spent a copy of the token\n")?;
        self.connect("files", 3600).await?.spend_elsewhere();
        self.refused_refresh("files").await?;
        self.show_events("files").await?;
        for incident in self.client.list(&["incidents"], [("kind", "replay_detected")], None).await? {
            let [kind, severity, next_step] =
                ["kind", "severity", "next_step"].map(|field| text(&incident[field]));
            let [finding, sends] = ["finding", "sends"].map(|field| text(&incident["evidence"][field]));
            line(format_args!(
                "\n Incident: {kind}, {severity}. Finding: {finding}. Our own sends: {sends}.\n {next_step}"
            ))?;
        }
        Ok(())
    }

    fn suggest_commands(&self, url: &str, key: &str) -> Result<()> {
        let program = std::env::current_exe()?.display().to_string().replace('\'', r"'\''");
        line(format_args!(
            "\nThe server stays up until Ctrl-C. Its console is at {url}/console
Sign in there with the key below. In another terminal, try:\n
  export TOKEN_LEDGER_URL={url}
  export TOKEN_LEDGER_API_KEY={key}
  token-ledger() {{ '{program}' \"$@\"; }}

  token-ledger connections list
  token-ledger token calendar
  token-ledger connections refresh calendar
  token-ledger replay calendar
  token-ledger connections resolve mail    # resends the held token: see what this provider does then
  token-ledger incidents
  token-ledger watch --after 0
  echo '{}' | token-ledger connections put mine",
            json!({ "provider": "sandbox", "refresh_token": self.provider.grant().tokens().refresh_token })
        ))
    }

    async fn connect(&self, name: &str, expires_in: u32) -> Result<Grant> {
        let grant = self.provider.grant();
        let tokens = grant.tokens();
        let body = json!({
            "provider": "sandbox",
            "refresh_token": tokens.refresh_token,
            "access_token": tokens.access_token,
            "expires_in": expires_in,
        });
        self.client.send(self.client.request(Method::PUT, &["connections", name]).json(&body)).await?;
        Ok(grant)
    }

    /// The code that a refresh is refused with.
    async fn refused_refresh(&self, name: &str) -> Result<String> {
        match self.client.post(&["connections", name, "refresh"], &json!({})).await {
            Ok(_) => bail!("the refresh of {name} should have been refused"),
            Err(error) => Ok(error.downcast::<Problem>()?.code),
        }
    }

    async fn show_events(&self, name: &str) -> Result<()> {
        let mut events = self.client.list(&["connections", name, "events"], (), None).await?;
        for event in &mut events {
            let details = EVENT_DETAILS.into_iter().map(|field| (field, event[field].clone())).collect();
            event["details"] = details;
            event["event"] = event["type"].take();
        }
        Output::default().list(&events, &["version", "at", "event", "generation", "status", "details"])
    }
}
