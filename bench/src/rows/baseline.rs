//! The SQL alone, with one caller for each transaction: no HTTP, no sealing and no provider.

use anyhow::{Context, Result};

use crate::{figure::Figure, options::Options, postgres::Postgres};

/// Each in operations per second.
#[derive(Clone, Copy)]
pub struct Baseline {
    pub reads: f64,
    pub refreshes: f64,
}

impl Baseline {
    /// How many times as fast the whole product should be.
    pub const TARGET_RATIO: f64 = 1.5;

    pub async fn measure(options: &Options) -> Result<Self> {
        let postgres = Postgres::start().await?;
        postgres.psql(include_str!("../../baseline/schema.sql")).await?;
        let (callers, seconds) = (options.callers.to_string(), options.seconds.to_string());
        let arguments = ["-n", "-M", "prepared", "-c", &callers, "-j", "1", "-T", &seconds];
        let rate = async |script| {
            let output = postgres.pgbench(&arguments, script).await?;
            let rate =
                output.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
            rate.with_context(|| format!("pgbench gave no rate: {output}"))
        };
        Ok(Self {
            reads: rate(include_str!("../../baseline/read.sql")).await?,
            refreshes: rate(include_str!("../../baseline/refresh.sql")).await?,
        })
    }

    pub fn figures(self) -> Vec<Figure> {
        vec![Figure::new("reads", self.reads, "/s"), Figure::new("refreshes", self.refreshes, "/s")]
    }
}
