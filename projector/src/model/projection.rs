//! Which projections there are, and how far each has come.

use ledger::{Position, words};
use serde::Serialize;
use utoipa::ToSchema;

words!(ProjectionName {
    View = "view",
    Incidents = "incidents",
    /// The counts behind the console's chart.
    Outcomes = "outcomes",
    /// The JetStream stream.
    Nats = "nats",
    /// The key-value bucket.
    NatsView = "nats-view",
    Webhooks = "webhooks",
});

impl ProjectionName {
    /// Whether its output is rows that the API reads, rather than messages for others.
    pub fn is_table(self) -> bool {
        matches!(self, Self::View | Self::Incidents | Self::Outcomes)
    }
}

/// Where a projection goes on from. It names no event, unlike a [`ledger::Cursor`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ProjectionCursor {
    /// Rises with each rebuild or rewind, which voids any batch under way. A table's rows carry theirs.
    pub epoch: i64,
    pub position: Position,
    /// The last sequence that NATS had at this position. A stream with less has lost messages.
    pub sequence: i64,
    /// Up to here, messages are being sent again because an operator asked for it.
    pub repeat_through: Position,
}

impl ProjectionCursor {
    pub fn at(self, position: Position) -> Self {
        Self { position, ..self }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Progress {
    pub name: ProjectionName,
    pub position: Position,
    /// The ledger's newest position.
    pub head: Position,
    /// The age of the oldest event that it has not taken in.
    pub lag_seconds: f64,
    /// The position that a rebuild has reached. Null unless one is under way.
    pub rebuilding: Option<Position>,
}
