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

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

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
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    refresher::provider::install_crypto();
    let result = match Command::parse() {
        Command::Server(command) => command.run().await,
        Command::Remote(command) => command.run().await,
        Command::Offline(command) => command.run().await,
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            logging::report_failure(&error);
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // Into memory first: the generator panics if its reader goes away.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), env!("CARGO_BIN_NAME"), &mut script);
    // For bash, clap_complete 4.6 takes the hyphen in our name for a subcommand in some places only.
    output::line(String::from_utf8(script)?.replace("token__subcmd__ledger", "token__ledger").trim_end())
}
