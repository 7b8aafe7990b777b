//! What goes into a request to a provider.

use ledger::Token;
use reqwest::{
    Method, Request,
    header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, PRAGMA},
};
use url::Url;

use super::{address::Params, credentials::ClientAuth};

pub const TOKEN_FIELDS: &[&str] = &[
    "grant_type",
    "refresh_token",
    "client_id",
    "client_secret",
    "client_assertion",
    "client_assertion_type",
];
/// What a code is sent with, besides the [`TOKEN_FIELDS`].
pub const CODE_FIELDS: &[&str] = &["code", "code_verifier", "redirect_uri"];
pub const AUTHORIZE_FIELDS: &[&str] = &[
    "response_type",
    "response_mode",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
    "request",
    "request_uri",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Form,
    Json,
}

impl Encoding {
    pub const NAMES: [(&str, Self); 2] = [("form", Self::Form), ("json", Self::Json)];
}

pub fn check_reserved(params: &Params, reserved: &[&str]) -> Result<(), String> {
    let is_given = |field: &&str| params.keys().any(|name| name.trim().eq_ignore_ascii_case(field));
    match reserved.iter().copied().find(is_given) {
        Some(field) => Err(format!("remove `{field}`, which is part of the protocol")),
        None if params.contains_key("") => Err("a parameter has no name".into()),
        None => Ok(()),
    }
}

/// RFC 6749 section 6, then the connection's own parameters, then the provider's that it leaves standing.
pub fn refresh_fields<'a>(
    token: &'a Token,
    own: &'a Params,
    defaults: &'a Params,
) -> Vec<(&'a str, &'a str)> {
    let inherited = defaults.iter().filter(|(name, _)| !own.contains_key(*name));
    let params = own.iter().chain(inherited).map(|(name, value)| (name.as_str(), value.as_str()));
    [("grant_type", "refresh_token"), ("refresh_token", token.expose())].into_iter().chain(params).collect()
}

pub fn post(url: Url, encoding: Encoding, fields: Vec<(&str, &str)>, client: ClientAuth) -> Request {
    let fields = fields.into_iter().chain(client.fields.iter().map(|(name, value)| (*name, value.as_str())));
    let (content_type, body) = match encoding {
        Encoding::Form => (
            "application/x-www-form-urlencoded",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        ),
        Encoding::Json => ("application/json", fields.collect::<serde_json::Value>().to_string()),
    };
    let mut request = Request::new(Method::POST, url);
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    // hyper leaves it out when the body is empty, which some servers answer with a 411 of their own.
    request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
    request.headers_mut().extend(client.authorization.map(|value| (AUTHORIZATION, value)));
    *request.body_mut() = Some(body.into());
    request
}

/// A GET with an access token and none of the client's credentials. `None` if no header can hold the token.
pub fn bearer_get(url: Url, access_token: &str) -> Option<Request> {
    let mut bearer = HeaderValue::try_from(format!("Bearer {access_token}")).ok()?;
    bearer.set_sensitive(true);
    let mut request = Request::new(Method::GET, url);
    request.headers_mut().extend([
        (AUTHORIZATION, bearer),
        // A cache would say that the token worked once, and not that it works now.
        (CACHE_CONTROL, HeaderValue::from_static("no-cache, no-store")),
        (PRAGMA, HeaderValue::from_static("no-cache")),
    ]);
    Some(request)
}
