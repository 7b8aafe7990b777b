use std::collections::HashMap;

use axum::{Json, extract::State};
use ledger::{
    Actor, Connection, ConnectionId, Event, KeyId, Ledger, Name, Position, ProviderName, Record, Recorded,
    StoreError, Timestamp,
};
use projector::replay::{self, Search};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{May, ReadHistory},
    app::Shared,
    input::Query,
    page::{Limit, Page, cursor},
    problem::{Problem, invalid, require},
    routes::events::EventView,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Filters {
    since: Option<Timestamp>,
    /// Exclusive.
    until: Option<Timestamp>,
    /// An event's type, such as `Revoked`.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Events that name this provider, and all of the connections that are now with it.
    provider: Option<ProviderName>,
    /// What this key did or received: its id, or `admin`, `operator` or `system`.
    key: Option<Actor>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FoundEvent {
    connection_id: Option<ConnectionId>,
    /// The connection's, unless it has been erased.
    name: Option<Name>,
    /// The key that was made or removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    key_id: Option<KeyId>,
    #[serde(flatten)]
    event: EventView,
}

/// Search the tenant's events, oldest first
///
/// One request reads 20,000 positions at most, so a page may be short or empty. Go on until `next` is null.
#[utoipa::path(get, path = "/v1/events", operation_id = "search_events", params(Filters),
    responses((status = 200, body = Page<FoundEvent>)))]
pub(super) async fn search(
    State(app): Shared,
    caller: May<ReadHistory>,
    Query(filters): Query<Filters>,
) -> Result<Json<Page<FoundEvent>>, Problem> {
    let Filters { since, until, kind, provider, key, cursor: after, limit } = filters;
    kind.as_deref().map(check_type).transpose()?;
    require(since.zip(until).is_none_or(|(since, until)| since <= until), "until: this is before `since`")?;
    let after = cursor(after.as_deref())?.map(Position);
    let search = Search { since, until, kind, provider, key };
    let found = app.events(&caller, &search, after, limit.and_one_more()).await?;
    let Page { items, next } = limit.page(found.events, |last| last.position);
    let next = next.or(found.more_after.map(|position| position.to_string()));

    let connections = connections_of(&app.ledger, &items).await?;
    let entries = Page { items: replay::timeline(&app.ledger, items).await?, next };
    Ok(Json(entries.map(|entry| {
        let Recorded { stream, ref event, .. } = entry.recorded;
        let connection = connections.get(&stream.into());
        FoundEvent {
            connection_id: connection.map(|record| record.id),
            name: connection.and_then(|record| record.name.clone()),
            key_id: matches!(event, Event::KeyCreated { .. } | Event::KeyRemoved { .. })
                .then(|| stream.into()),
            event: EventView::new(entry, connection),
        }
    })))
}

/// A misspelt type would find nothing, which looks like an answer. Serde has the list of the real ones.
fn check_type(kind: &str) -> Result<(), Problem> {
    let complaint = Event::deserialize(json!({ "type": kind })).err().map(|error| error.to_string());
    match complaint.as_deref().and_then(|complaint| complaint.rsplit_once("expected one of")) {
        Some((_, types)) => Err(invalid(format!("type: expected one of{types}"))),
        None => Ok(()),
    }
}

async fn connections_of(
    ledger: &Ledger,
    events: &[Recorded],
) -> Result<HashMap<ConnectionId, Record<Connection>>, StoreError> {
    let ids: Vec<_> = events.iter().map(|recorded| recorded.stream.into()).collect();
    Ok(ledger.get_all(&ids).await?.into_iter().map(|record| (record.id, record)).collect())
}
