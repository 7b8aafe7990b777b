//! Feeds a projection the ledger's events in order. An event that fails is retried, never skipped.

use std::time::Duration;

use ledger::{Ledger, Position, Sql, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Error,
    checkpoint::{Checkpoint, LEASE},
};

/// How many positions one pass covers at most.
const BATCH: i64 = 3000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// How often a node looks at a checkpoint that it does not hold, or that has nothing to do.
const RECHECK: Duration = Duration::from_millis(500);

pub(crate) trait Projection: Send + Sync + 'static {
    /// How long it may rest between passes when busy. Longer rests make larger and cheaper batches.
    const LONGEST_PAUSE: Duration;

    fn name(&self) -> &str;

    /// Takes in the events after `from`, up to `through` at most.
    fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> impl Future<Output = Result<Output, Error>> + Send;
}

pub(crate) struct Output {
    pub through: Position,
    /// Committed together with the checkpoint.
    pub statements: Vec<Sql>,
}

pub(crate) struct Runner<P> {
    ledger: Ledger,
    projection: P,
    name: String,
}

impl<P: Projection> Runner<P> {
    pub async fn new(ledger: Ledger, projection: P) -> Result<Self, StoreError> {
        let name = projection.name().to_owned();
        Checkpoint::create(&ledger, &name).await?;
        Ok(Self { ledger, projection, name })
    }

    pub async fn run(mut self, stopping: CancellationToken) {
        let mut is_failing = false;
        while let Some(result) = stopping.run_until_cancelled(self.take_turn()).await {
            if let Err(error) = &result {
                if !is_failing {
                    tracing::warn!(projection = self.name, %error, "stalled, and retrying");
                }
                // Another node may be better placed.
                self.release().await;
                stopping.run_until_cancelled(sleep(RECHECK)).await;
            }
            is_failing = result.is_err();
        }
        self.release().await;
    }

    /// Waits for work and for the lease, then works for as long as there is some.
    async fn take_turn(&mut self) -> Result<(), Error> {
        let position = Checkpoint::read(&self.ledger, &self.name).await?.position;
        self.note_lag(position);
        if !self.has_work(position, RECHECK * 2).await {
            return Ok(());
        }
        let Some(mut checkpoint) = Checkpoint::take(&self.ledger, &self.name).await? else {
            sleep(RECHECK).await;
            return Ok(());
        };
        while self.has_work(checkpoint.position, LEASE / 2).await {
            let (started, head) = (Instant::now(), *self.ledger.head().borrow());
            let Some(next) = self.pass(checkpoint, head).await? else { break };
            let has_backlog = next.position.0 - checkpoint.position.0 == BATCH;
            if !has_backlog {
                sleep((started.elapsed() * 8).clamp(SHORTEST_PAUSE, P::LONGEST_PAUSE)).await;
            }
            checkpoint = next;
        }
        Ok(())
    }

    /// Nothing, if the checkpoint was moved meanwhile.
    async fn pass(&mut self, from: Checkpoint, head: Position) -> Result<Option<Checkpoint>, Error> {
        let through = head.min(Position(from.position.0 + BATCH));
        let output = self.projection.project(&self.ledger, from, through).await?;
        self.note_lag(output.through);
        Ok(from.advance(&self.ledger, &self.name, output.through, output.statements).await?)
    }

    async fn has_work(&self, after: Position, patience: Duration) -> bool {
        timeout(patience, self.ledger.head().wait_for(|head| *head > after)).await.is_ok()
    }

    async fn release(&self) {
        let _ = timeout(RECHECK, Checkpoint::release(&self.ledger, &self.name)).await;
    }

    fn note_lag(&self, position: Position) {
        let lag = (self.ledger.head().borrow().0 - position.0).max(0);
        metrics::gauge!("token_ledger_projection_lag_events", "projection" => self.name.clone())
            .set(lag as f64);
    }
}
