use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use ledger::{
    Connection, ConnectionId, Generation, Name, Owner, ProviderName, Record, RevocationStatus, RevokeReason,
    Status, Timestamp, Version, words,
};
use projector::view::{self, Filter, Start};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    App, Shared,
    auth::{AnyRole, Service},
    input::{Body, Query, Segment},
    page::{Limit, Page, cursor},
    problem::{Problem, invalid},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Connection)]
pub(super) struct ConnectionView {
    id: ConnectionId,
    name: Option<Name>,
    provider: ProviderName,
    owner: Option<Owner>,
    status: Status,
    /// Uncertain, and the provider's contract offers no safe recovery.
    held: bool,
    generation: Generation,
    version: Version,
    scopes: Vec<String>,
    expires_at: Option<Timestamp>,
    refresh_expires_at: Option<Timestamp>,
    last_success_at: Option<Timestamp>,
    revoked_reason: Option<RevokeReason>,
    provider_revocation: Option<RevocationStatus>,
}

impl ConnectionView {
    pub fn new(app: &App, record: &Record<Connection>) -> Self {
        let state = &record.state;
        Self {
            id: record.id,
            name: record.name.clone(),
            provider: state.provider.clone(),
            owner: state.owner.clone(),
            status: state.status(),
            held: app.refresher.is_held(state),
            generation: state.generation,
            version: record.version,
            scopes: state.tokens.scopes.clone().unwrap_or_default(),
            expires_at: state.tokens.expires_at,
            refresh_expires_at: state.tokens.refresh_expires_at,
            last_success_at: state.last_success_at,
            revoked_reason: state.revoked,
            provider_revocation: state.provider_revocation(),
        }
    }
}

/// The connection, with its version as the ETag.
pub(super) fn tagged(app: &App, record: &Record<Connection>) -> Response {
    ([(header::ETAG, format!("\"{}\"", record.version))], Json(ConnectionView::new(app, record)))
        .into_response()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoParameters {}

/// Show a connection
#[utoipa::path(get, path = "/v1/connections/{c}", operation_id = "get_connection",
    responses((status = 200, body = ConnectionView)))]
pub(super) async fn show(
    State(app): Shared,
    caller: AnyRole,
    target: Segment,
    _: Query<NoParameters>,
) -> Result<Response, Problem> {
    Ok(tagged(&app, &*app.connection(&caller.tenant, &target).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    status: Option<Status>,
    /// Only names that begin so, in order of name. Otherwise the oldest connection comes first.
    prefix: Option<String>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

/// List connections
#[utoipa::path(get, path = "/v1/connections", operation_id = "list_connections", params(Listing),
    responses((status = 200, body = Page<ConnectionView>)))]
pub(super) async fn list(
    State(app): Shared,
    caller: AnyRole,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<ConnectionView>>, Problem> {
    let Listing { provider, owner, status, prefix, cursor: after, limit } = listing;
    let start = match &prefix {
        Some(prefix) if prefix.contains(char::is_control) => {
            return Err(invalid("prefix: no name has control characters"));
        }
        Some(prefix) => Start::Named { prefix, after: cursor(after.as_deref())? },
        None => Start::After(cursor(after.as_deref())?),
    };
    let filter = Filter { provider, owner, status };
    let records = view::list(&app.ledger, &caller.tenant, &filter, start, limit.and_one_more()).await?;
    let page = limit.page(records, |last| match &last.name {
        Some(name) if prefix.is_some() => name.to_string(),
        _ => last.id.to_string(),
    });
    Ok(Json(page.map(|record| ConnectionView::new(&app, &record))))
}

words!(Reason {
    Logout = "logout",
    Compromised = "compromised",
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Revocation {
    /// `logout` unless given.
    reason: Option<Reason>,
}

/// Revoke a connection: at once here, then at the provider
#[utoipa::path(post, path = "/v1/connections/{c}/revoke", operation_id = "revoke_connection",
    request_body = Option<Revocation>, responses((status = 200, body = ConnectionView)))]
pub(super) async fn revoke(
    State(app): Shared,
    caller: Service,
    target: Segment,
    Body(Revocation { reason }): Body<Revocation>,
) -> Result<Response, Problem> {
    let reason =
        if reason == Some(Reason::Compromised) { RevokeReason::Compromised } else { RevokeReason::Logout };
    let record = app.connection(&caller.tenant, &target).await?;
    Ok(tagged(&app, &*app.refresher.revoke(record, reason, caller.actor).await?))
}

/// End a connection's standby
#[utoipa::path(post, path = "/v1/connections/{c}/activate", operation_id = "activate_connection",
    responses((status = 200, body = ConnectionView)))]
pub(super) async fn activate(
    State(app): Shared,
    caller: Service,
    target: Segment,
) -> Result<Response, Problem> {
    let record = app.connection(&caller.tenant, &target).await?;
    Ok(tagged(&app, &*app.refresher.activate(record, caller.actor).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Deletion {
    /// `false` leaves the grant alive at the provider.
    revoke: Option<bool>,
}

/// Revoke a connection, then erase its name and secrets
#[utoipa::path(delete, path = "/v1/connections/{c}", operation_id = "delete_connection", params(Deletion),
    responses((status = 204, description = "Erased. Its events stay, under its id.")))]
pub(super) async fn delete(
    State(app): Shared,
    caller: Service,
    target: Segment,
    Query(Deletion { revoke }): Query<Deletion>,
) -> Result<StatusCode, Problem> {
    let record = app.connection(&caller.tenant, &target).await?;
    app.refresher.erase(record, revoke.unwrap_or(true), caller.actor).await?;
    Ok(StatusCode::NO_CONTENT)
}
