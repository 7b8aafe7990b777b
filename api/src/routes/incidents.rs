use axum::{Json, extract::State};
use ledger::{ConnectionId, Owner, Position, ProviderName};
use projector::incidents::{self, Filter, Incident, IncidentStatus, Kind};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    Shared,
    auth::Auditor,
    input::Query,
    page::{Limit, Page, cursor},
    problem::Problem,
};

pub(super) fn routes() -> super::Routes {
    super::Routes::new().routes(utoipa_axum::routes!(list))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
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
pub(super) async fn list(
    State(app): Shared,
    caller: Auditor,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<Incident>>, Problem> {
    let Listing { kind, status, connection_id: connection, provider, owner, cursor: before, limit } = listing;
    let filter = Filter { kind, status, connection, provider, owner };
    let before = cursor(before.as_deref())?.map(Position);
    let found = incidents::list(&app.ledger, &caller.tenant, &filter, before, limit.and_one_more()).await?;
    Ok(Json(limit.page(found, |last| last.evidence.position)))
}
