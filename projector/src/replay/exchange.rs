//! The attempt that an event belongs to.

use ledger::{Actor, AttemptId, Event, NodeId};
use serde::Serialize;
use utoipa::ToSchema;

/// The attempt that an event begins or concludes.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Exchange {
    pub asked_by: Actor,
    /// The node that sent the token.
    pub node: NodeId,
    /// From the send to this event. Null on the send itself.
    pub took_ms: Option<i64>,
}

/// The attempt that the event gives an outcome of.
pub(super) fn concluded(event: &Event) -> Option<AttemptId> {
    match *event {
        Event::Succeeded { attempt, .. }
        | Event::Failed { attempt, .. }
        | Event::Uncertain { attempt, .. }
        | Event::LateAnswer { attempt, .. } => Some(attempt),
        Event::Revoked { attempt, .. } => attempt,
        _ => None,
    }
}
