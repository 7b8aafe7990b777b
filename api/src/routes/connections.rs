use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use ledger::{Timestamp, Version};
use projector::replay::Moment;
use refresher::Stored;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{Caller, ChangeConnections, May, ReadConnections, ReadHistory},
    app::{App, Shared},
    input::{Body, Query, Segment},
    operations::{
        connections::{self, ConnectionView, Listing, Revocation},
        details::ConnectionDetails,
    },
    page::Page,
    problem::{Code, Problem, require},
};

pub(super) async fn view_with_etag(app: &App, caller: &Caller, record: &Stored) -> Result<Response, Problem> {
    Ok(with_etag(record.version, ConnectionView::new(app, record, caller).await?))
}

async fn details_with_etag(app: &App, caller: &Caller, record: &Stored) -> Result<Response, Problem> {
    let details = ConnectionDetails::current(app, caller, record).await?;
    Ok(with_etag(details.connection.version, details))
}

fn with_etag(version: Version, body: impl Serialize) -> Response {
    ([(header::ETAG, format!("\"{version}\""))], Json(body)).into_response()
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct AsOf {
    /// As it was at this time. For auditors and admins.
    at: Option<Timestamp>,
    /// As it was after this many events. For auditors and admins.
    version: Option<Version>,
}

/// Show a connection, as it is or as it was
///
/// A deleted connection's past is still there, under its id.
#[utoipa::path(get, path = "/v1/connections/{c}", operation_id = "get_connection", params(AsOf),
    responses((status = 200, body = ConnectionDetails)))]
pub(super) async fn show(
    State(app): Shared,
    caller: May<ReadConnections>,
    Segment(target): Segment,
    Query(AsOf { at, version }): Query<AsOf>,
) -> Result<Response, Problem> {
    let Some(moment) = at.map(Moment::At).or(version.map(Moment::Version)) else {
        return details_with_etag(&app, &caller, &app.connection(&caller, &target).await?).await;
    };
    let caller = caller.require::<ReadHistory>()?;
    require(at.is_none() || version.is_none(), "Give `at` or `version`, not both.")?;
    let record = app.connection_or_erased(&caller, &target).await?;
    Ok(Json(ConnectionDetails::as_of(&app, &record, moment).await?).into_response())
}

/// List connections
///
/// With `needs`, a page can be short or empty and yet have a `next`.
#[utoipa::path(get, path = "/v1/connections", operation_id = "list_connections", params(Listing),
    responses((status = 200, body = Page<ConnectionView>)))]
pub(super) async fn list(
    State(app): Shared,
    caller: May<ReadConnections>,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<ConnectionView>>, Problem> {
    connections::list(&app, &caller, listing).await.map(Json)
}

/// Revoke a connection: at once here, then at the provider
///
/// The reply says what the provider has confirmed, and until when an access token may still work.
#[utoipa::path(post, path = "/v1/connections/{c}/revoke", operation_id = "revoke_connection",
    request_body = Option<Revocation>, responses((status = 200, body = ConnectionDetails)))]
pub(super) async fn revoke(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    Body(revocation): Body<Revocation>,
) -> Result<Response, Problem> {
    let record = connections::revoke(&app, &caller, &target, revocation).await?;
    details_with_etag(&app, &caller, &record).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SingleActivation {
    /// Even if `handover` gave it away. If its new home has used its token, that can revoke the grant.
    #[serde(default)]
    handed_over: bool,
}

/// End a connection's standby
#[utoipa::path(post, path = "/v1/connections/{c}/activate", operation_id = "activate_connection",
    request_body = Option<SingleActivation>, responses((status = 200, body = ConnectionView)))]
pub(super) async fn activate(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    Body(SingleActivation { handed_over }): Body<SingleActivation>,
) -> Result<Response, Problem> {
    let record = app.connection(&caller, &target).await?;
    view_with_etag(&app, &caller, &app.refresher.activate(record, handed_over, caller.actor()).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Deletion {
    /// `false` leaves the grant alive at the provider.
    revoke: Option<bool>,
}

/// Revoke a connection, then erase its name and secrets
///
/// One whose stored row is damaged is erased too, but cannot be revoked at its provider.
#[utoipa::path(delete, path = "/v1/connections/{c}", operation_id = "delete_connection", params(Deletion),
    responses((status = 204, description = "Erased. Its events stay, under its id.")))]
pub(super) async fn delete(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    Query(Deletion { revoke }): Query<Deletion>,
) -> Result<StatusCode, Problem> {
    // Past the cache, which may still hold what the row was before it was damaged.
    let erased = async {
        let record = app.inspect(&caller, &target).await?;
        Ok::<_, Problem>(app.refresher.erase(record, revoke.unwrap_or(true), caller.actor()).await?)
    };
    let erased = erased.await;
    // A caller takes 404 for done, and the erasure that was read may be one that a failover could still undo.
    if erased.as_ref().is_err_and(|problem| problem.code == Code::NotFound) {
        app.ledger.confirm().await?;
    }
    erased.map(|()| StatusCode::NO_CONTENT)
}
