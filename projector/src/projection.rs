//! What a projection must do to be run.

use std::time::Duration;

use ledger::{Ledger, Position, Span};

use crate::{
    error::Error,
    model::projection::{ProjectionCursor, ProjectionName},
    store::Writes,
};

/// How many positions one batch covers at most.
pub(crate) const BATCH_POSITIONS: i64 = 3000;

pub(crate) trait Projection: Send + Sync + 'static {
    const NAME: ProjectionName;
    /// Longer pauses make larger and cheaper batches, and later output.
    const LONGEST_PAUSE: Duration;

    /// Takes in the batch's events, or the first of them.
    fn project(&mut self, _: &Ledger, _: Batch) -> impl Future<Output = Result<Output, Error>> + Send;

    /// Runs before the lease is taken. An error says why the projection cannot run now.
    fn prepare(&mut self, _: &Ledger) -> impl Future<Output = Result<(), Error>> + Send {
        async { Ok(()) }
    }

    /// How many positions a batch may cover. It is fewer than usual where those could outlast the lease.
    fn longest_batch(&self) -> i64 {
        BATCH_POSITIONS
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

/// For a projection that writes nothing to the database.
impl From<ProjectionCursor> for Output {
    fn from(reached: ProjectionCursor) -> Self {
        Self { reached, writes: Writes::default(), is_awaited: false }
    }
}

/// The events after a cursor that a projection is given at once.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub from: ProjectionCursor,
    pub span: Span,
}

impl Batch {
    pub fn after(from: ProjectionCursor, longest: i64, head: Position) -> Self {
        Self {
            from,
            span: Span { after: from.position, through: head.min(Position(from.position.0 + longest)) },
        }
    }

    /// The output of having taken in all of it.
    pub fn done(self, writes: Writes) -> Output {
        Output { writes, ..self.from.at(self.span.through).into() }
    }
}
