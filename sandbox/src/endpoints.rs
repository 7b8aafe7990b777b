//! The provider's HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::behaviour::{Behaviour, Rotation};
use crate::fault::{Canned, Fault};
use crate::listener::Reset;
use crate::registry::{DEFAULT_ACCOUNT, Fields, Refusal, Registry};
use crate::token::{GrantId, Kind, Token};

pub(crate) type Shared = Arc<Mutex<Registry>>;

type Answer = Result<Json<Value>, Canned>;

pub(crate) fn router(registry: Shared) -> Router {
    Router::new()
        .route("/token", post(token))
        .route("/revoke", post(revoke))
        .route("/introspect", post(introspect))
        .route("/me", get(me))
        .route("/grants", post(authorize))
        .with_state(registry)
}

async fn token(State(registry): State<Shared>, headers: HeaderMap, body: Bytes) -> Response {
    let form = Form::parse(&headers, &body);
    let presented = form.field("refresh_token").unwrap_or_default();
    let (token, fault, delay) = {
        let mut registry = registry.lock();
        let token = registry.present(presented, form.extra_fields());
        let fault = registry.faults.take(token.map(|token| token.grant));
        let delay = registry.delay().filter(|_| !fault.as_ref().is_some_and(Fault::is_from_gateway));
        (token, fault, delay)
    };
    delay_one_way(delay).await;
    let response = answer(&registry, &form, token, fault).await;
    delay_one_way(delay).await;
    response
}

/// Waits for half of the round trip.
async fn delay_one_way(delay: Option<Duration>) {
    if let Some(delay) = delay {
        tokio::time::sleep(delay / 2).await;
    }
}

async fn answer(registry: &Shared, form: &Form, token: Option<Token>, fault: Option<Fault>) -> Response {
    let presented = form.field("refresh_token").unwrap_or_default();
    let rotate = || exchange(&mut registry.lock(), form, token);
    let quoting =
        |canned: Canned| Canned { body: canned.body.replace("{refresh_token}", presented), ..canned };

    match fault {
        None => rotate().into_response(),
        Some(Fault::HoldRequest(gate)) => {
            gate.pass().await;
            rotate().into_response()
        }
        Some(Fault::HoldReply(gate)) => {
            let answer = rotate();
            gate.pass().await;
            answer.into_response()
        }
        Some(Fault::RotateThenReset) => (Extension(Reset), rotate()).into_response(),
        Some(Fault::RotateThen(canned)) => {
            let _lost = rotate();
            quoting(canned).into_response()
        }
        Some(Fault::EditReply(edit)) => {
            let mut answer = rotate();
            if let Ok(Json(reply)) = &mut answer {
                edit(reply);
            }
            answer.into_response()
        }
        Some(Fault::Answer(canned)) => quoting(canned).into_response(),
        Some(Fault::Swallow) => std::future::pending().await,
    }
}

fn exchange(registry: &mut Registry, form: &Form, token: Option<Token>) -> Answer {
    form.authenticate(&registry.behaviour)?;
    if form.required("grant_type")? != "refresh_token" {
        return Err(Canned::error(400, "unsupported_grant_type", "only refresh_token is supported"));
    }
    form.required("refresh_token")?;
    let token = token.ok_or(Refusal::InvalidGrant)?;
    registry.exchange(token)?;
    let with_refresh_token = registry.behaviour.rotation != Rotation::Omit;
    Ok(token_reply(registry, token.grant, with_refresh_token))
}

async fn revoke(State(registry): State<Shared>, headers: HeaderMap, body: Bytes) -> Result<(), Canned> {
    let form = Form::parse(&headers, &body);
    let gate = registry.lock().faults.revocation_gate.clone();
    if let Some(gate) = gate {
        gate.pass().await;
    }
    let mut registry = registry.lock();
    form.authenticate(&registry.behaviour)?;
    registry.surrender(form.required("token")?);
    Ok(())
}

async fn introspect(State(registry): State<Shared>, headers: HeaderMap, body: Bytes) -> Answer {
    let form = Form::parse(&headers, &body);
    let registry = registry.lock();
    form.authenticate(&registry.behaviour)?;
    Ok(Json(json!({ "active": registry.active_kind(form.required("token")?).is_some() })))
}

