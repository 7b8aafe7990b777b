use std::{
    fs::File,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ledger::{Database, Schema};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{output::Output, settings::Storage};

#[derive(Args)]
pub struct Backup {
    /// The new file. It does not hold the master key, and is of no use without it
    file: PathBuf,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let file = path::absolute(&self.file)?;
        ensure!(!file.exists(), "{} exists; choose a new name", file.display());
        let dir = file.parent().unwrap_or(&file);
        let copy =
            NamedTempFile::new_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;

        // As it is found, so that the backup before an upgrade suits the release that wrote it.
        let database = Database::open_as_found(&self.storage.location()?).await?;
        ensure!(database.schema().await? != Schema::Absent, "there is no ledger in this database");
        database.back_up(copy.path()).await?;
        let copy = copy.persist_noclobber(&file)?;
        copy.sync_all()?;
        File::open(dir)?.sync_all()?;
        self.output.sheet(&json!({ "backup": file, "bytes": copy.metadata()?.len() }))
    }
}
