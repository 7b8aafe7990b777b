//! Feeds a projection the ledger's events in order. An event that fails is retried, never skipped.

use std::{mem, time::Duration};

use ledger::{Cursor, Ledger, Position, Sql, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, ProjectionName,
    checkpoint::{Checkpoint, LEASE},
};

/// How many positions one pass covers at most.
const BATCH: i64 = 3000;
/// A busy projection rests this many times as long as it worked, which leaves the cores to the refreshes.
const REST_FACTOR: u32 = 8;
const SHORTEST_REST: Duration = Duration::from_millis(5);
/// How long progress may go unsaved when there is no output to commit with it. Each save is a durable commit.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// How soon a node tries again after a failure, or for a lease that another holds.
const RECHECK: Duration = Duration::from_millis(500);
/// How often an idle node looks whether a checkpoint was moved back or output was lost.
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(crate) trait Projection: Send + Sync + 'static {
    const NAME: ProjectionName;
    /// Longer rests make larger and cheaper batches, and later output.
    const LONGEST_REST: Duration;

    /// Takes in the events after `from`, up to `through` at most.
    fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> impl Future<Output = Result<Output, Error>> + Send;

    /// Before each turn, and without the lease. An error says why the projection cannot run now.
    fn prepare(&mut self, _: &Ledger) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    /// How many positions a pass may cover, if the usual number could outlast the lease.
    fn longest_pass(&self) -> Option<i64> {
        None
    }

    /// For output that is kept outside the database: whether it no longer ends where `at` says.
    fn is_out_of_step(&mut self, _at: Checkpoint) -> impl Future<Output = Result<bool, Error>> + Send {
        async { Ok(false) }
    }

    /// For output that is kept outside the database: where it really stands, now that this node takes over.
    fn resume(
        &mut self,
        _: &Ledger,
        at: Checkpoint,
    ) -> impl Future<Output = Result<Checkpoint, Error>> + Send {
        async move { Ok(at) }
    }
}

pub(crate) struct Output {
    pub reached: Checkpoint,
    /// Committed together with the checkpoint.
    pub statements: Vec<Sql>,
    /// Whether others wait for this checkpoint even if there are no statements.
    pub is_awaited: bool,
}

impl Output {
    pub fn new(reached: Checkpoint, statements: Vec<Sql>) -> Self {
        Self { reached, statements, is_awaited: false }
    }
}

/// Where a pass that begins at a checkpoint ends at the latest.
pub(crate) fn pass_end(from: Checkpoint, head: Position) -> Position {
    head.min(Position(from.position.0 + BATCH))
}

pub(crate) struct Runner<P> {
    ledger: Ledger,
    projection: P,
}

/// A spell of holding the lease.
struct Turn {
    reached: Checkpoint,
    /// What `reached` rests on: the head as it was before the latest pass.
    head: Cursor,
    saved: Checkpoint,
    saved_at: Instant,
}

/// Why a turn ended before its work did.
enum Interruption {
    /// Someone else moved the checkpoint, the lease ran out, or the ledger was rewound.
    Overtaken,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl<P: Projection> Runner<P> {
    pub async fn new(ledger: Ledger, projection: P) -> Result<Self, StoreError> {
        Checkpoint::create(&ledger, P::NAME.as_str()).await?;
        Ok(Self { ledger, projection })
    }

    pub async fn run(mut self, stopping: CancellationToken) {
        let mut complaint = None;
        while let Some(result) = stopping.run_until_cancelled(self.take_turn()).await {
            let Err(Interruption::Failed(error)) = result else {
                complaint = None;
                continue;
            };
            if complaint.replace(error.to_string()) != complaint {
                tracing::warn!(projection = %P::NAME, %error, "stalled, and retrying");
            }
            stopping.run_until_cancelled(sleep(RECHECK)).await;
        }
        self.release().await;
    }

    /// Waits for work and for the lease, then works for as long as there is some.
    async fn take_turn(&mut self) -> Result<(), Interruption> {
        self.projection.prepare(&self.ledger).await?;
        let seen = Checkpoint::read(&self.ledger, P::NAME.as_str()).await?;
        if !self.projection.is_out_of_step(seen).await? && !self.has_work(seen.position, IDLE_CHECK).await {
            return Ok(());
        }
        let Some(taken) = Checkpoint::take(&self.ledger, P::NAME.as_str()).await? else {
            sleep(RECHECK).await;
            return Ok(());
        };
        let result = self
            .work(Turn { reached: taken, head: Cursor::default(), saved: taken, saved_at: Instant::now() })
            .await;
        if let Err(Interruption::Failed(_)) = result {
            // Another node may be better placed.
            self.release().await;
        }
        result
    }

    async fn work(&mut self, mut turn: Turn) -> Result<(), Interruption> {
        turn.reached = self.projection.resume(&self.ledger, turn.saved).await?;
        if turn.reached != turn.saved {
            self.save(&mut turn, Vec::new()).await?;
        }
        loop {
            if self.has_work(turn.reached.position, SAVE_INTERVAL).await {
                let started = Instant::now();
                self.catch_up(&mut turn).await?;
                let rest = (started.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, P::LONGEST_REST);
                self.rest(&mut turn, rest).await?;
            } else if turn.reached != turn.saved {
                self.save(&mut turn, Vec::new()).await?;
            } else if turn.saved_at.elapsed() > IDLE_CHECK {
                return Ok(());
            }
        }
    }

    /// Up to the head as it is now, or to where the projection has to wait for another.
    async fn catch_up(&mut self, turn: &mut Turn) -> Result<(), Interruption> {
        let earlier = mem::replace(&mut turn.head, self.ledger.confirmed_head().await?);
        if turn.reached != turn.saved && !self.ledger.holds(earlier).await? {
            return Err(Interruption::Overtaken);
        }
        let head = turn.head.position;
        while turn.reached.position < head {
            if turn.saved_at.elapsed() > LEASE {
                return Err(Interruption::Overtaken);
            }
            let limit =
                self.projection.longest_pass().map(|length| Position(turn.reached.position.0 + length));
            let through = pass_end(turn.reached, head.min(limit.unwrap_or(head)));
            let Output { reached, statements, is_awaited } =
                self.projection.project(&self.ledger, turn.reached, through).await?;
            turn.reached = reached;
            if is_awaited || !statements.is_empty() || turn.saved_at.elapsed() > SAVE_INTERVAL {
                self.save(turn, statements).await?;
            }
            if reached.position < through {
                break;
            }
        }
        Ok(())
    }

    /// Keeps the lease meanwhile.
    async fn rest(&self, turn: &mut Turn, mut left: Duration) -> Result<(), Interruption> {
        while !left.is_zero() {
            if turn.saved_at.elapsed() > RECHECK {
                self.save(turn, Vec::new()).await?;
            }
            sleep(left.min(RECHECK)).await;
            left = left.saturating_sub(RECHECK);
        }
        Ok(())
    }

    async fn save(&self, turn: &mut Turn, output: Vec<Sql>) -> Result<(), Interruption> {
        let saved_at = Instant::now();
        if !turn.saved.advance(&self.ledger, P::NAME.as_str(), turn.reached, turn.head, output).await? {
            return Err(Interruption::Overtaken);
        }
        (turn.saved, turn.saved_at) = (turn.reached, saved_at);
        Ok(())
    }

    async fn has_work(&self, after: Position, patience: Duration) -> bool {
        timeout(patience, self.ledger.head().wait_for(|head| *head > after)).await.is_ok()
    }

    async fn release(&self) {
        let _ = timeout(RECHECK, Checkpoint::release(&self.ledger, P::NAME.as_str())).await;
    }
}
