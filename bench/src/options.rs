//! The command line.

use std::{io, path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum, builder::RangedU64ValueParser};

use crate::{rows::Row, stack::Store};

/// Measures token-ledger against its targets, on throwaway servers on loopback.
///
/// It fails if a row cannot be measured. A missed target is only reported.
#[derive(Parser)]
#[command(name = "bench/run")]
pub struct Options {
    /// What to measure [default: everything]
    rows: Vec<Row>,
    #[arg(long = "store", value_name = "STORE", value_delimiter = ',', default_value = "postgres,sqlite")]
    pub stores: Vec<Store>,
    /// The token-ledger to measure [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// How long each load lasts
    #[arg(long, default_value_t = 10, value_parser = within(1, 300))]
    pub seconds: usize,
    #[arg(long, default_value_t = 64, value_parser = within(1, 90))]
    pub callers: usize,
    /// How many connections the callers use
    #[arg(long, default_value_t = 10_000, value_parser = within(100, 100_000))]
    pub connections: usize,
    /// How many connections the large ledger grows to
    #[arg(long, default_value_t = 1_000_000, value_parser = within(1000, 10_000_000))]
    pub size: usize,
    /// How many events refreshes then bring it to, for the rows that read them all
    #[arg(long, default_value_t = 5_000_000, value_parser = within(0, 50_000_000))]
    pub events: usize,
    /// How many events a long history has
    #[arg(long, default_value_t = 100_000, value_parser = within(100, 300_000))]
    pub history: usize,
    /// Write the figures here too
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a chart of reads and refreshes here
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
    /// Skip pgbench, and with it the targets for reads and refreshes
    #[arg(long)]
    no_baseline: bool,
}

impl Options {
    /// In the order in which they must run.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        Row::value_variants().iter().copied().filter(|&row| row != Row::Baseline && self.selects(row))
    }

    pub fn wants_baseline(&self) -> bool {
        !self.no_baseline
            && [Row::Baseline, Row::Reads, Row::Refreshes, Row::Strict].iter().any(|&row| self.selects(row))
    }

    pub fn binary(&self) -> io::Result<PathBuf> {
        match &self.binary {
            Some(path) => std::path::absolute(path),
            None => Ok(std::env::current_exe()?.with_file_name("token-ledger")),
        }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds as u64)
    }

    fn selects(&self, row: Row) -> bool {
        self.rows.is_empty() || self.rows.contains(&row)
    }
}

/// A row or a store, as the command line spells it.
pub fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    (least..=most).into()
}
