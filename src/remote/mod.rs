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
use clap::{Args, Subcommand};

use crate::{
    client::{Client, Remote},
    output::Output,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a connection's access token, refreshing if needed
    Token(WithServer<token::Token>),
    /// List, show, store, refresh, resolve, revoke and delete connections
    Connections(WithServer<connections::Connections>),
    /// Get a user's consent in a browser, and store the connection
    Connect(WithServer<connect::Connect>),
    /// Create connections from a CSV or JSON lines file
    Import(Box<WithServer<import::Import>>),
    /// Show a connection's history as a timeline
    Replay(WithServer<replay::Replay>),
    /// Say whose a token is, who received it and what became of it. The token is read from standard input
    Trace(WithServer<trace::Trace>),
    /// List, show, acknowledge and resolve incidents
    Incidents(WithServer<incidents::Incidents>),
    /// Follow rotations, changes of status and incidents; with --json, as JSON lines
    Watch(WithServer<watch::Watch>),
    /// Show how far the view, the incidents and the feeds have come, and rebuild them
    Projections(WithServer<projections::Projections>),
    /// Make, list and remove API keys
    Keys(WithServer<keys::Keys>),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Token(command) => command.run(token::Token::run).await,
            Self::Connections(command) => command.run(connections::Connections::run).await,
            Self::Connect(command) => command.run(connect::Connect::run).await,
            Self::Import(command) => command.run(import::Import::run).await,
            Self::Replay(command) => command.run(replay::Replay::run).await,
            Self::Trace(command) => command.run(trace::Trace::run).await,
            Self::Incidents(command) => command.run(incidents::Incidents::run).await,
            Self::Watch(command) => command.run(watch::Watch::run).await,
            Self::Projections(command) => command.run(projections::Projections::run).await,
            Self::Keys(command) => command.run(keys::Keys::run).await,
        }
    }
}

/// A command's own arguments, and those that all of these commands take.
#[derive(Args)]
pub struct WithServer<T: Args> {
    #[command(flatten)]
    arguments: T,
    #[command(flatten, next_help_heading = None)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

impl<T: Args> WithServer<T> {
    async fn run(self, command: impl AsyncFnOnce(T, &Client, Output) -> Result<()>) -> Result<()> {
        command(self.arguments, &self.remote.client()?, self.output).await
    }
}
