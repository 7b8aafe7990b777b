//! A ledger that grows by import, and that several rows share because growing takes long.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    load::{self, Until},
    options::Options,
    stack::{Connection, Contract, Stack, Store},
};

pub struct LargeLedger {
    pub stack: Stack,
    /// Spread evenly over the first import.
    pub working_set: Vec<Connection>,
    pub size: usize,
    pub imports: Imports,
}

#[derive(Default)]
pub struct Imports {
    pub elapsed: Duration,
    /// How much longer the projections took.
    pub settling: Duration,
    pub peak_mib: f64,
}

impl LargeLedger {
    /// With a tenth of its final size.
    pub async fn start(options: &Options, store: Store) -> Result<Self> {
        let stack = Stack::start(options, store, Contract::Grace).await?;
        let mut large = Self { stack, working_set: Vec::new(), size: 0, imports: Imports::default() };
        large.working_set = large.import(options.size / 10, options.connections).await?;
        Ok(large)
    }

    pub async fn grow_to(&mut self, size: usize) -> Result<()> {
        if size > self.size {
            self.import(size - self.size, 0).await?;
        }
        Ok(())
    }

    /// Refreshes the working set until the ledger has this many events.
    pub async fn age_to(&mut self, events: usize) -> Result<()> {
        while self.stack.count_events().await? < events as u64 {
            load::refreshes(&self.stack, &self.working_set, Until::Rounds(5)).await?;
        }
        self.stack.settle().await
    }

    /// Gives a sample of what it imported.
    async fn import(&mut self, count: usize, sample_size: usize) -> Result<Vec<Connection>> {
        let mut file = BufWriter::new(File::create(self.stack.home.path("import.jsonl"))?);
        let mut sample = Vec::new();
        for number in 0..count {
            let connection = self.stack.authorize();
            let mut line = connection.authorization();
            line["name"] = connection.name.as_str().into();
            writeln!(file, "{line}")?;
            if sample.len() * count < (number + 1) * sample_size {
                sample.push(connection);
            }
        }
        // Or the system would write it out during the import.
        file.into_inner()?.sync_all()?;

        let events = self.stack.count_events().await?;
        let import = self.stack.command(&["import", "import.jsonl"], &self.stack.service_key).await?;
        let ended = Instant::now();
        self.stack.settle().await?;
        self.imports.settling += ended.elapsed();
        self.imports.elapsed += import.elapsed;
        self.imports.peak_mib = self.imports.peak_mib.max(import.peak_mib);
        let stored = self.stack.count_events().await? - events - 1;
        ensure!(stored >= count as u64, "an import of {count} connections stored {stored}");
        self.size += count;
        Ok(sample)
    }
}
