//! Commands that ask a running server.

mod connect;
mod import;
mod replay;
mod trace;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Get a user's consent in a browser, and store the connection
    Connect(connect::Connect),
    /// Create connections from a CSV or JSON lines file
    Import(Box<import::Import>),
    /// Show a connection's history as a timeline
    Replay(replay::Replay),
    /// Say whose a token is, who received it and what became of it. The token is read from standard input
    Trace(trace::Trace),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Connect(command) => command.run().await,
            Self::Import(command) => command.run().await,
            Self::Replay(command) => command.run().await,
            Self::Trace(command) => command.run().await,
        }
    }
}
