//! `POST /oauth/token`: RFC 6749's refresh grant, with a connection's name in place of a refresh token.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use headers::{Authorization, HeaderMapExt, authorization::Basic};
use ledger::{Actor, Cause, Needs, words};
use refresher::decide::SHORTEST_HOLD;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::tokens::{access_token, explain_refusal};
use crate::{
    access::{GetTokens, May, authenticate},
    app::{App, Shared},
    input::body_bytes,
    problem::{Code, Problem, invalid, retry_after},
};

/// For a connection that is held or on standby, which only a person can end.
const OPERATOR_WAIT: Duration = Duration::from_secs(30);
/// The reply's own fields, and those that libraries would act on, which `extra` must not stand in for.
const RESERVED: [&str; 11] = [
    "access_token",
    "token_type",
    "expires_in",
    "expires_at",
    "expires",
    "expires_on",
    "expiry",
    "refresh_token",
    "scope",
    "id_token",
    "error",
];

words!(GrantType {
    RefreshToken = "refresh_token",
});

#[derive(ToSchema)]
struct RefreshGrant {
    #[expect(dead_code, reason = "it has one value, which the OpenAPI document must show")]
    grant_type: GrantType,
    /// A connection's name or id.
    refresh_token: String,
    /// An API key's id, unless it is sent by HTTP Basic.
    client_id: Option<String>,
    /// That key.
    client_secret: Option<String>,
}

impl RefreshGrant {
    fn read(headers: &HeaderMap, body: &[u8]) -> Result<Self, OAuthError> {
        let mut form = HashMap::new();
        for (field, value) in form_urlencoded::parse(body).filter(|(_, value)| !value.is_empty()) {
            if form.insert(field, value).is_some() {
                return Err(invalid("A parameter is given twice.").into());
            }
        }
        let mut take = |field: &str| form.remove(field).map(String::from);
        let missing =
            |field| invalid(format!("Send `{field}` in an application/x-www-form-urlencoded body."));
        let grant_type = take("grant_type").ok_or_else(|| missing("grant_type"))?.parse();
        let grant_type = grant_type
            .map_err(|_| ErrorCode::UnsupportedGrantType.because("The only grant_type is refresh_token."))?;
        let (client_id, client_secret) = match basic(headers) {
            Some((id, key)) => (Some(id), Some(key)),
            None => (take("client_id"), take("client_secret")),
        };
        let refresh_token = take("refresh_token").ok_or_else(|| missing("refresh_token"))?;
        Ok(Self { grant_type, refresh_token, client_id, client_secret })
    }

    async fn caller(&self, app: &App) -> Result<May<GetTokens>, OAuthError> {
        let unknown = || {
            ErrorCode::InvalidClient
                .because("Send an API key's id as client_id, and the key as client_secret.")
        };
        let (id, key) = self.client_id.as_ref().zip(self.client_secret.as_ref()).ok_or_else(unknown)?;
        let caller = authenticate(app, key).await?;
        if id.parse().ok().map(Actor::Key) != Some(caller.actor()) {
            return Err(unknown());
        }
        caller.require().map_err(|refusal| ErrorCode::UnauthorizedClient.because(refusal.detail))
    }
}

/// Both halves are form-encoded before they are joined (RFC 6749, section 2.3.1).
fn basic(headers: &HeaderMap) -> Option<(String, String)> {
    let basic: Authorization<Basic> = headers.typed_get()?;
    let decode = |half: &str| Some(form_urlencoded::parse(half.as_bytes()).next()?.0.into_owned());
    decode(basic.username()).zip(decode(basic.password()))
}

#[derive(Serialize, ToSchema)]
struct OAuthToken<'a> {
    access_token: &'a str,
    token_type: &'a str,
    /// Until we may replace it, which is before it expires. Left out if it is not known to expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_in: Option<u64>,
    /// The one in the request.
    refresh_token: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    #[serde(flatten)]
    #[schema(ignore)]
    extra: BTreeMap<String, &'a RawValue>,
}

