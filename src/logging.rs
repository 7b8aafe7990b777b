use std::io::{self, IsTerminal};

use tracing::{Level, Metadata};
use tracing_subscriber::{EnvFilter, filter::filter_fn, fmt, prelude::*};

/// Logs to standard error, as `RUST_LOG` says or else as `default` does.
pub fn start(default: &str) {
    let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
    let output = fmt::layer().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    tracing_subscriber::registry().with(wanted).with(filter_fn(is_safe)).with(output).init();
}

/// Below `info`, libraries log hosts, credentials and whole messages, so `RUST_LOG` cannot turn that on (G6).
fn is_safe(metadata: &Metadata) -> bool {
    let is_ours = |name| metadata.target().split("::").next() == Some(name);
    *metadata.level() <= Level::INFO
        || ["token_ledger", "api", "ledger", "projector", "refresher"].into_iter().any(is_ours)
}
