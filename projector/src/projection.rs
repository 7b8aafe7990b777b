//! What a projection must do to be run.

use std::time::Duration;

use ledger::{Ledger, Position};

use crate::{
    error::Error,
    model::projection::{ProjectionCursor, ProjectionName},
    store::Writes,
};

/// How many positions one batch covers at most.
const BATCH_POSITIONS: i64 = 3000;

pub(crate) trait Projection: Send + Sync + 'static {
    const NAME: ProjectionName;
    /// Longer pauses make larger and cheaper batches, and later output.
    const LONGEST_PAUSE: Duration;

    /// Takes in the events after `from`, up to `through` at most.
    fn project(
        &mut self,
        ledger: &Ledger,
        from: ProjectionCursor,
        through: Position,
    ) -> impl Future<Output = Result<Output, Error>> + Send;

    /// Runs before the lease is taken. An error says why the projection cannot run now.
    fn prepare(&mut self, _: &Ledger) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    /// How many positions a batch may cover, if the usual number could outlast the lease.
    fn longest_batch(&self) -> Option<i64> {
        None
    }

    /// Whether output that is kept outside the database no longer ends where `at` says.
    fn is_out_of_step(&mut self, _at: ProjectionCursor) -> impl Future<Output = Result<bool, Error>> + Send {
        async { Ok(false) }
    }

    /// Finds where output that is kept outside the database really stands, now that this node takes over.
    fn resume(
        &mut self,
        _: &Ledger,
        at: ProjectionCursor,
    ) -> impl Future<Output = Result<ProjectionCursor, Error>> + Send {
        async move { Ok(at) }
    }
}

pub(crate) struct Output {
    pub reached: ProjectionCursor,
    /// Committed together with the cursor.
    pub writes: Writes,
    /// Whether others wait for this cursor even if there are no writes.
    pub is_awaited: bool,
}

impl Output {
    pub fn new(reached: ProjectionCursor, writes: Writes) -> Self {
        Self { reached, writes, is_awaited: false }
    }
}

/// Where a batch that begins at a cursor ends at the latest.
pub(crate) fn batch_end(from: ProjectionCursor, head: Position) -> Position {
    head.min(Position(from.position.0 + BATCH_POSITIONS))
}
