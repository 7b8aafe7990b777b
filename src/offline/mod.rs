//! Commands that need no running server. Those that read the config or the database take `serve`'s settings.

mod backup;
mod doctor;
mod export;
mod handover;
mod new_file;
mod providers;
mod recover;
mod rekey;
mod verify;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Check that no event or snapshot has been tampered with
    Verify(verify::Verify),
    /// Write the events as signed JSON lines, for an auditor
    Export(export::Export),
    /// Put connections on standby and write their tokens to an encrypted file, to move them elsewhere
    Handover(handover::Handover),
    /// Copy a SQLite ledger while it is being served
    Backup(backup::Backup),
    /// After a restore: put the tokens in doubt and let sending resume, or make it a copy
    Recover(recover::Recover),
    /// Rotate the master key to the first one listed, or finish an interrupted rotation
    Rekey(rekey::Rekey),
    /// Check the config, keys, database, NATS and providers
    Doctor(doctor::Doctor),
    /// Show what would happen after a lost reply, for each provider or preset; or probe a provider
    Providers(providers::Providers),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Verify(command) => command.run().await,
            Self::Export(command) => command.run().await,
            Self::Handover(command) => command.run().await,
            Self::Backup(command) => command.run().await,
            Self::Recover(command) => command.run().await,
            Self::Rekey(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Providers(command) => command.run().await,
        }
    }
}
