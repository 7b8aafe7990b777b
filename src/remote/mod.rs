//! Commands that ask a running server.

mod connect;
mod connections;
mod import;
mod incidents;
mod keys;
mod projections;
mod replay;
mod token;
mod trace;
mod watch;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Print a connection's access token, refreshing if needed
    Token(token::Token),
    /// List, show, store, refresh, resolve, revoke and delete connections
    Connections(connections::Connections),
    /// Get a user's consent in a browser, and store the connection
    Connect(connect::Connect),
    /// Create connections from a CSV or JSON lines file
    Import(Box<import::Import>),
    /// Show a connection's history as a timeline
    Replay(replay::Replay),
    /// Say whose a token is, who received it and what became of it. The token is read from standard input
    Trace(trace::Trace),
    /// List, show, acknowledge and resolve incidents
    Incidents(incidents::Incidents),
    /// Follow rotations, changes of status and incidents; with --json, as JSON lines
    Watch(watch::Watch),
    /// Show how far the view, the incidents and the feeds have come, and rebuild them
    Projections(projections::Projections),
    /// Make, list and remove API keys
    Keys(keys::Keys),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Token(command) => command.run().await,
            Self::Connections(command) => command.run().await,
            Self::Connect(command) => command.run().await,
            Self::Import(command) => command.run().await,
            Self::Replay(command) => command.run().await,
            Self::Trace(command) => command.run().await,
            Self::Incidents(command) => command.run().await,
            Self::Watch(command) => command.run().await,
            Self::Projections(command) => command.run().await,
            Self::Keys(command) => command.run().await,
        }
    }
}
