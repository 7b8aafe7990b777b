use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;
use ledger::{Ledger, Position};
use projector::{NatsProbe, NatsSettings, Served};
use refresher::{
    decide::Restoration,
    provider::Provider,
    restore::{Tally, restore_all},
};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    config::Config,
    output::{Output, progress},
    settings::{ConfigSources, Storage},
};

const NATS_TIMEOUT: Duration = Duration::from_secs(15);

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
    /// Make this database a ledger of its own beside the original, for a drill or for staging
    #[arg(long, conflicts_with_all = ["restored", "nothing_lost"])]
    copy: bool,
    #[command(flatten)]
    config: ConfigSources,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

impl Recover {
    pub async fn run(self) -> Result<()> {
        let Config { providers, nats, .. } = self.config.load()?;
        let ledger =
            if self.copy { self.storage.open_backup().await? } else { self.storage.open_restored().await? };
        let served = where_served(nats, &ledger).await?;
        if self.copy {
            ensure!(
                served != Served::Here,
                "this looks like the original, since the only nodes that serve the ledger use this database; \
                 check --database-url and --data-dir, and if it is the copy, stop its nodes first"
            );
            return self.make_copy(&ledger, &providers).await;
        }
        ensure!(
            !ledger.continuity().await?.state.is_copying,
            "this ledger is being made a copy; finish that with `token-ledger recover --copy`"
        );
        ensure!(
            served != Served::Elsewhere,
            "this ledger is still being served from another database, and both would spend the same tokens; \
             stop those nodes first. Only if this database is a backup that you restored beside the original, make it a \
             ledger of its own with `token-ledger recover --copy`, which cannot be undone"
        );
        self.resume(&ledger, &providers).await
    }

    async fn make_copy(&self, ledger: &Ledger, providers: &[Provider]) -> Result<()> {
        let bar = progress("Putting connections on standby", ledger.count_connections().await?);
        ledger.begin_copy().await?;
        let on_standby =
            report(restore_all(ledger, providers, Restoration::Copy, |count| bar.inc(count)).await?);
        ledger.complete_copy().await?;
        eprintln!(
            "This is now a copy. It revokes nothing, sends no webhook, and uses NATS only under a `name` of its \
             own. A connection that you activate here spends the original's token."
        );
        let (identity, position) = (ledger.identity().await?, *ledger.head().borrow());
        self.output
            .details(&json!({ "identity": identity, "put_on_standby": on_standby, "position": position }))
    }

    async fn resume(&self, ledger: &Ledger, providers: &[Provider]) -> Result<()> {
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
            doubted = report(
                restore_all(ledger, providers, Restoration::Replacement(halt), |count| bar.inc(count))
                    .await?,
            );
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
        let (identity, position) = (ledger.identity().await?, *ledger.head().borrow());
        self.output.details(&json!({ "identity": identity, "put_in_doubt": doubted, "position": position }))
    }
}

/// NATS may have been lost with the database, so a recovery does not depend on it.
async fn where_served(nats: NatsSettings, ledger: &Ledger) -> Result<Served> {
    if !nats.is_set() {
        return Ok(Served::Nowhere);
    }
    let asking = async { NatsProbe::connect(nats).await?.where_served(ledger).await };
    let problem = match timeout(NATS_TIMEOUT, asking).await {
        Ok(Ok(served)) => return Ok(served),
        Ok(Err(projector::Error::Store(error))) => return Err(error.into()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "NATS does not answer".to_owned(),
    };
    eprintln!("Going on without knowing where else this ledger is being served ({problem}).");
    Ok(Served::Nowhere)
}

/// Names the rows that were passed over, and gives the number of connections affected.
fn report(tally: Tally) -> usize {
    for id in tally.damaged {
        eprintln!("The row of {id} is damaged, and its tokens are lost. Delete that connection.");
    }
    tally.affected
}
