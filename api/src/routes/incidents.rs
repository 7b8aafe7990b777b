use std::sync::Arc;

use axum::{Json, extract::State};
use ledger::{
    Connection, ConnectionId, Event, Name, Owner, Position, ProviderHealth, ProviderName, Record, StoreError,
    Tenant,
};
use projector::incidents::{self, Filter, Incident, IncidentStatus, Kind};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    App, Shared,
    auth::Auditor,
    input::{Body, Note, Query, Segment},
    page::{Limit, Page, cursor},
    problem::{Code, Problem, invalid},
};

pub(super) fn routes() -> super::Routes {
    super::Routes::new()
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(acknowledge))
        .routes(routes!(resolve))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    kind: Option<Kind>,
    status: Option<IncidentStatus>,
    connection_id: Option<ConnectionId>,
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

/// List incidents, newest first
#[utoipa::path(get, path = "/v1/incidents", operation_id = "list_incidents", params(Listing),
    responses((status = 200, body = Page<Incident>)))]
pub(crate) async fn list(
    State(app): Shared,
    caller: Auditor,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<Incident>>, Problem> {
    let Listing { kind, status, connection_id: connection, provider, owner, cursor: before, limit } = listing;
    let filter = Filter { kind, status, connection, provider, owner };
    let before = cursor(before.as_deref())?.map(Position);
    let mut found =
        incidents::list(&app.ledger, &caller.tenant, &filter, before, limit.and_one_more()).await?;
    incidents::advise(&app.ledger, &caller.tenant, &mut found).await?;
    Ok(Json(limit.page(found, |last| last.evidence.position)))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct IncidentView {
    #[serde(flatten)]
    pub incident: Incident,
    /// Null for an incident about a whole provider, and once the connection is erased.
    pub connection_name: Option<Name>,
    pub acknowledged_note: Option<String>,
    pub resolved_note: Option<String>,
}

/// Show an incident, with its notes
#[utoipa::path(get, path = "/v1/incidents/{id}", operation_id = "show_incident",
    responses((status = 200, body = IncidentView)))]
pub(crate) async fn show(
    State(app): Shared,
    caller: Auditor,
    id: Segment,
) -> Result<Json<IncidentView>, Problem> {
    Ok(Json(view(&app, &caller.tenant, &id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Remark {
    note: Option<Note>,
}

/// Acknowledge an incident: someone is on it
#[utoipa::path(post, path = "/v1/incidents/{id}/acknowledge", operation_id = "acknowledge_incident",
    request_body = Remark, responses((status = 200, body = IncidentView)))]
pub(crate) async fn acknowledge(
    State(app): Shared,
    caller: Auditor,
    id: Segment,
    Body(remark): Body<Remark>,
) -> Result<Json<IncidentView>, Problem> {
    take_step(&app, &caller, &id, IncidentStatus::Acknowledged, remark).await.map(Json)
}

/// Resolve an incident
///
/// This changes nothing about the connection or its tokens.
#[utoipa::path(post, path = "/v1/incidents/{id}/resolve", operation_id = "resolve_incident",
    request_body = Remark, responses((status = 200, body = IncidentView)))]
pub(crate) async fn resolve(
    State(app): Shared,
    caller: Auditor,
    id: Segment,
    Body(remark): Body<Remark>,
) -> Result<Json<IncidentView>, Problem> {
    take_step(&app, &caller, &id, IncidentStatus::Resolved, remark).await.map(Json)
}

/// A step is taken once. Repeating it changes nothing, and is refused if that would drop a different note.
async fn take_step(
    app: &App,
    caller: &Auditor,
    id: &Segment,
    to: IncidentStatus,
    remark: Remark,
) -> Result<IncidentView, Problem> {
    let note = remark.note.map(|note| note.0);
    let mut shown = view(app, &caller.tenant, id).await?;
    if ![to, IncidentStatus::Resolved].contains(&shown.incident.status) {
        let (incident, by) = (shown.incident.id, caller.actor);
        let event = match to {
            IncidentStatus::Resolved => Event::IncidentResolved { incident, by },
            _ => Event::IncidentAcknowledged { incident, by },
        };
        record(app, &shown.incident, event, note.as_deref()).await?;
        shown = view(app, &caller.tenant, id).await?;
    }
    let (step, kept) = match to {
        IncidentStatus::Resolved => (shown.incident.resolved, &shown.resolved_note),
        _ => (shown.incident.acknowledged, &shown.acknowledged_note),
    };
    match shown.incident.status {
        _ if step.is_some() && (note.is_none() || note == *kept) => Ok(shown),
        status if step.is_some() || status == IncidentStatus::Resolved => {
            Err(Code::IncidentStepTaken.because(format!("This incident is already {status}.")))
        }
        _ => Err(Code::StoreUnavailable
            .because("The step is recorded, and will show once the incidents catch up.")),
    }
}

/// In the stream of the connection or provider that the incident is about.
async fn record(app: &App, incident: &Incident, event: Event, note: Option<&str>) -> Result<(), Problem> {
    if let Some(id) = incident.connection_id {
        let connection = app.ledger.reread::<Connection>(id).await?;
        if connection.state.erased && note.is_some() {
            return Err(invalid(
                "note: the connection is erased, so no note can be kept; repeat this without one",
            ));
        }
        app.refresher.annotate(connection, event, note).await?;
    } else {
        loop {
            let health = subject(app, incident).await?;
            let mut draft = health.draft(app.ledger.now());
            draft.push_noted(event.clone(), note);
            if app.ledger.commit(draft).await?.is_ok() {
                break;
            }
        }
    }
    // The head may still be short of this commit if other nodes' came just before.
    Ok(app.ledger.catch_up().await?)
}

async fn view(app: &App, tenant: &Tenant, id: &Segment) -> Result<IncidentView, Problem> {
    let missing = || Code::NotFound.because("There is no such incident.");
    let id = id.0.parse().map_err(|_| missing())?;
    let mut incident = incidents::get(&app.ledger, tenant, id).await?.ok_or_else(missing)?;
    incidents::advise(&app.ledger, tenant, std::slice::from_mut(&mut incident)).await?;
    // Another node may have worked out a step that this one has not heard of, with its note.
    app.ledger.catch_up().await?;
    let (connection_name, mut notes) = match incident.connection_id {
        Some(id) => {
            let connection = app.ledger.reread_or_stand_in::<Connection>(id).await?;
            (connection.name.clone(), connection.secrets.details.notes.clone())
        }
        None => (None, subject(app, &incident).await?.secrets.details.notes.clone()),
    };
    let [acknowledged_note, resolved_note] =
        [incident.acknowledged, incident.resolved].map(|step| notes.remove(&step?.version));
    Ok(IncidentView { incident, connection_name, acknowledged_note, resolved_note })
}

/// The stream that keeps the steps of an incident with no connection. One about the whole ledger goes under the
/// empty name, which no provider can have.
async fn subject(app: &App, incident: &Incident) -> Result<Arc<Record<ProviderHealth>>, StoreError> {
    app.ledger.health(&incident.tenant, &incident.provider.clone().unwrap_or_default()).await
}
