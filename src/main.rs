//! The `token-ledger` command: arguments, settings and wiring. The logic is in the library crates.
//!
//! A command runs a server (`server`), asks one (`remote`), or needs none (`offline`). The other modules are what
//! commands share.

mod client;
mod config;
mod credentials;
mod dirs;
mod listening;
mod logging;
mod offline;
mod output;
mod remote;
mod server;
mod settings;

use std::{io, process::ExitCode};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Holds your users' OAuth tokens and refreshes them safely, on an append-only ledger.
#[derive(Parser)]
#[command(name = "token-ledger", version)]
enum Command {
    #[command(flatten)]
    Server(server::Command),
    #[command(flatten)]
    Remote(Box<remote::Command>),
    #[command(flatten)]
    Offline(offline::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    refresher::provider::install_crypto();
    let result = match Command::parse() {
        Command::Server(command) => command.run().await,
        Command::Remote(command) => command.run().await,
        Command::Offline(command) => command.run().await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            logging::report_failure(&error);
            ExitCode::FAILURE
        }
    }
}
