//! A throwaway nats-server with JetStream.

use std::{env, process::Command};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::{Process, free_port};

pub struct Nats {
    pub process: Process,
    pub address: String,
    _dir: TempDir,
}

impl Nats {
    pub async fn start() -> Result<Self> {
        let (dir, port) = (TempDir::new()?, free_port()?.to_string());
        let mut command = Command::new("nats-server");
        // Debian puts it in /usr/sbin, which is not on an ordinary user's path.
        command.env("PATH", env::var("PATH").unwrap_or_default() + ":/usr/sbin");
        command.args(["--jetstream", "--addr", "127.0.0.1", "--port", &port, "--store_dir"]).arg(dir.path());
        let mut process = Process::spawn(&mut command).context("is nats-server installed?")?;
        process.announced("Server is ready").await?;
        Ok(Self { process, address: format!("127.0.0.1:{port}"), _dir: dir })
    }
}
