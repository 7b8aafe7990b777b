//! The ledger's own stream: its rewinds, its becoming a copy, and its key rotations.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Aggregate, Event, LedgerId, Timestamp, Version, WitnessKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Continuity {
    pub halt: Option<Halt>,
    /// When the last rewind was recorded. What any witness saw before then is accounted for.
    pub rewound_at: Option<Timestamp>,
    pub sealing_key: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy_identity: Option<LedgerId>,
    /// It has been declared a copy, and some connections may not be on standby yet.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_copying: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halt {
    /// A token that arrived after this is surely unspent.
    pub since: Timestamp,
    /// A witness saw an event that is gone, so nobody can vouch that nothing was lost.
    pub is_proven: bool,
}

impl Aggregate for Continuity {
    const KIND: &'static str = "ledger";
    type Id = Uuid;

    fn apply(&mut self, event: &Event, _: Version, at: Timestamp) {
        match *event {
            Event::Padding { halts: true } => self.halt = Some(Halt { since: at, is_proven: true }),
            Event::RewindDetected { witness, .. } => {
                let is_proof = !matches!(witness, WitnessKind::Backup | WitnessKind::Operator);
                self.halt = Some(Halt {
                    since: at,
                    is_proven: is_proof || self.halt.is_some_and(|halt| halt.is_proven),
                });
                // After a mere suspicion, a witness that turns up is still news.
                self.rewound_at = self.halt.filter(|halt| halt.is_proven).map(|_| at).or(self.rewound_at);
            }
            Event::RewindRecovered { doubted } => {
                self.rewound_at =
                    self.halt.take().filter(|_| doubted).map(|halt| halt.since).or(self.rewound_at);
            }
            Event::CopyBegun { identity } => (self.copy_identity, self.is_copying) = (Some(identity), true),
            // What the original did after the backup is no loss to the copy.
            Event::CopyCompleted => (self.is_copying, self.halt, self.rewound_at) = (false, None, Some(at)),
            Event::Rekeyed { sealing_key } => self.sealing_key = Some(sealing_key),
            _ => {}
        }
    }
}
