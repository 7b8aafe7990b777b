//! The binary under test: its settings, its commands and a running server.

use std::{
    env, fs,
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Result;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::{
    http::{Client, Request},
    process::Process,
};

const CONFIG: &str = "token-ledger.toml";

/// One node's directory and environment.
pub struct Home {
    binary: PathBuf,
    environment: Vec<(&'static str, String)>,
    dir: TempDir,
}

impl Home {
    pub fn new(binary: PathBuf, environment: Vec<(&'static str, String)>, config: &str) -> Result<Self> {
        let home = Self { binary, environment, dir: TempDir::new()? };
        fs::write(home.path(CONFIG), config)?;
        Ok(home)
    }

    /// For another node of the same ledger.
    pub fn sibling(&self) -> Result<Self> {
        Self::new(self.binary.clone(), self.environment.clone(), &fs::read_to_string(self.path(CONFIG))?)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        // The user's own settings could name a real ledger.
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TOKEN_LEDGER_"))
        {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(&self.dir).envs(self.environment.iter().cloned());
        command.env("HOME", self.dir.path()).env("XDG_CONFIG_HOME", self.path("config"));
        command.env("TOKEN_LEDGER_DATA_DIR", self.path("data")).env("NO_PROXY", "*");
        command
    }
}

pub struct Node {
    pub process: Process,
    pub address: String,
    /// From before the process began until `/readyz` answered.
    pub time_to_ready: Duration,
}

impl Node {
    pub async fn start(home: &Home) -> Result<Self> {
        let started = Instant::now();
        let mut process = Process::spawn(&mut home.command(&["serve", "--listen", "127.0.0.1:0"]))?;
        let address = process.announced("token-ledger listening on http://").await?;
        Client::connect(&address).await?.call(&Request::new("GET", "/readyz", "", None)).await?.ok()?;
        Ok(Self { process, address, time_to_ready: started.elapsed() })
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.process.signal(Signal::SIGTERM);
        self.process.finish().await.map(drop)
    }

    pub async fn client(&self) -> Result<Client> {
        Client::connect(&self.address).await
    }
}
