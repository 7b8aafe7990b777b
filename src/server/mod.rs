//! Commands that run a server.

mod demo;
mod node;
mod serve;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Run the server
    Serve(Box<serve::Serve>),
    /// See it work, on a temporary ledger with a sandbox provider
    Demo(demo::Demo),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Serve(command) => command.run().await,
            Self::Demo(command) => command.run().await,
        }
    }
}
