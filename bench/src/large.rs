//! A ledger that grows by import, and that several rows share because growing takes long.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::{
    deployment::{Connection, Contract, Deployment, Store},
    load::{self, Until},
    options::Options,
};

pub struct LargeLedger {
    pub deployment: Deployment,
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
        let deployment = Deployment::start(options, store, Contract::Grace).await?;
        let mut large = Self { deployment, working_set: Vec::new(), size: 0, imports: Imports::default() };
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
        while self.deployment.count_events().await? < events as u64 {
            load::refreshes(&self.deployment, &self.working_set, Until::Rounds(5)).await?;
        }
        self.deployment.settle().await
    }

    /// Gives a sample of what it imported.
    async fn import(&mut self, count: usize, sample_size: usize) -> Result<Vec<Connection>> {
        let mut file = BufWriter::new(File::create(self.deployment.home.path("import.jsonl"))?);
        let mut sample = Vec::new();
        for number in 0..count {
            let connection = self.deployment.authorize();
            let mut line = connection.authorization();
            line["name"] = connection.name.as_str().into();
            writeln!(file, "{line}")?;
            if sample.len() * count < (number + 1) * sample_size {
                sample.push(connection);
            }
        }
        // Or the system would write it out during the import.
        file.into_inner()?.sync_all()?;

        let events = self.deployment.count_events().await?;
        let import =
            self.deployment.command(&["import", "import.jsonl"], &self.deployment.service_key).await?;
        let ended = Instant::now();
        self.deployment.settle().await?;
        self.imports.settling += ended.elapsed();
        self.imports.elapsed += import.elapsed;
        self.imports.peak_mib = self.imports.peak_mib.max(import.peak_mib);
        let stored = self.deployment.count_events().await? - events - 1;
        ensure!(stored >= count as u64, "an import of {count} connections stored {stored}");
        self.size += count;
        Ok(sample)
    }
}
