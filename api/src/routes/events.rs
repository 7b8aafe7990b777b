use axum::{Json, extract::State};
use ledger::{Connection, Event, Generation, Need, Position, Record, Recorded, Status, Timestamp, Version};
use projector::replay::{self, Entry, Exchange};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{May, ReadHistory},
    app::Shared,
    input::{Query, Segment},
    page::{Limit, Page, cursor},
    problem::Problem,
};

#[derive(Serialize, ToSchema)]
#[schema(as = RecordedEvent)]
pub(super) struct EventView {
    #[serde(flatten)]
    event: Event,
    version: Version,
    position: Position,
    at: Timestamp,
    /// The connection's, after this event.
    generation: Option<Generation>,
    /// The connection's, after this event.
    status: Option<Status>,
    /// The connection's own after this event, if the event changed that.
    #[serde(skip_serializing_if = "Option::is_none")]
    need: Option<Need>,
    /// What happened, in plain words.
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exchange: Option<Exchange>,
    /// What the person who decided wrote, unless it has been erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl EventView {
    pub fn new(
        Entry { recorded, summary, exchange }: Entry,
        connection: Option<&Record<Connection>>,
    ) -> Self {
        let need = recorded.new_need();
        let Recorded { event, version, position, at, standing, .. } = recorded;
        let note = connection.and_then(|record| record.secrets.details.notes.get(&version).cloned());
        let (generation, status) = standing.map(|standing| (standing.generation, standing.status)).unzip();
        Self { event, version, position, at, generation, status, need, summary, exchange, note }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Range {
    /// Only events after this version.
    after: Option<Version>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

/// List a connection's events, oldest first
///
/// A deleted connection's are still there, under its id.
#[utoipa::path(get, path = "/v1/connections/{c}/events", operation_id = "list_connection_events", params(Range),
    responses((status = 200, body = Page<EventView>)))]
pub(super) async fn of_connection(
    State(app): Shared,
    caller: May<ReadHistory>,
    Segment(target): Segment,
    Query(range): Query<Range>,
) -> Result<Json<Page<EventView>>, Problem> {
    let record = app.connection_or_erased(&caller, &target).await?;
    let after = cursor(range.cursor.as_deref())?.map(Version).or(range.after).unwrap_or_default();
    let events = app.ledger.history(record.id.into(), after, range.limit.and_one_more()).await?;
    let Page { items, next } = range.limit.page(events, |last| last.version);
    let entries = Page { items: replay::timeline(&app.ledger, items).await?, next };
    Ok(Json(entries.map(|entry| EventView::new(entry, Some(&record)))))
}
