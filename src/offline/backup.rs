use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ledger::Database;
use serde_json::json;

use super::new_file::NewFile;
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
        let copy = NewFile::begin(&self.file)?;
        Database::open_beside(&self.storage.location()?).await?.back_up(copy.temporary.path()).await?;
        let file = copy.finish()?;
        self.output.details(&json!({ "backup": file, "bytes": file.metadata()?.len() }))
    }
}
