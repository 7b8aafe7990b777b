use std::{
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

use clap::ValueEnum;
use tracing::{Level, Metadata};
use tracing_subscriber::{EnvFilter, filter::filter_fn, fmt, prelude::*};

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    /// Logs to standard error, as `RUST_LOG` says or else as `default` does.
    pub fn start(self, default: &str) {
        let wanted = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(default));
        let output = fmt::layer().with_writer(io::stderr);
        let output = match FORMAT.get_or_init(|| self) {
            Self::Text => output.with_ansi(io::stderr().is_terminal()).boxed(),
            Self::Json => output.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(wanted).with(filter_fn(is_safe)).with(output).init();
    }
}

/// Why the program ends. A collector of JSON lines must get this one above all.
pub fn report_failure(error: &anyhow::Error) {
    if FORMAT.get() == Some(&Format::Json) && tracing::enabled!(Level::ERROR) {
        tracing::error!("{error:#}");
    } else {
        // `eprintln!` would panic if the log's disk is full.
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
}

/// Below `info`, libraries log hosts, credentials and whole messages, so `RUST_LOG` cannot turn that on (G6).
fn is_safe(metadata: &Metadata) -> bool {
    let is_ours = |name| metadata.target().split("::").next() == Some(name);
    *metadata.level() <= Level::INFO
        || ["token_ledger", "api", "ledger", "projector", "refresher"].into_iter().any(is_ours)
}
