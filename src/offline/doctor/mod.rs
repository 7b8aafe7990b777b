//! Checks all that `serve` would need, and changes nothing.
//!
//! To add a check, write a function that gives a `Finding`, and list it in its subject's `examine`.

mod database;
mod files;
mod finding;
mod keys;
mod network;
mod postgres;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use self::finding::{Finding, Verdict};
use crate::{
    config::Config,
    output::{Output, line},
    settings::Settings,
};

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

impl Doctor {
    pub async fn run(self) -> Result<()> {
        let Settings { listening, storage, .. } = &self.settings;
        let config = self.settings.config.load();
        let mut findings = vec![check_config(&config)];
        findings.extend(network::examine_listener(listening).await);
        findings.extend(keys::examine(listening));
        findings.extend(database::examine(storage).await);
        if let Ok(Config { nats, providers, .. }) = config {
            findings.extend(network::examine_peers(nats, storage, &providers).await);
        }

        if self.output.json {
            line(format_args!("{:#}", json!(findings)))?;
        } else {
            findings.iter().try_for_each(line)?;
        }
        let faults = findings.iter().filter(|finding| finding.verdict == Verdict::Fault).count();
        ensure!(faults == 0, "{faults} of {} checks found a fault", findings.len());
        Ok(())
    }
}

fn check_config(config: &Result<Config>) -> Finding {
    let check = Finding::on("config");
    match config {
        Ok(config) if config.providers.is_empty() => check.warning(
            "no provider is set up",
            "Add a [providers.NAME] table to token-ledger.toml, or name the file with --config.",
        ),
        Ok(_) => check.ok("valid"),
        Err(error) => {
            check.fault(error, "Correct it, and run this again to check NATS and the providers too.")
        }
    }
}
