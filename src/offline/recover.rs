use anyhow::{Result, bail, ensure};
use clap::Args;
use ledger::Position;
use refresher::restore;
use serde_json::json;

use crate::{
    config::ConfigFile,
    output::{Output, progress},
    settings::Storage,
};

#[derive(Args)]
pub struct Recover {
    /// The database was restored, although no witness has shown that
    #[arg(long)]
    restored: bool,
    /// With --restored: the highest position that a feed reader may have seen
    #[arg(long, requires = "restored", value_name = "POSITION", value_parser = 0..=i64::from(u32::MAX) << 16)]
    past: Option<i64>,
    /// No server ran on the old database after this backup was made, so no token needs doubting
    #[arg(long, conflicts_with = "restored")]
    nothing_lost: bool,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

impl Recover {
    pub async fn run(self) -> Result<()> {
        let providers = self.config.load()?.providers;
        let ledger = self.storage.open_restored().await?;
        let earlier = ledger.continuity().await?.state.halt;
        ledger.consult_data_dir(&self.storage.data_dir.path()?, false).await?;
        // A halt that came with the backup says nothing of this restore.
        let is_witnessed = ledger.continuity().await?.state.halt != earlier;
        if self.restored && (!is_witnessed || self.past.is_some()) {
            ledger.declare_rewind(Position(self.past.unwrap_or(0))).await?;
        }
        let Some(halt) = ledger.continuity().await?.state.halt else {
            bail!("no rewind has been detected; if this database was restored all the same, add --restored");
        };
        ensure!(
            !(self.nothing_lost && halt.is_proven),
            "a witness saw events that this database lacks; run this without --nothing-lost"
        );

        let mut doubted = 0;
        if !self.nothing_lost {
            let bar = progress("Putting connections in doubt", ledger.count_connections().await?);
            doubted = restore::doubt_all(&ledger, &providers, halt, |looked_at| bar.inc(looked_at)).await?;
        }
        ensure!(
            ledger.end_halt(halt, !self.nothing_lost).await?,
            "another rewind was recorded meanwhile; run this again"
        );
        if doubted > 0 {
            eprintln!(
                "Sending has resumed, and each connection recovers as its provider's contract allows. For those that \
                 stay held, see `token-ledger connections resolve --provider NAME --dry-run`."
            );
        }
        self.output.sheet(&json!({ "put_in_doubt": doubted, "position": *ledger.head().borrow() }))
    }
}
