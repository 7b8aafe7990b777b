use axum::{Json, extract::State, response::Response};
use ledger::{ConnectionId, Name};
use serde::Serialize;
use utoipa::ToSchema;

use super::connections::view_with_etag;
use crate::{
    access::{AllowResends, May},
    app::Shared,
    input::{Body, Segment},
    operations::{
        connections::ConnectionView,
        resends::{self, BulkDecision, Decision},
    },
    page::Page,
    problem::Problem,
};

/// Allow one more send of a token that is held, or that the provider called dead
#[utoipa::path(post, path = "/v1/connections/{c}/resolve", operation_id = "resolve_connection",
    request_body = Decision, responses((status = 200, body = ConnectionView)))]
pub(super) async fn one(
    State(app): Shared,
    caller: May<AllowResends>,
    Segment(target): Segment,
    Body(decision): Body<Decision>,
) -> Result<Response, Problem> {
    view_with_etag(&app, &caller, &resends::allow(&app, &caller, &target, decision).await?).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Resolved {
    id: ConnectionId,
    name: Option<Name>,
}

/// Allow one more send for many held connections
///
/// Each call covers up to 1000 connections. Repeat it with `cursor` until `next` is null.
#[utoipa::path(post, path = "/v1/resolve", operation_id = "resolve_connections", request_body = BulkDecision,
    responses((status = 200, body = Page<Resolved>)))]
pub(super) async fn many(
    State(app): Shared,
    caller: May<AllowResends>,
    Body(decision): Body<BulkDecision>,
) -> Result<Json<Page<Resolved>>, Problem> {
    let page = resends::allow_many(&app, &caller, decision).await?;
    Ok(Json(page.map(|record| Resolved { id: record.id, name: record.name.clone() })))
}
