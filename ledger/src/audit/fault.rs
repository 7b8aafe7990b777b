//! What a check can find.

use serde::Serialize;
use uuid::Uuid;

use crate::{Position, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("position {position}: {problem}")]
pub struct Fault {
    pub position: Position,
    pub problem: Problem,
    pub stream: Option<Uuid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    #[error("the event is missing")]
    Missing,
    #[error("the event was changed, inserted or moved, or the one before it in its stream is gone")]
    Altered,
    #[error("the event's type or fingerprint columns differ from its body")]
    Mislabelled,
    #[error("the event is not the one that was committed here: events were moved, or removed and renumbered")]
    Displaced,
    #[error("an event lies before position 1 or past the head")]
    Stray,
    #[error("the head does not name the last event")]
    Head,
    #[error("the events from here to the next checkpoint are not the ones that it signed")]
    Diverged,
    #[error("a checkpoint kept outside shows events from here on, which were cut off or lost in a restore")]
    CutOff,
    #[error("a checkpoint kept outside, which ends here, was altered or is another ledger's")]
    ForeignCheckpoint,
    #[error("the stream has events but no row")]
    RowMissing,
    #[error("the stream's row was changed or forged: its seal does not open")]
    RowAltered,
    #[error("the stream's row was rolled back to before this event")]
    RowBehind,
    #[error("the stream's row shows events that the ledger no longer has")]
    RowAhead,
    #[error("the stream's row is not what its events lead to")]
    RowDiffers,
}

impl Problem {
    pub(super) fn at(self, position: Position) -> Fault {
        Fault { position, problem: self, stream: None }
    }

    pub(super) fn in_stream(self, stream: Uuid, position: Position) -> Fault {
        Fault { stream: Some(stream), ..self.at(position) }
    }
}

/// Why a check ended early: it found something, or it could not look.
#[derive(Debug, thiserror::Error)]
pub(super) enum CheckError {
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error(transparent)]
    Store(#[from] StoreError),
}
