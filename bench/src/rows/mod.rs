//! What is measured, with the targets.

mod baseline;
mod console;
mod events;
mod history;
mod latency;
mod scale;
mod start;
mod throughput;

use anyhow::Result;
pub use baseline::Baseline;
use clap::ValueEnum;

use crate::{
    figure::Figure,
    large::LargeLedger,
    options::Options,
    stack::{Contract, Stack, Store},
};

/// Rows run in this order. From `Scale` on they share the large ledger; the others each have a new one.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Row {
    /// pgbench on the least SQL that could do the job
    Baseline,
    /// Token reads
    Reads,
    /// Refreshes, each a whole exchange with the provider, and what they store
    Refreshes,
    /// Refreshes at a strict provider, where each has a new HTTP connection
    Strict,
    /// How soon a caller on another node shares the winner's token
    Waiter,
    /// How soon a rotation reaches a NATS subscriber, at 500 refreshes a second
    Feed,
    /// A connection with a long history against a new one
    History,
    /// Start to ready, and the idle server, on a new ledger
    Start,
    /// Reads and refreshes on the large ledger, against a tenth of it
    Scale,
    /// `import`, which makes the large ledger
    Import,
    /// List pages and console pages of the large ledger
    Lists,
    /// Start to ready, and the idle server, on the large ledger
    Restart,
    /// `verify` on the large ledger, once refreshes have added their events
    Verify,
    /// `export` of that ledger
    Export,
    /// Rebuilding its projections
    Rebuild,
}

/// The rows of one store.
pub struct Session<'a> {
    options: &'a Options,
    store: Store,
    baseline: Option<Baseline>,
    large: Option<LargeLedger>,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options, store: Store, baseline: Option<Baseline>) -> Self {
        Self { options, store, baseline, large: None }
    }

    pub async fn measure(&mut self, row: Row) -> Result<Vec<Figure>> {
        let Self { options, store, baseline, .. } = *self;
        let new_rig = Stack::start(options, store, Contract::Grace);
        match row {
            Row::Baseline => Ok(Baseline::measure(options).await?.figures()),
            Row::Reads => throughput::reads(new_rig.await?, options, baseline).await,
            Row::Refreshes => throughput::refreshes(new_rig.await?, options, baseline).await,
            Row::Strict => {
                let stack = Stack::start(options, store, Contract::Strict).await?;
                throughput::refreshes(stack, options, baseline).await
            }
            Row::Waiter => latency::waiter(new_rig.await?, options).await,
            Row::Feed => latency::feed(new_rig.await?, options).await,
            Row::History => history::history(new_rig.await?, options).await,
            Row::Start => start::start(&new_rig.await?, options).await,
            Row::Scale => scale::scale(self.large(0).await?, options).await,
            Row::Import => Ok(scale::import(self.large(options.size).await?)),
            Row::Lists => {
                let large = self.large(options.size).await?;
                Ok(scale::lists(large).await?.into_iter().chain(console::pages(large).await?).collect())
            }
            Row::Restart => start::restart(&mut self.large(options.size).await?.stack, options).await,
            Row::Verify => events::verify(self.aged().await?).await,
            Row::Export => events::export(self.aged().await?).await,
            Row::Rebuild => events::rebuild(self.aged().await?).await,
        }
    }

    async fn aged(&mut self) -> Result<&mut Stack> {
        let Options { size, events, .. } = *self.options;
        let large = self.large(size).await?;
        large.age_to(events).await?;
        Ok(&mut large.stack)
    }

    /// The large ledger, with this many connections at least.
    async fn large(&mut self, size: usize) -> Result<&mut LargeLedger> {
        let mut large = match self.large.take() {
            Some(large) => large,
            None => LargeLedger::start(self.options, self.store).await?,
        };
        large.grow_to(size).await?;
        Ok(self.large.insert(large))
    }
}
