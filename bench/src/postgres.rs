//! A throwaway Postgres with its default settings, so commits are durable.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::Signal,
    unistd::{Uid, User},
};
use tempfile::TempDir;

use crate::process::{Process, free_port};

pub struct Postgres {
    pub process: Process,
    pub url: String,
    _dir: TempDir,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        let (dir, port) = (TempDir::new()?, free_port()?.to_string());
        let mut initdb = as_owner("initdb", dir.path())?;
        initdb.args(["data", "--username", "postgres", "--auth", "trust", "--encoding", "UTF8", "--no-sync"]);
        Process::spawn(&mut initdb).context("is Postgres installed?")?.finish().await?;

        let mut server = as_owner("postgres", dir.path())?;
        server.args(["-D", "data", "-h", "127.0.0.1", "-p", &port, "-k", ""]);
        // Its immediate shutdown, which unlike SIGKILL takes the backends and the shared memory along.
        let mut process = Process::spawn(&mut server)?.ended_by(Signal::SIGQUIT);
        process.announced("ready to accept connections").await?;
        Ok(Self { process, url: format!("postgres://postgres@127.0.0.1:{port}/postgres"), _dir: dir })
    }

    /// Runs SQL, and gives the bare values that it selects.
    pub async fn psql(&self, sql: &str) -> Result<String> {
        self.client("psql", &["--no-psqlrc", "-qAt", "--set", "ON_ERROR_STOP=1"], sql).await
    }

    pub async fn pgbench(&self, arguments: &[&str], script: &str) -> Result<String> {
        self.client("pgbench", arguments, script).await
    }

    async fn client(&self, name: &str, arguments: &[&str], script: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, script)?;
        let mut command = Command::new(program(name));
        command.args(arguments).arg("--file").arg(file.path()).arg(&self.url);
        Ok(Process::spawn(&mut command)?.finish().await?.output)
    }
}

/// Postgres refuses to run as root.
fn as_owner(name: &str, dir: &Path) -> Result<Command> {
    let mut command = Command::new(program(name));
    command.current_dir(dir).env("LC_ALL", "C");
    if Uid::effective().is_root() {
        let nobody = User::from_name("nobody")?.context("there is no user `nobody` to run Postgres as")?;
        chown(dir, Some(nobody.uid.as_raw()), None)?;
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    Ok(command)
}

/// Debian keeps the server's programs off the path.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let installed =
        versions.map(|version| version.path().join("bin").join(name)).filter(|path| path.exists());
    installed.max().unwrap_or_else(|| name.into())
}
