mod completions;
mod connections;
mod demo;
mod incidents;
mod keys;
mod projections;
mod providers;
mod serve;
mod token;
mod watch;

use anyhow::Result;
use clap::Parser;

/// Holds your users' OAuth tokens and refreshes them safely, on an append-only ledger.
#[derive(Parser)]
#[command(name = "token-ledger", version)]
pub enum Command {
    /// Run the server
    Serve(serve::Serve),
    /// See it work, on a temporary ledger with a sandbox provider
    Demo(demo::Demo),
    /// Print a connection's access token, refreshing if needed
    Token(token::Token),
    /// List, show, store, refresh, resolve, revoke and delete connections
    Connections(connections::Connections),
    /// List, show, acknowledge and resolve incidents
    Incidents(incidents::Incidents),
    /// Follow rotations, changes of status and incidents; with --json, as JSON lines
    Watch(watch::Watch),
    /// Show how far the view, the incidents and the feeds have come, and rebuild them
    Projections(projections::Projections),
    /// Make, list and remove API keys
    Keys(keys::Keys),
    /// Show what would happen after a lost reply, for each provider or preset
    Providers(providers::Providers),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Serve(command) => command.run().await,
            Self::Demo(command) => command.run().await,
            Self::Token(command) => command.run().await,
            Self::Connections(command) => command.run().await,
            Self::Incidents(command) => command.run().await,
            Self::Watch(command) => command.run().await,
            Self::Projections(command) => command.run().await,
            Self::Keys(command) => command.run().await,
            Self::Providers(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