async fn me(State(registry): State<Shared>, headers: HeaderMap) -> Answer {
    let bearer =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let registry = registry.lock();
    if let Some(token) = bearer.filter(|token| registry.active_kind(token) == Some(Kind::Access)) {
        return Ok(Json(json!({ "sub": registry.account_of(token) })));
    }
    let refusal = Canned::error(401, "invalid_token", "the access token is not valid");
    Err(refusal.header("www-authenticate", r#"Bearer error="invalid_token""#))
}

async fn authorize(
    State(registry): State<Shared>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let mut registry = registry.lock();
    let grant = registry.authorize(Form::parse(&headers, &body).field("account").unwrap_or(DEFAULT_ACCOUNT));
    (StatusCode::CREATED, token_reply(&registry, grant, true))
}

pub(crate) fn token_reply(registry: &Registry, grant: GrantId, with_refresh_token: bool) -> Json<Value> {
    let tokens = registry.live_tokens(grant);
    let mut reply = json!({ "access_token": tokens.access_token, "token_type": "Bearer" });
    if with_refresh_token {
        reply["refresh_token"] = tokens.refresh_token.into();
    }
    if let Some(lifetime) = registry.behaviour.lifetime {
        reply["expires_in"] = lifetime.as_secs().into();
    }
    if let Some(left) = registry.refresh_time_left(grant) {
        // To the nearest second, so that a new token states its whole lifetime.
        reply["refresh_token_expires_in"] = left.saturating_add(Duration::from_millis(500)).as_secs().into();
    }
    if registry.behaviour.id_token {
        reply["id_token"] = id_token(registry.account(grant), &registry.behaviour.client_id).into();
    }
    Json(reply)
}

fn id_token(account: &str, client_id: &str) -> String {
    let claims = json!({ "sub": account, "aud": client_id, "email": format!("{account}@example.com") });
    let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    format!("{}.{}.", encode(json!({ "alg": "none" })), encode(claims))
}

/// A client's request: its form, and the id and secret in its Basic header.
struct Form {
    fields: Fields,
    basic: Option<(String, String)>,
}

impl Form {
    fn parse(headers: &HeaderMap, body: &[u8]) -> Self {
        Self {
            fields: form_urlencoded::parse(body).into_owned().collect(),
            basic: basic_credentials(headers),
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn required(&self, name: &str) -> Result<&str, Canned> {
        self.field(name).ok_or_else(|| Canned::error(400, "invalid_request", &format!("{name} is missing")))
    }

    fn extra_fields(&self) -> Fields {
        self.fields.iter().filter(|(key, _)| key != "grant_type" && key != "refresh_token").cloned().collect()
    }

    fn authenticate(&self, client: &Behaviour) -> Result<(), Canned> {
        let credentials = match (&self.basic, self.field("client_secret")) {
            (Some((id, secret)), None) => Some((id.as_str(), secret.as_str())),
            (None, Some(secret)) => self.field("client_id").map(|id| (id, secret)),
            // RFC 6749, section 2.3, allows one method in a request.
            (Some(_), Some(_)) | (None, None) => None,
        };
        if credentials == Some((&client.client_id, &client.client_secret)) {
            Ok(())
        } else {
            Err(Canned::error(401, "invalid_client", "client authentication failed"))
        }
    }
}

/// Both halves are form-encoded before they are joined (RFC 6749, section 2.3.1).
fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let encoded = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    let joined = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let decode =
        |half: &str| form_urlencoded::parse(half.as_bytes()).next().map(|(text, _)| text.into_owned());
    let (id, secret) = joined.split_once(':')?;
    decode(id).zip(decode(secret))
}

impl From<Refusal> for Canned {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::InvalidGrant => Self::error(400, "invalid_grant", "the grant is not valid"),
            Refusal::Reused => Self::error(400, "refresh_token_reused", "the token was exchanged before"),
        }
    }
}

impl IntoResponse for Canned {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, AppendHeaders(self.headers), axum::body::Body::from(self.body)).into_response()
    }
}