/// Get an access token, as an OAuth library does
///
/// The client's id and secret are an API key's id and the key, and the refresh token is a connection's name.
#[utoipa::path(post, path = "/oauth/token", operation_id = "oauth_token",
    request_body(content = RefreshGrant, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, body = OAuthToken), (status = 400, body = OAuthError),
        (status = 401, body = OAuthError), (status = 503, body = OAuthError)))]
pub(super) async fn token(
    State(app): Shared,
    headers: HeaderMap,
    request: Request,
) -> Result<Response, OAuthError> {
    let grant = RefreshGrant::read(&headers, &body_bytes(request).await?)?;
    let caller = grant.caller(&app).await?;
    let record = app.connection(&caller, &grant.refresh_token).await?;
    if record.state.tokens.bound {
        return Err(invalid("This token needs DPoP proofs. Use POST /v1/connections/{name}/proof.").into());
    }
    let id = record.id;
    let served = app.refresher.token_for_library(record, caller.actor(), app.caller_wait).await;
    let record = explain_refusal(&app, id, served).await?;

    let (tokens, use_until) = (&record.state.tokens, app.refresher.situation(&record.state).use_until());
    let mut extra = record.secrets.details.extra.fields();
    extra.retain(|field, _| !RESERVED.contains(&field.as_str()));
    let scope = tokens.scopes.as_ref().map(|scopes| scopes.to_vec().join(" "));
    let reply = OAuthToken {
        access_token: access_token(&record).map_err(Problem::from)?,
        token_type: "Bearer",
        expires_in: use_until.map(|until| until.since(app.ledger.now()).max(SHORTEST_HOLD).as_secs()),
        refresh_token: &grant.refresh_token,
        scope: scope.filter(|scope| !scope.is_empty()),
        extra,
    };
    Ok(([(header::PRAGMA, "no-cache")], Json(reply)).into_response())
}

words!(ErrorCode {
    InvalidRequest = "invalid_request",
    InvalidClient = "invalid_client",
    InvalidGrant = "invalid_grant",
    UnauthorizedClient = "unauthorized_client",
    UnsupportedGrantType = "unsupported_grant_type",
    TemporarilyUnavailable = "temporarily_unavailable",
});

impl ErrorCode {
    fn because(self, description: impl Into<String>) -> OAuthError {
        OAuthError {
            error: self,
            error_description: description.into(),
            needs: None,
            cause: None,
            retry_after: None,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct OAuthError {
    error: ErrorCode,
    error_description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs: Option<Needs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

impl From<Problem> for OAuthError {
    /// On `invalid_grant` applications sign the user out, so it is kept for when nothing else can help.
    fn from(Problem { code, detail, needs, cause, retry_after, .. }: Problem) -> Self {
        let error = match code {
            Code::ReauthorizationRequired | Code::NotFound => ErrorCode::InvalidGrant.because(detail),
            Code::Unauthorized => ErrorCode::InvalidClient.because(detail),
            Code::InvalidRequest | Code::TooLarge | Code::RequestTimeout => {
                ErrorCode::InvalidRequest.because(detail)
            }
            _ => Self {
                retry_after: retry_after.or(Some(OPERATOR_WAIT)),
                ..ErrorCode::TemporarilyUnavailable.because(format!("{code}: {detail}"))
            },
        };
        Self { needs, cause, ..error }
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        let challenge = HeaderValue::from_static("Basic realm=\"token-ledger\"");
        let (status, header) = match (self.error, self.retry_after.map(retry_after)) {
            (ErrorCode::InvalidClient, _) => {
                (StatusCode::UNAUTHORIZED, Some([(header::WWW_AUTHENTICATE, challenge)]))
            }
            (_, Some(wait)) => (StatusCode::SERVICE_UNAVAILABLE, Some([(header::RETRY_AFTER, wait)])),
            (_, None) => (StatusCode::BAD_REQUEST, None),
        };
        (status, header, Json(self)).into_response()
    }
}
