//! Serving an OAuth library, whose request is the same whether it has no token, an expired one or a rejected one.

use std::{sync::Arc, time::Duration};

use ledger::Actor;

use super::{Refresher, Stored};
use crate::{
    Refusal,
    decide::{SHORTEST_HOLD, Want},
};

impl Refresher {
    /// The connection with its present token; or with a newer one, if the caller seems to have had that rejected.
    pub async fn token_for_library(
        self: &Arc<Self>,
        mut record: Stored,
        by: Actor,
        patience: Duration,
    ) -> Result<Stored, Refusal> {
        // So near its end, a token can neither be promised to this caller nor be taken from the others yet.
        let time_left = self.situation(&record.state).use_until().map(|until| until.since(self.ledger.now()));
        if let Some(left) = time_left.filter(|left| !left.is_zero() && *left < SHORTEST_HOLD) {
            tokio::time::sleep(left + Duration::from_millis(1)).await;
            self.ledger.catch_up().await?;
            record = self.ledger.reread(record.id).await?;
        } else if self.situation(&record.state).seems_rejected(by) {
            let id = record.id;
            if let Ok(newer) = self.refresh(record, None, by, patience).await {
                return Ok(newer);
            }
            // It was only a guess, so the present token is better than an error.
            record = self.ledger.reread(id).await?;
            return self.token(record, Duration::ZERO, by, Duration::ZERO).await;
        }
        let want = Want {
            holds_token: true,
            ..Want::new(by, record.state.generation, self.ledger.now() + patience)
        };
        self.satisfy(record, want).await
    }
}
