use std::fmt;

use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{Event, Generation, Name, Need, Secrets, Status, Timestamp, Version};

/// The state that one kind of stream folds its events into.
pub trait Aggregate: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &'static str;
    /// Whether the stream's id follows from what it is about, so that it exists before it has events.
    const HAS_DERIVED_ID: bool = true;
    type Id: Copy + From<Uuid> + Into<Uuid> + fmt::Display + Send + Sync;

    fn apply(&mut self, event: &Event, version: Version, at: Timestamp);

    fn standing(&self) -> Option<(Generation, Status)> {
        None
    }

    /// As last recorded.
    fn need(&self) -> Need {
        Need::NOTHING
    }

    /// Takes the need that the event just applied carries.
    fn set_need(&mut self, _: Need) {}

    /// Destroys whatever this state has no further use for.
    fn forget(&self, _name: &mut Option<Name>, _secrets: &mut Secrets) {}

    /// Whether a row that does not open cannot be made anew from the events: it holds secrets, or grants access.
    fn needs_its_row(&self) -> bool {
        false
    }
}
