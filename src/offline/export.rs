use std::io;

use anyhow::{Context, Result};
use clap::Args;
use ledger::{Tenant, audit::ExportError};

use crate::{output::progress, settings::Storage};

#[derive(Args)]
pub struct Export {
    /// Only this tenant's events
    #[arg(long)]
    tenant: Option<Tenant>,
    /// Only this connection's events. A name is looked up in --tenant, or else in `default`
    #[arg(long, value_name = "NAME_OR_ID")]
    connection: Option<String>,
    #[command(flatten)]
    storage: Storage,
}

impl Export {
    pub async fn run(self) -> Result<()> {
        let audit = self.storage.open_audit().await?;
        let unknown = match self.connection {
            Some(_) => "there is no such connection in that tenant; an erased one is known only by its id",
            None => "there is no such tenant",
        };
        let scope = audit.scope(self.tenant, self.connection.as_deref()).await?.context(unknown)?;

        let bar = progress("Exporting", audit.size());
        let events = match audit.export(scope, io::stdout(), |events| bar.inc(events)).await {
            // Unwrapped, so that a reader such as `head` ends this as quietly as any other command.
            Err(ExportError::Io(error)) => return Err(error).context("cannot write the export"),
            result => result?,
        };
        bar.finish_and_clear();
        eprintln!(
            "Exported {events} events. Check them with: token-ledger verify --export FILE --public-key {}",
            audit.public_key()
        );
        Ok(())
    }
}
