//! The periods in which tokens were served and the records of who got them may be lost. They hold for all tenants.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Aggregate, Event, Ledger, StoreError, Tenant, Timestamp, Version};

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

impl Ledger {
    pub async fn record_delivery_gap(
        &self,
        DeliveryGap { since, until }: DeliveryGap,
    ) -> Result<(), StoreError> {
        let record = self.get_or_new::<DeliveryGaps>(DeliveryGap::STREAM, &Tenant::default()).await?;
        self.append(record, |_| Some(Event::DeliveriesLost { since, until })).await.map(drop)
    }

    /// Oldest first.
    pub async fn delivery_gaps(&self) -> Result<Vec<DeliveryGap>, StoreError> {
        let events = self.history(DeliveryGap::STREAM, Version(0), u32::MAX).await?;
        let gaps = events.into_iter().filter_map(|recorded| match recorded.event {
            Event::DeliveriesLost { since, until } => Some(DeliveryGap { since, until }),
            _ => None,
        });
        Ok(gaps.collect())
    }
}
