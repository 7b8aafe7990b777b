//! The flags and environment variables that say where things are.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ledger::{Database, Ledger, Location, MasterKey, Schema, StoreError, audit::Audit};

use crate::{
    config::{Config, ConfigFile},
    credentials, dirs,
    listening::Listening,
};

// All that a server is told.
#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    pub config: ConfigSources,
    #[command(flatten)]
    pub listening: Listening,
    #[command(flatten)]
    pub storage: Storage,
}

#[derive(Args)]
pub struct ConfigSources {
    #[command(flatten)]
    file: ConfigFile,
    /// Publish the feeds to this NATS server
    #[arg(long, env = "TOKEN_LEDGER_NATS_URL", value_name = "URL", hide_env_values = true)]
    nats_url: Option<String>,
}

impl ConfigSources {
    /// The config file as it now is, with the flags laid over it.
    pub fn load(&self) -> Result<Config> {
        let mut config = self.file.load()?;
        if let Some(url) = self.nats_url.as_deref().filter(|url| !url.is_empty()) {
            config.nats.url = url.into();
        }
        Ok(config)
    }
}

#[derive(Args)]
pub struct DataDir {
    /// Holds ledger.db and this node's own files [default: the user's data directory]
    #[arg(long, env = "TOKEN_LEDGER_DATA_DIR", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    pub fn path(&self) -> Result<PathBuf> {
        match &self.data_dir {
            Some(dir) => Ok(dir.clone()),
            None => dirs::data_dir(),
        }
    }

    /// Where a running server leaves its URL for the other commands.
    pub fn url_file(&self) -> Result<PathBuf> {
        Ok(self.path()?.join("server.url"))
    }
}

#[derive(Args)]
pub struct Storage {
    #[command(flatten)]
    pub data_dir: DataDir,
    /// postgres://…, for any number of equal nodes [default: SQLite in the data directory]
    #[arg(long, env = "TOKEN_LEDGER_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl Storage {
    /// For a server, which makes the ledger if there is none.
    pub async fn open(&self) -> Result<Ledger> {
        let data_dir = self.data_dir.path()?;
        dirs::make_private_dir(&data_dir)?;
        let ledger = unlock(Database::open(&self.location()?).await?, Ledger::open).await?;
        ledger.consult_data_dir(&data_dir, true).await?;
        Ok(ledger)
    }

    /// For a command that writes, needs no server and does not disturb one.
    pub async fn open_beside(&self) -> Result<Ledger> {
        let database = Database::open_beside(&self.location()?).await?;
        let is_current = database.schema().await? == Schema::Current;
        ensure!(is_current, "this ledger is an older release's; upgrade its servers first");
        unlock(database, Ledger::open).await
    }

    /// Opens a restored backup, on which no server may start until it has been recovered.
    pub async fn open_restored(&self) -> Result<Ledger> {
        let database = Database::open_beside(&self.location()?).await?;
        database.migrate().await?;
        unlock(database, Ledger::open).await
    }

    /// On SQLite this takes the server's lock, so that a ledger which is in use is not taken for a backup.
    pub async fn open_backup(&self) -> Result<Ledger> {
        Database::open_beside(&self.location()?).await?.close().await;
        unlock(Database::open(&self.location()?).await?, Ledger::open).await
    }

    /// For a command that takes refresh tokens out of the ledger, which a restored one or a copy must not do.
    pub async fn open_to_take_tokens(&self) -> Result<Ledger> {
        let ledger = self.open_beside().await?;
        ledger.consult_data_dir(&self.data_dir.path()?, false).await?;
        ensure!(!ledger.is_halted().await?, StoreError::Rewound);
        ensure!(
            !ledger.is_copy().await?,
            "this ledger is a copy, and its tokens may be the original's; run this there"
        );
        Ok(ledger)
    }

    pub async fn open_audit(&self) -> Result<Audit> {
        unlock(Database::open_beside(&self.location()?).await?, Audit::open).await
    }

    pub fn location(&self) -> Result<Location> {
        Ok(match self.database_url.as_deref() {
            None | Some("") => Location::Sqlite(self.data_dir.path()?.join("ledger.db")),
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Location::Postgres(url.into())
            }
            Some(_) => bail!(
                "--database-url must begin with postgres://; for SQLite, leave it out and set --data-dir"
            ),
        })
    }
}

async fn unlock<T>(
    database: Database,
    open: impl AsyncFnOnce(Database, &MasterKey) -> Result<T, StoreError>,
) -> Result<T> {
    let (master_key, source) = credentials::master_key(&database).await?;
    open(database, &master_key).await.with_context(|| format!("cannot open the ledger with {source}"))
}
