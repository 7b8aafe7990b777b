//! Feeds a projection the ledger's events in order. An event that fails is retried, never skipped.

use std::{mem, time::Duration};

use ledger::{Ledger, Position, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    error::Error,
    model::projection::ProjectionCursor,
    projection::{Batch, Output, Projection},
    store::{StoredCursor, Writes, cursors::LEASE},
};

/// A busy projection pauses for this many times as long as it worked, which leaves the cores to the refreshes.
const PAUSE_FACTOR: u32 = 8;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// How long progress may go unsaved when there is no output to commit with it. Each save is a durable commit.
const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// How soon a node tries again after a failure, or for a lease that another holds.
const RECHECK: Duration = Duration::from_millis(500);
/// How often an idle node looks whether a cursor was moved back or output was lost.
const IDLE_CHECK: Duration = Duration::from_secs(1);

pub(crate) struct Runner<P> {
    ledger: Ledger,
    projection: P,
    cursor: StoredCursor,
}

/// Where the work stands while this node holds the lease.
struct Lease {
    reached: ProjectionCursor,
    /// The head as it was before the latest batch. `reached` is valid only while the ledger holds that event.
    head: ledger::Cursor,
    saved: ProjectionCursor,
    saved_at: Instant,
}

/// Why the work stopped early.
enum Interruption {
    /// Someone else moved the cursor, the lease ran out, or the ledger was rewound.
    Preempted,
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl<P: Projection> Runner<P> {
    pub async fn new(ledger: Ledger, projection: P) -> Result<Self, StoreError> {
        let cursor = StoredCursor::named(&ledger, P::NAME);
        cursor.create().await?;
        Ok(Self { ledger, projection, cursor })
    }

    pub async fn run(mut self, stopping: CancellationToken) {
        let mut last_error = None;
        while let Some(result) = stopping.run_until_cancelled(self.lease_and_work()).await {
            let Err(Interruption::Failed(error)) = result else {
                last_error = None;
                continue;
            };
            let text = Some(error.to_string());
            if text != last_error {
                tracing::warn!(projection = %P::NAME, %error, "stalled, and retrying");
            }
            last_error = text;
            stopping.run_until_cancelled(sleep(RECHECK)).await;
        }
        self.release().await;
    }

    /// Waits for work and for the lease, then works for as long as there is some.
    async fn lease_and_work(&mut self) -> Result<(), Interruption> {
        self.projection.prepare(&self.ledger).await?;
        let seen = self.cursor.read().await?;
        if !self.projection.is_out_of_step(seen).await? && !self.has_work(seen.position, IDLE_CHECK).await {
            return Ok(());
        }
        let Some(taken) = self.cursor.take_lease().await? else {
            sleep(RECHECK).await;
            return Ok(());
        };
        let result = self.work(taken).await;
        if let Err(Interruption::Failed(_)) = result {
            // Another node may be better placed.
            self.release().await;
        }
        result
    }

    async fn work(&mut self, saved: ProjectionCursor) -> Result<(), Interruption> {
        let mut lease = Lease { reached: saved, head: Default::default(), saved, saved_at: Instant::now() };
        lease.reached = self.projection.resume(&self.ledger, lease.saved).await?;
        if lease.reached != lease.saved {
            self.save(&mut lease, Writes::default()).await?;
        }
        loop {
            if self.has_work(lease.reached.position, SAVE_INTERVAL).await {
                let started = Instant::now();
                self.catch_up(&mut lease).await?;
                let pause = (started.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, P::LONGEST_PAUSE);
                self.pause(&mut lease, pause).await?;
            } else if lease.reached != lease.saved {
                self.save(&mut lease, Writes::default()).await?;
            } else if lease.saved_at.elapsed() > IDLE_CHECK {
                return Ok(());
            }
        }
    }

    /// Projects up to the head as it is now, or to where the projection has to wait for another.
    async fn catch_up(&mut self, lease: &mut Lease) -> Result<(), Interruption> {
        let earlier = mem::replace(&mut lease.head, self.ledger.confirmed_head().await?);
        if lease.reached != lease.saved && !self.ledger.holds(earlier).await? {
            return Err(Interruption::Preempted);
        }
        let head = lease.head.position;
        while lease.reached.position < head {
            if lease.saved_at.elapsed() > LEASE {
                return Err(Interruption::Preempted);
            }
            let batch = Batch::after(lease.reached, self.projection.longest_batch(), head);
            let Output { reached, writes, is_awaited } = self.projection.project(&self.ledger, batch).await?;
            lease.reached = reached;
            if is_awaited || !writes.is_empty() || lease.saved_at.elapsed() > SAVE_INTERVAL {
                self.save(lease, writes).await?;
            }
            if reached.position < batch.span.through {
                break;
            }
        }
        Ok(())
    }

    /// Sleeps, and renews the lease meanwhile.
    async fn pause(&self, lease: &mut Lease, mut left: Duration) -> Result<(), Interruption> {
        while !left.is_zero() {
            if lease.saved_at.elapsed() > RECHECK {
                self.save(lease, Writes::default()).await?;
            }
            sleep(left.min(RECHECK)).await;
            left = left.saturating_sub(RECHECK);
        }
        Ok(())
    }

    async fn save(&self, lease: &mut Lease, output: Writes) -> Result<(), Interruption> {
        let saved_at = Instant::now();
        let is_committed = self.cursor.advance(lease.saved, lease.reached, lease.head, output).await?;
        if !is_committed {
            return Err(Interruption::Preempted);
        }
        (lease.saved, lease.saved_at) = (lease.reached, saved_at);
        Ok(())
    }

    async fn has_work(&self, after: Position, wait: Duration) -> bool {
        timeout(wait, self.ledger.head().wait_for(|head| *head > after)).await.is_ok()
    }

    async fn release(&self) {
        let _ = timeout(RECHECK, self.cursor.release_lease()).await;
    }
}
