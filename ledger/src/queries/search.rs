//! Finding events by what their bodies say. No index serves this, so callers bound the range.

use serde::Deserialize;
use uuid::Uuid;

use super::{
    events::select,
    filter::{Common, Order},
};
use crate::{Actor, DeliveryGap, EventFilter, Ledger, ProviderName, Recorded, Row, StoreError};

/// The snapshot of an event's stream, as a column of a filtered row.
pub(super) const SNAPSHOT: &str = "(SELECT snapshot FROM streams s WHERE s.id = e.stream)";

/// The fields by which any event, or a connection's snapshot, names an actor or a provider.
#[derive(Default, Deserialize)]
pub(super) struct Mentions {
    by: Option<Actor>,
    to: Option<Actor>,
    pub provider: Option<ProviderName>,
}

impl Mentions {
    /// Damaged JSON names nobody.
    pub fn of(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }
}

impl Ledger {
    /// The first `limit` events that pass the filter and involve the actor and the provider, if given.
    ///
    /// An actor is involved in what it did, received or may have received, and in its own making and removal. A
    /// provider is involved in the events that name it, and in all those of the connections that are now with it.
    pub async fn search_events(
        &self,
        mut filter: EventFilter<'_>,
        actor: Option<Actor>,
        provider: Option<&ProviderName>,
        limit: u32,
    ) -> Result<Vec<Recorded>, StoreError> {
        let mut query = select(&[Recorded::COLUMNS, if provider.is_some() { SNAPSHOT } else { "''" }]);
        if let Some(tenant) = filter.tenant.take() {
            // Delivery gaps belong to every tenant.
            query = query.push("AND (tenant = ? OR stream = ?)").bind(tenant).bind(DeliveryGap::STREAM);
        }
        let read = |row: &Row, Common { body, .. }: Common| {
            let (stream, snapshot): (Uuid, _) = (row.get(5)?, row.get(12).unwrap_or_default());
            let Mentions { by, to, provider: named } = Mentions::of(body);
            let actors = [by, to, Some(Actor::Key(stream.into()))];
            let has_actor = actor.is_none() || stream == DeliveryGap::STREAM || actors.contains(&actor);
            let has_provider = provider.is_none()
                || named.as_ref() == provider
                || Mentions::of(snapshot).provider.as_ref() == provider;
            (has_actor && has_provider).then(|| row.get(0)).transpose()
        };
        self.read_filtered(query, filter, Order::OldestFirst, limit, read).await
    }
}
