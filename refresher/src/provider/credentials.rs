//! How we show a provider which client we are. One way is configured; no other is ever tried.

use headers::{Authorization, authorization::Credentials as _};
use ledger::{Cause, Token};
use reqwest::header::HeaderValue;
use serde_json::json;
use url::Url;

use super::jwt::{self, SigningKey};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
/// Long enough for a provider whose clock is ahead, and no longer than strict ones accept.
const ASSERTION_LIFETIME_SECONDS: i64 = 300;

#[derive(Clone)]
pub struct Credentials {
    pub client_id: String,
    pub method: Method,
}

#[derive(Clone)]
pub enum Method {
    /// RFC 6749 section 2.3.1: the id and the secret are form-encoded first.
    Basic(Token),
    /// RFC 7617 alone, for a provider that does not decode them.
    BasicUnencoded(Token),
    Post(Token),
    None,
    PrivateKeyJwt {
        key: SigningKey,
        key_id: Option<String>,
        audience: Option<String>,
    },
}

/// The credentials as one request carries them.
pub struct ClientAuth {
    pub authorization: Option<HeaderValue>,
    pub fields: Vec<(&'static str, String)>,
}

impl Credentials {
    pub fn secret(&self) -> Option<&Token> {
        match &self.method {
            Method::Basic(secret) | Method::BasicUnencoded(secret) | Method::Post(secret) => Some(secret),
            Method::None | Method::PrivateKeyJwt { .. } => None,
        }
    }

    pub fn present(&self, token_url: impl FnOnce() -> Result<Url, Cause>) -> Result<ClientAuth, Cause> {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let mut fields = vec![("client_id", self.client_id.clone())];
        match &self.method {
            Method::Basic(secret) => return Ok(basic(&encode(&self.client_id), &encode(secret.expose()))),
            Method::BasicUnencoded(secret) => return Ok(basic(&self.client_id, secret.expose())),
            Method::Post(secret) => fields.push(("client_secret", secret.expose().into())),
            Method::None => {}
            Method::PrivateKeyJwt { key, key_id, audience } => {
                let audience = audience.clone().map_or_else(|| token_url().map(String::from), Ok)?;
                let assertion =
                    self.assertion(key, key_id.as_deref(), &audience).ok_or(Cause::InvalidClient)?;
                fields.push(("client_assertion_type", ASSERTION_TYPE.into()));
                fields.push(("client_assertion", assertion));
            }
        }
        Ok(ClientAuth { authorization: None, fields })
    }

    /// An assertion (RFC 7523) is signed afresh each time, since a provider may refuse a repeated `jti`.
    fn assertion(&self, key: &SigningKey, key_id: Option<&str>, audience: &str) -> Option<String> {
        let mut header = json!({ "typ": "JWT" });
        if let Some(key_id) = key_id {
            header["kid"] = key_id.into();
        }
        let now = jwt::now().timestamp();
        let claims = json!({
            "iss": self.client_id,
            "sub": self.client_id,
            "aud": audience,
            "jti": jwt::unique_id(),
            "iat": now,
            "exp": now + ASSERTION_LIFETIME_SECONDS,
        });
        key.sign(header, &claims)
    }
}

fn basic(user: &str, password: &str) -> ClientAuth {
    let mut header = Authorization::basic(user, password).0.encode();
    header.set_sensitive(true);
    ClientAuth { authorization: Some(header), fields: Vec::new() }
}
