use axum::{Json, extract::State};
use projector::incidents::{Incident, IncidentStatus};

use crate::{
    access::{HandleIncidents, May},
    app::Shared,
    input::{Body, Query, Segment},
    operations::incidents::{self, IncidentView, Listing, StepNote},
    page::Page,
    problem::Problem,
};

/// List incidents, newest first
#[utoipa::path(get, path = "/v1/incidents", operation_id = "list_incidents", params(Listing),
    responses((status = 200, body = Page<Incident>)))]
pub(super) async fn list(
    State(app): Shared,
    caller: May<HandleIncidents>,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<Incident>>, Problem> {
    incidents::list(&app, &caller, listing).await.map(Json)
}

/// Show an incident, with its notes
#[utoipa::path(get, path = "/v1/incidents/{id}", operation_id = "show_incident",
    responses((status = 200, body = IncidentView)))]
pub(super) async fn show(
    State(app): Shared,
    caller: May<HandleIncidents>,
    Segment(id): Segment,
) -> Result<Json<IncidentView>, Problem> {
    incidents::show(&app, &caller, &id).await.map(Json)
}

/// Acknowledge an incident: someone is on it
#[utoipa::path(post, path = "/v1/incidents/{id}/acknowledge", operation_id = "acknowledge_incident",
    request_body = StepNote, responses((status = 200, body = IncidentView)))]
pub(super) async fn acknowledge(
    State(app): Shared,
    caller: May<HandleIncidents>,
    Segment(id): Segment,
    Body(note): Body<StepNote>,
) -> Result<Json<IncidentView>, Problem> {
    incidents::take_step(&app, &caller, &id, IncidentStatus::Acknowledged, note).await.map(Json)
}

/// Resolve an incident
///
/// This changes nothing about the connection or its tokens.
#[utoipa::path(post, path = "/v1/incidents/{id}/resolve", operation_id = "resolve_incident",
    request_body = StepNote, responses((status = 200, body = IncidentView)))]
pub(super) async fn resolve(
    State(app): Shared,
    caller: May<HandleIncidents>,
    Segment(id): Segment,
    Body(note): Body<StepNote>,
) -> Result<Json<IncidentView>, Problem> {
    incidents::take_step(&app, &caller, &id, IncidentStatus::Resolved, note).await.map(Json)
}
