use std::{
    fs::File,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ledger::Database;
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

        Database::open_beside(&self.storage.location()?).await?.back_up(copy.path()).await?;
        let copy = copy.persist_noclobber(&file)?;
        copy.sync_all()?;
        File::open(dir)?.sync_all()?;
        self.output.sheet(&json!({ "backup": file, "bytes": copy.metadata()?.len() }))
    }
}
