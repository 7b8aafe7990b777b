use std::time::Duration;

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use ledger::{ConnectionId, Extra, Generation, Need, Scopes, StoreError, Timestamp, Token};
use refresher::{Refresher, Refusal, Stored};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{GetTokens, May},
    app::{App, Shared},
    input::{Body, Query, Segment},
    problem::Problem,
};

#[derive(Serialize, ToSchema)]
struct AccessToken<'a> {
    access_token: &'a str,
    /// `Bearer`, or `DPoP` if each request needs a proof.
    token_type: &'a str,
    /// Null if it is not known to expire.
    expires_at: Option<Timestamp>,
    /// It is not replaced before then, unless a caller asks or the grant ends. Null if it is not known to expire.
    use_until: Option<Timestamp>,
    generation: Generation,
    #[schema(value_type = Vec<String>)]
    scopes: Scopes,
    connection_id: ConnectionId,
    #[schema(value_type = Object)]
    extra: &'a Extra,
}

/// The only way by which a token leaves through the API.
pub(super) fn access_token(record: &Stored) -> Result<&str, StoreError> {
    let token = record.state.tokens.access.and_then(|token| record.secrets.token(token));
    token
        .map(Token::expose)
        .ok_or_else(|| StoreError::Damaged(format!("{} lacks its access token", record.id)))
}

/// Adds to a refusal what the connection needs, as it would be shown.
pub(super) async fn explain_refusal(
    app: &App,
    id: ConnectionId,
    served: Result<Stored, Refusal>,
) -> Result<Stored, Problem> {
    let refusal = match served {
        Ok(record) => return Ok(record),
        Err(refusal @ (Refusal::Store(_) | Refusal::Invalid(_) | Refusal::Overloaded)) => {
            return Err(refusal.into());
        }
        Err(refusal) => refusal,
    };
    let need = Box::pin(async { app.refresher.need(&*app.ledger.reread(id).await?).await }).await?;
    let Need { needs, cause } = if need == Need::NOTHING { refusal.need() } else { need };
    let mut problem = Problem::from(refusal);
    (problem.needs, problem.cause) = (Some(needs), cause);
    Err(problem)
}

fn token_reply(app: &App, record: &Stored) -> Result<Response, Problem> {
    let tokens = &record.state.tokens;
    let reply = AccessToken {
        access_token: access_token(record)?,
        token_type: if tokens.bound { "DPoP" } else { "Bearer" },
        expires_at: tokens.expires_at,
        use_until: app.refresher.situation(&record.state).use_until(),
        generation: record.state.generation,
        scopes: tokens.scopes.clone().unwrap_or_default(),
        connection_id: record.id,
        extra: &record.secrets.details.extra,
    };
    Ok(Json(reply).into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Freshness {
    /// Seconds that the token should still be good for. No more than half its lifetime is asked of it.
    #[serde(default)]
    min_ttl: u64,
}

/// Get an access token, refreshing if needed
#[utoipa::path(get, path = "/v1/connections/{c}/token", operation_id = "get_token", params(Freshness),
    responses((status = 200, body = AccessToken)))]
pub(super) async fn token(
    State(app): Shared,
    caller: May<GetTokens>,
    Segment(target): Segment,
    Query(Freshness { min_ttl }): Query<Freshness>,
) -> Result<Response, Problem> {
    let record = app.connection(&caller, &target).await?;
    let id = record.id;
    let served =
        app.refresher.token(record, Duration::from_secs(min_ttl), caller.actor(), app.caller_wait).await;
    token_reply(&app, &explain_refusal(&app, id, served).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rejection {
    /// The generation that an API just rejected. If a newer one exists, nothing is sent.
    generation: Option<Generation>,
}

/// Get a newer access token
#[utoipa::path(post, path = "/v1/connections/{c}/refresh", operation_id = "refresh_token",
    request_body = Option<Rejection>, responses((status = 200, body = AccessToken)))]
pub(super) async fn refresh(
    State(app): Shared,
    caller: May<GetTokens>,
    Segment(target): Segment,
    Body(Rejection { generation }): Body<Rejection>,
) -> Result<Response, Problem> {
    let record = app.connection(&caller, &target).await?;
    let id = record.id;
    let served = app.refresher.refresh(record, generation, caller.actor(), app.caller_wait).await;
    token_reply(&app, &explain_refusal(&app, id, served).await?)
}

/// The request that the caller is about to make with the access token.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ProofRequest {
    method: String,
    url: String,
    /// The resource server's `DPoP-Nonce`, if it has given one.
    nonce: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Proof<'a> {
    /// For the `DPoP` header.
    proof: String,
    /// The token that the proof is for: `Authorization: DPoP <access_token>`.
    access_token: &'a str,
    generation: Generation,
}

/// Get a DPoP proof for one request, with its access token
#[utoipa::path(post, path = "/v1/connections/{c}/proof", operation_id = "get_proof",
    request_body = ProofRequest, responses((status = 200, body = Proof)))]
pub(super) async fn proof(
    State(app): Shared,
    caller: May<GetTokens>,
    Segment(target): Segment,
    Body(request): Body<ProofRequest>,
) -> Result<Response, Problem> {
    let record = app.connection(&caller, &target).await?;
    let id = record.id;
    let served = app.refresher.token(record, Duration::ZERO, caller.actor(), app.caller_wait).await;
    let record = explain_refusal(&app, id, served).await?;
    let proof = Refresher::proof(&record, &request.method, &request.url, request.nonce.as_deref())?;
    Ok(Json(Proof { proof, access_token: access_token(&record)?, generation: record.state.generation })
        .into_response())
}
