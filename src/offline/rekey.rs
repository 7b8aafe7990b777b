use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use crate::{
    credentials,
    output::{Output, progress},
    settings::Storage,
};

/// Running nodes look for a new sealing key every second, and use the old one until they find it.
const KEY_PROPAGATION: Duration = Duration::from_millis(1500);
const MAX_PASSES: usize = 5;

#[derive(Args)]
pub struct Rekey {
    /// First put a new key at the top of the master key's file. Only if every node reads that same file
    #[arg(long)]
    generate: bool,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

impl Rekey {
    pub async fn run(self) -> Result<()> {
        let mut ledger = self.storage.open_beside().await?;
        if self.generate {
            credentials::prepend_new_master_key()?;
            ledger.close().await;
            ledger = self.storage.open_beside().await?;
        }
        let before = ledger.keyring().sealing_key();
        ledger.begin_rekey().await?;

        let (mut resealed, mut damaged) = (0, Vec::new());
        for pass in 0.. {
            tokio::time::sleep(KEY_PROPAGATION).await;
            let left = ledger.rows_to_reseal().await?;
            if left <= damaged.len() as u64 {
                break;
            }
            ensure!(
                pass < MAX_PASSES,
                "{left} rows are still under an older key. Give every node the new master key and run this again"
            );
            let bar = progress("Sealing anew", left);
            damaged = ledger.reseal(|rows| bar.inc(rows)).await?;
            resealed += bar.position() - damaged.len() as u64;
        }
        for stream in &damaged {
            eprintln!(
                "warning: the row of stream {stream} is damaged and was left as it is; see `token-ledger verify`"
            );
        }
        let sealing_key = ledger.keyring().sealing_key();
        eprintln!(
            "{} Only the first master key opens this ledger. Keep older ones for as long as backups made with them.",
            if sealing_key == before { "The first master key was already in force." } else { "Rotated." }
        );
        self.output
            .details(&json!({ "sealing_key": sealing_key, "resealed": resealed, "damaged": damaged.len() }))
    }
}
