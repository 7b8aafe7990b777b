//! Finding events by what their bodies say. No index serves this, so callers bound the range.

use serde::Deserialize;
use uuid::Uuid;

use super::filter::{Common, Order};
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

    /// Skips the parsing, which is most of a search's cost, where the text cannot name what is wanted.
    fn if_containing(json: &str, wanted: &str) -> Self {
        if json.contains(wanted) { Self::of(json) } else { Self::default() }
    }
}

impl Ledger {
    /// The first `limit` events that pass the filter and involve the actor and the provider, if given.
    ///
    /// An actor is involved in what it did, received or may have received, and in its own making and removal. A
    /// provider is involved in the events that name it, and in all those of the connections that are now with it.
    pub async fn search_events(
        &self,
        filter: EventFilter<'_>,
        actor: Option<Actor>,
        provider: Option<&ProviderName>,
        limit: u32,
    ) -> Result<Vec<Recorded>, StoreError> {
        let actor_text = actor.map(|actor| actor.to_string()).unwrap_or_default();
        let read = |row: &Row, Common { body, .. }: Common| {
            let (stream, snapshot) = (row.get(5)?, row.get(12).unwrap_or_default());
            let is_wanted = actor.is_none_or(|actor| involves(actor, &actor_text, stream, body))
                && provider.is_none_or(|provider| names(body, provider) || names(snapshot, provider));
            is_wanted.then(|| Recorded::from_row(row)).transpose()
        };
        let columns = [Recorded::COLUMNS, if provider.is_some() { SNAPSHOT } else { "''" }];
        self.read_filtered(filter, &columns, Order::OldestFirst, limit, read).await
    }
}

fn names(json: &str, provider: &ProviderName) -> bool {
    Mentions::if_containing(json, provider.as_str()).provider.as_ref() == Some(provider)
}

fn involves(actor: Actor, actor_text: &str, stream: Uuid, body: &str) -> bool {
    let Mentions { by, to, .. } = Mentions::if_containing(body, actor_text);
    stream == DeliveryGap::STREAM || [by, to, Some(Actor::Key(stream.into()))].contains(&Some(actor))
}
