//! What is measured, with the targets.

mod baseline;
mod throughput;

use anyhow::Result;
pub use baseline::Baseline;
use clap::ValueEnum;

use crate::{
    figure::Figure,
    options::Options,
    rig::{Rig, Store},
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Row {
    /// pgbench on the least SQL that could do the job
    Baseline,
    /// Token reads
    Reads,
    /// Refreshes, each a whole exchange with the provider
    Refreshes,
}

/// The rows of one store.
pub struct Session<'a> {
    options: &'a Options,
    store: Store,
    baseline: Option<Baseline>,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, store: Store, baseline: Option<Baseline>) -> Self {
        Self { options, store, baseline }
    }

    pub async fn measure(&mut self, row: Row) -> Result<Vec<Figure>> {
        let Self { options, store, baseline } = *self;
        let rig = Rig::start(options, store);
        match row {
            Row::Baseline => Ok(Baseline::measure(options).await?.figures()),
            Row::Reads => throughput::reads(rig.await?, options, baseline).await,
            Row::Refreshes => throughput::refreshes(rig.await?, options, baseline).await,
        }
    }
}
