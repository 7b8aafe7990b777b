//! The view that lists are filtered by: each connection's tenant, status, need, provider, owner and tags.

use std::time::Duration;

use ledger::{Ledger, StoreError};

use crate::{
    error::Error,
    model::{projection::ProjectionName, view::Changes},
    projection::{Batch, Output, Projection},
    store,
};
pub use crate::{
    model::view::{Filter, Start},
    store::view::list,
};

/// The tables are analyzed after this many authorizations in a row, and at each doubling of that.
const ANALYZE_AFTER: usize = 8192;

#[derive(Default)]
pub(crate) struct View {
    /// Authorizations in the batches since the last that had none.
    arrivals: usize,
}

impl View {
    /// Postgres would count an import's rows a minute later, and until then plan each list as if it had a dozen.
    async fn note_arrivals(&mut self, ledger: &Ledger, count: usize) -> Result<(), StoreError> {
        let before = self.arrivals / ANALYZE_AFTER;
        self.arrivals = if count == 0 { 0 } else { self.arrivals + count };
        let has_doubled = (self.arrivals / ANALYZE_AFTER).checked_ilog2() > before.checked_ilog2();
        if has_doubled {
            store::view::analyze(ledger).await?;
        }
        Ok(())
    }
}

impl Projection for View {
    const NAME: ProjectionName = ProjectionName::View;
    const LONGEST_PAUSE: Duration = Duration::from_millis(250);

    async fn project(&mut self, ledger: &Ledger, batch: Batch) -> Result<Output, Error> {
        let changes = Changes::of(ledger.connection_changes(batch.span).await?);
        let arrivals = changes.patches.values().filter(|patch| patch.provider.is_some()).count();
        self.note_arrivals(ledger, arrivals).await?;
        Ok(batch.done(store::view::apply(batch.from.epoch, &changes)))
    }
}
