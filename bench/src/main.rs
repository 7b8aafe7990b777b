//! Measures token-ledger through its public interfaces, beside a pgbench baseline.
//!
//! The callers, the provider and the NATS subscriber share one thread, since every cycle that they use is
//! taken from the server. To add a row, add a [`rows::Row`] and its arm in [`rows::Session::measure`].

mod chart;
mod feed;
mod figure;
mod http;
mod large;
mod load;
mod nats;
mod node;
mod options;
mod postgres;
mod process;
mod report;
mod rows;
mod sqlite;
mod stack;
mod usage;

use std::{fs, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    options::Options,
    report::Report,
    rows::{Baseline, Session},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the run stops its servers and removes their files.
    let report = tokio::select! {
        report = run(&options) => report,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    };
    println!("{}", report.table());
    for (path, content) in [(&options.json, report.json(&options)?), (&options.svg, chart::svg(&report))] {
        if let Some(path) = path {
            fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(if report.has_failures() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn run(options: &Options) -> Report {
    let mut report = Report::default();
    let mut baseline = None;
    if options.wants_baseline() {
        let measuring = async { Ok(baseline.insert(Baseline::measure(options).await?).figures()) };
        report.add("baseline", "pgbench", measuring).await;
    }
    for &store in &options.stores {
        let mut session = Session::new(options, store, baseline);
        for row in options.rows() {
            report.add(&options::name(&row), &options::name(&store), session.measure(row)).await;
        }
    }
    report
}
