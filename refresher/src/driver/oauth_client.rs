//! Serving an OAuth library, whose request is the same whether it has no token, an expired one or a rejected one.

use std::{sync::Arc, time::Duration};

use ledger::Actor;

use super::{Refresher, Stored};
use crate::{Refusal, decide::seems_rejected};

impl Refresher {
    /// The connection with its present token; or with a newer one, if the caller seems to have had that rejected.
    pub async fn token_for_library(
        self: &Arc<Self>,
        mut record: Stored,
        by: Actor,
        mut patience: Duration,
    ) -> Result<Stored, Refusal> {
        if seems_rejected(&record.state, by, self.ledger.now()) {
            let id = record.id;
            if let Ok(newer) = self.refresh(record, None, by, patience).await {
                return Ok(newer);
            }
            // It was only a guess, so the present token is better than an error.
            (record, patience) = (self.ledger.reread(id).await?, Duration::ZERO);
        }
        self.token(record, Duration::ZERO, by, patience).await
    }
}
