//! `PUT /v1/connections/{c}`: bringing a user's tokens.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use ledger::{Labels, Owner, ProviderName, StoreError, Timestamp, Token, Version};
use refresher::{Connected, Offer, Precondition, Refusal};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use utoipa::ToSchema;

use super::connections::view_with_etag;
use crate::{
    access::{ChangeConnections, May},
    app::Shared,
    input::{Body, Segment, header_text, object},
    operations::connections::ConnectionView,
    problem::{Problem, invalid, require},
};

const MAX_TOKEN_BYTES: usize = 16 * 1024;
/// For each of `scopes`, `extra`, `dpop_key`, `params` and `refresh_params`.
const MAX_FIELD_BYTES: usize = 16 * 1024;
/// More than this is a Unix time, given by mistake.
const LONGEST_LIFETIME_S: f64 = 30.0 * 365.0 * 86_400.0;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Authorization {
    provider: ProviderName,
    /// May be left out if there is an access token. The connection then ends when that expires. One that has a
    /// refresh token never loses it so: its current access token makes this an amendment, and any other a 409.
    #[schema(value_type = Option<String>)]
    refresh_token: Option<Token>,
    #[schema(value_type = Option<String>)]
    access_token: Option<Token>,
    /// `DPoP` if the access token is bound to `dpop_key`.
    token_type: Option<String>,
    /// Seconds from now.
    expires_in: Option<f64>,
    expires_at: Option<Timestamp>,
    /// Seconds from now until the refresh token runs out. It is refreshed before then.
    refresh_token_expires_in: Option<f64>,
    refresh_expires_at: Option<Timestamp>,
    /// When the user consented, for a provider that limits a grant's age. Now, unless given.
    authorized_at: Option<Timestamp>,
    scopes: Option<Scopes>,
    owner: Option<Owner>,
    labels: Option<Labels>,
    /// Fills the `{shop}`-style parts of the provider's URLs.
    params: Option<BTreeMap<String, String>>,
    /// Sent with every refresh, such as `resource`.
    refresh_params: Option<BTreeMap<String, String>>,
    /// Served with the access token. Objects and arrays may be nested 64 deep, counting this one.
    #[schema(value_type = Option<Object>)]
    extra: Option<Box<RawValue>>,
    /// The private P-256 JWK that the grant is bound to.
    #[schema(value_type = Option<Object>)]
    dpop_key: Option<Box<RawValue>>,
    standby: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a list of scopes, or one text with spaces between them")]
pub(crate) enum Scopes {
    List(Vec<String>),
    Text(String),
}

impl Scopes {
    pub fn into_list(self) -> Vec<String> {
        match self {
            Self::List(list) => list,
            Self::Text(text) => text.split_whitespace().map(str::to_owned).collect(),
        }
    }
}

impl Authorization {
    pub fn into_offer(self, now: Timestamp) -> Result<Offer, Problem> {
        let scopes = self.scopes.map(|scopes| scopes.into_list().into());
        let expires_at = end(("expires_in", self.expires_in), ("expires_at", self.expires_at), now)?;
        // Providers write 0 for a refresh token that has no end.
        let refresh_life = self.refresh_token_expires_in.filter(|seconds| *seconds > 0.0);
        let refresh_expires_at = end(
            ("refresh_token_expires_in", refresh_life),
            ("refresh_expires_at", self.refresh_expires_at),
            now,
        )?;
        let offer = Offer {
            provider: self.provider,
            refresh_token: self.refresh_token,
            access_token: self.access_token,
            expires_at,
            refresh_expires_at,
            authorized_at: self.authorized_at,
            scopes,
            owner: self.owner,
            params: self.params,
            refresh_params: self.refresh_params,
            extra: self.extra.map(|json| object("extra", &json)).transpose()?.unwrap_or_default(),
            proof_key: self.dpop_key.as_deref().map(proof_key).transpose()?,
            bound: self.token_type.is_some_and(|kind| kind.eq_ignore_ascii_case("DPoP")),
            standby: self.standby.unwrap_or_default(),
            labels: self.labels,
            consented: None,
        };
        check(&offer)?;
        Ok(offer)
    }
}

/// A JWK, or a string that holds one.
fn proof_key(json: &RawValue) -> Result<Token, Problem> {
    let key = match serde_json::from_str::<Token>(json.get()) {
        Ok(text) => text,
        Err(_) => object("dpop_key", json)?.as_str().into(),
    };
    check_size("dpop_key", key.expose())?;
    Ok(key)
}

/// A time that may be given in either of two named fields.
fn end(
    (relative, seconds): (&str, Option<f64>),
    (absolute, time): (&str, Option<Timestamp>),
    now: Timestamp,
) -> Result<Option<Timestamp>, Problem> {
    match (seconds, time) {
        (Some(_), Some(_)) => Err(invalid(format!("Give `{relative}` or `{absolute}`, not both."))),
        (Some(seconds), None) if seconds > LONGEST_LIFETIME_S => Err(invalid(format!(
            "{relative}: this is over 30 years. Give seconds from now, or use `{absolute}`."
        ))),
        (Some(seconds), None) => Ok(Some(now + Duration::from_secs_f64(seconds.max(0.0)))),
        (None, time) => Ok(time),
    }
}

fn check(offer: &Offer) -> Result<(), Problem> {
    let tokens = [("refresh_token", &offer.refresh_token), ("access_token", &offer.access_token)];
    let tokens = tokens.iter().filter_map(|(field, token)| Some((*field, token.as_ref()?)));
    for (field, token) in tokens.clone() {
        let token = token.expose();
        let fits = (1..=MAX_TOKEN_BYTES).contains(&token.len());
        require(fits, format_args!("{field}: a token is from 1 byte to 16 KiB long"))?;
        let is_clean = token.trim() == token && !token.contains(char::is_control);
        require(
            is_clean,
            format_args!("{field}: a token has no control characters, and no spaces around it"),
        )?;
    }
    let has_its_key = !offer.bound || offer.proof_key.is_some();
    require(has_its_key, "dpop_key: a DPoP token needs the key that it is bound to")?;

    let scopes = offer.scopes.clone().unwrap_or_default();
    let is_scope =
        |scope: &str| !scope.is_empty() && !scope.contains(|c: char| c.is_control() || c.is_whitespace());
    require(
        scopes.iter().all(is_scope),
        "scopes: a scope is not empty, and has no spaces or control characters",
    )?;

    let fields = [
        ("owner", json!(offer.owner).to_string()),
        ("labels", json!(offer.labels).to_string()),
        ("scopes", json!(scopes).to_string()),
        ("extra", offer.extra.as_str().to_owned()),
        ("params", json!(offer.params).to_string()),
        ("refresh_params", json!(offer.refresh_params).to_string()),
    ];
    for (field, text) in fields {
        check_size(field, &text)?;
        let holds_token = tokens.clone().any(|(_, token)| token.is_in(&text));
        require(
            !holds_token,
            format_args!("{field}: this holds one of the tokens, which would then be shown or outlive it"),
        )?;
    }
    Ok(())
}

pub(super) fn check_size(field: &str, text: &str) -> Result<(), Problem> {
    require(text.len() <= MAX_FIELD_BYTES, format_args!("{field}: this may be 16 KiB at most"))
}

pub(super) fn precondition(headers: &HeaderMap) -> Result<Precondition, Problem> {
    let text = |name| header_text(headers, name).map(str::trim);
    match (text(header::IF_MATCH), text(header::IF_NONE_MATCH)) {
        (None, None) => Ok(Precondition::None),
        (None, Some("*")) => Ok(Precondition::Absent),
        (Some("*"), None) => Ok(Precondition::Present),
        (Some(tags), None) => {
            let versions = tags.split(',').filter_map(|tag| tag.trim().trim_matches('"').parse().ok());
            Ok(Precondition::OneOf(versions.map(Version).collect()))
        }
        _ => Err(invalid("Send either If-Match with the connection's ETag, or `If-None-Match: *`.")),
    }
}

/// Store an authorization
///
/// Repeating the request that began the current authorization changes nothing, even after rotations.
#[utoipa::path(put, path = "/v1/connections/{c}", operation_id = "put_connection", request_body = Authorization,
    params(("If-Match" = Option<String>, Header), ("If-None-Match" = Option<String>, Header)),
    responses((status = 201, body = ConnectionView), (status = 200, body = ConnectionView)))]
pub(super) async fn put(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    headers: HeaderMap,
    Body(authorization): Body<Authorization>,
) -> Result<Response, Problem> {
    let name = app.name_to_authorize(&caller, &target).await?;
    let offer = authorization.into_offer(app.ledger.now())?;
    let connected =
        app.refresher.connect(caller.tenant(), &name, &offer, &precondition(&headers)?, caller.actor()).await;
    if let Err(Refusal::Store(StoreError::Damaged(_))) = connected
        && let Ok(record) = app.inspect(&caller, &target).await
        && record.is_damaged()
    {
        return Err(Refusal::Damaged(record.id).into());
    }
    Ok(match connected? {
        Connected::Created(record) => {
            (StatusCode::CREATED, view_with_etag(&app, &caller, &record).await?).into_response()
        }
        Connected::Existing(record) => view_with_etag(&app, &caller, &record).await?,
    })
}
