//! Counts how refreshes end: over time for the console's chart, and in total for each provider's track record.

use std::{collections::BTreeMap, time::Duration};

use ledger::{Ledger, ProviderName, StoreError, Tenant, Timestamp};

pub use crate::model::outcomes::{Counts, Period, TrackRecord};
use crate::{
    error::Error,
    model::{outcomes::Bucket, projection::ProjectionName},
    projection::{Batch, Output, Projection},
    store,
};

pub(crate) struct Outcomes;

impl Projection for Outcomes {
    const NAME: ProjectionName = ProjectionName::Outcomes;
    const LONGEST_PAUSE: Duration = Duration::from_secs(1);

    async fn project(&mut self, ledger: &Ledger, batch: Batch) -> Result<Output, Error> {
        let outcomes = ledger.refresh_outcomes(batch.span).await?;
        let (mut slots, mut records) = (BTreeMap::<_, Bucket>::new(), BTreeMap::<_, TrackRecord>::new());
        for outcome in &outcomes {
            let source = (&outcome.tenant, &outcome.provider);
            records.entry(source).or_default().count(outcome);
            for period in Period::ALL {
                let (slot, start_ms) = period.place(outcome.at.ms());
                let bucket = slots.entry((source, period.as_str(), slot)).or_default();
                bucket.take(Bucket { start_ms, counts: outcome.result.into() });
            }
        }
        let writes = store::outcomes::add_buckets(batch.from.epoch, slots)
            .and(store::outcomes::add_track_records(batch.from.epoch, records));
        Ok(batch.done(writes))
    }
}

/// One tenant's counts over a period that ends now.
pub struct Tally {
    starts: Vec<Timestamp>,
    by_provider: BTreeMap<ProviderName, BTreeMap<Timestamp, Counts>>,
}

impl Tally {
    /// Does not wait for the projection, so the last second or so may be missing.
    pub async fn read(ledger: &Ledger, tenant: &Tenant, period: Period) -> Result<Self, StoreError> {
        let by_provider = store::outcomes::buckets(ledger, tenant, period).await?;
        Ok(Self { starts: period.starts(ledger.now()).collect(), by_provider })
    }

    /// Every bucket's start and counts, oldest first: of one provider, or of all together.
    pub fn series(&self, provider: Option<&ProviderName>) -> Vec<(Timestamp, Counts)> {
        let chosen = self.by_provider.iter().filter(|(name, _)| provider.is_none_or(|only| only == *name));
        let counts_at = |start| chosen.clone().filter_map(|(_, buckets)| buckets.get(start)).copied().sum();
        self.starts.iter().map(|start| (*start, counts_at(start))).collect()
    }
}
