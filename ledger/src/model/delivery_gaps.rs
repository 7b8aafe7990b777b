//! The periods in which tokens were served and the records of who got them may be lost. They hold for all tenants.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Aggregate, Event, Timestamp, Version};

/// In this period, a key may have read a token with no record of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
pub struct DeliveryGap {
    pub since: Timestamp,
    pub until: Timestamp,
}

impl DeliveryGap {
    pub const STREAM: Uuid = Uuid::from_bytes(*b"gaps in delivery");
}

/// Only forensics asks for the gaps, and it reads the events, so the snapshot holds nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct DeliveryGaps {}

impl Aggregate for DeliveryGaps {
    const KIND: &'static str = "delivery_gaps";
    type Id = Uuid;

    fn apply(&mut self, _: &Event, _: Version, _: Timestamp) {}
}
