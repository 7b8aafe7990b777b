//! The config file. Its errors name the file, the key and the fix, and never quote a line, which may hold a secret.

mod feeds;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use ledger::Owner;
use projector::{NatsSettings, alerts::Recipients};
use refresher::provider::Provider;
use serde::Deserialize;

const DEFAULT_FILE: &str = "token-ledger.toml";
/// Leaves time to answer before the request as a whole is given up.
const LONGEST_CALLER_WAIT: Duration = api::REQUEST_TIMEOUT.saturating_sub(Duration::from_millis(500));
/// Leaves 15 s of the advised grace period of 180 s, for a `preStop` hook and for closing down.
const DEFAULT_SHUTDOWN_WAIT: Duration = Duration::from_secs(165);

#[derive(Args)]
pub struct ConfigFile {
    /// The settings of providers, owners and NATS [default: token-ledger.toml, if present]
    #[arg(long, env = "TOKEN_LEDGER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config> {
        let default = Path::new(DEFAULT_FILE);
        let Some(path) = self.config.as_deref().or(default.exists().then_some(default)) else {
            return Config::parse("", default);
        };
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Config::parse(&text, path.parent().unwrap_or(default)).with_context(|| path.display().to_string())
    }
}

pub struct Config {
    pub providers: Vec<Provider>,
    pub caller_wait: Duration,
    /// How long after its signal a stop goes on waiting for the database.
    pub shutdown_wait: Duration,
    pub consent: api::ConsentSettings,
    pub recipients: Recipients,
    /// Its URL may be empty, and then NATS is not used.
    pub nats: NatsSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    providers: BTreeMap<String, toml::Value>,
    #[serde(with = "humantime_serde")]
    caller_wait: Option<Duration>,
    #[serde(with = "humantime_serde")]
    shutdown_wait: Option<Duration>,
    owners: BTreeMap<Owner, feeds::OwnerTable>,
    fallback_owner: Option<Owner>,
    public_url: Option<String>,
    return_urls: Vec<String>,
    application: api::Application,
    nats: feeds::NatsTable,
}

impl Config {
    /// Relative paths in it are from `dir`.
    pub fn parse(text: &str, dir: &Path) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.as_bytes().iter().take(error.span().map_or(0, |span| span.start));
            anyhow!("line {}: {}", before.filter(|byte| **byte == b'\n').count() + 1, error.message())
        })?;
        let document: Document = serde_path_to_error::deserialize(table)
            .map_err(|error| anyhow!("{}: {}", error.path(), error.inner().message()))?;

        let caller_wait = document.caller_wait.unwrap_or(api::REQUEST_TIMEOUT);
        ensure!(
            !caller_wait.is_zero() && caller_wait <= api::REQUEST_TIMEOUT,
            "caller_wait: give up to \"10s\""
        );
        let providers = document.providers.into_iter().map(|(name, settings)| {
            let toml::Value::Table(settings) = settings else {
                return Err(anyhow!(
                    "providers.{name}: put each provider's keys under a name, as in [providers.acme]"
                ));
            };
            let checked_name = name.parse().with_context(|| format!("providers.{name}"))?;
            Provider::new(checked_name, settings, dir).map_err(|error| anyhow!("providers.{name}.{error}"))
        });
        Ok(Self {
            providers: providers.collect::<Result<_>>()?,
            caller_wait: caller_wait.min(LONGEST_CALLER_WAIT),
            shutdown_wait: document.shutdown_wait.unwrap_or(DEFAULT_SHUTDOWN_WAIT),
            consent: api::ConsentSettings::new(
                document.public_url.as_deref(),
                &document.return_urls,
                document.application,
            )?,
            recipients: feeds::recipients(document.owners, document.fallback_owner, dir)?,
            nats: document.nats.settings(dir).context("nats")?,
        })
    }
}
