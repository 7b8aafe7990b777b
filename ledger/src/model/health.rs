//! A provider's health, as the nodes share it.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Aggregate, Cause, Event, ProviderName, Timestamp, Version};

/// What the nodes last agreed of one provider, as one tenant is affected by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderHealth {
    pub down: Option<Cause>,
    pub since: Timestamp,
    /// When its verdicts became provisional, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspected_at: Option<Timestamp>,
    /// Why the config does not fit grants that are stored under this provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<(ProviderName, Cause)>,
}

impl Aggregate for ProviderHealth {
    const KIND: &'static str = "provider";
    type Id = Uuid;

    fn apply(&mut self, event: &Event, _: Version, at: Timestamp) {
        match *event {
            Event::ProviderDown { cause, .. } => (self.down, self.since) = (Some(cause), at),
            Event::ProviderUp { .. } => (self.down, self.since, self.suspected_at) = (None, at, None),
            Event::ProviderSuspected { .. } => self.suspected_at = Some(at),
            Event::ProviderReconfigured { ref provider, cause, .. } => {
                self.mismatch = cause.map(|cause| (provider.clone(), cause));
            }
            _ => {}
        }
    }
}
