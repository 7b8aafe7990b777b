use axum::{Json, extract::State};
use ledger::{Actor, ApiKey, Token};
use projector::replay::Trace;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{May, ReadHistory},
    app::Shared,
    input::Body,
    problem::{Code, Problem, require},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Suspect {
    /// An access or refresh token. It is neither stored nor sent anywhere.
    #[schema(value_type = String)]
    token: Token,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Traced {
    #[serde(flatten)]
    trace: Trace,
    /// The traces of up to 9 other connections that have held it, as when one was deleted and stored again.
    also_held_by: Vec<Trace>,
}

/// Say whose a token is, who received it and what became of it
///
/// Any token that the tenant ever held is found, superseded and erased ones too.
#[utoipa::path(post, path = "/v1/trace", operation_id = "trace_token", request_body = Suspect,
    responses((status = 200, body = Traced)))]
#[expect(clippy::disallowed_methods, reason = "the keys are those that the caller's trace names")]
pub(super) async fn trace(
    State(app): Shared,
    caller: May<ReadHistory>,
    Body(Suspect { token }): Body<Suspect>,
) -> Result<Json<Traced>, Problem> {
    require(!token.expose().is_empty(), "token: this is empty")?;
    let mut traces = app.traces(&caller, token.expose()).await?;
    for trace in &mut traces {
        for recipient in trace.recipients.iter_mut().chain(&mut trace.access_recipients) {
            if let Actor::Key(id) = recipient.key {
                let key = app.ledger.inspect::<ApiKey>(id).await?;
                recipient.name = key.and_then(|key| key.secrets.details.label.clone());
            }
        }
    }
    traces.sort_by_key(|trace| !trace.live);
    let mut traces = traces.into_iter();
    let trace = traces.next().ok_or_else(|| {
        Code::NotFound
            .because("This tenant has never held that token. Give it whole, with no `Bearer` or quotes.")
    })?;
    Ok(Json(Traced { trace, also_held_by: traces.collect() }))
}
