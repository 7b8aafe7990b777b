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

pub struct Credentials {
    client_id: String,
    method: Method,
}

pub enum Method {
    Basic { secret: Token, header: HeaderValue },
    Post { secret: Token },
    None,
    PrivateKeyJwt { key: Box<SigningKey>, key_id: Option<String>, audience: Option<String> },
}

/// The credentials as one request carries them.
pub struct ClientProof<'a> {
    credentials: &'a Credentials,
    assertion: Option<String>,
}

impl Method {
    /// RFC 6749 section 2.3.1: each half is form-encoded first.
    pub fn basic(client_id: &str, secret: Token) -> Self {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        Self::basic_of(&encode(client_id), &encode(secret.expose()), &secret)
    }

    /// RFC 7617 alone, for a provider that does not decode the halves.
    pub fn basic_unencoded(client_id: &str, secret: Token) -> Self {
        Self::basic_of(client_id, secret.expose(), &secret)
    }

    fn basic_of(user: &str, password: &str, secret: &Token) -> Self {
        let mut header = Authorization::basic(user, password).0.encode();
        header.set_sensitive(true);
        Self::Basic { secret: secret.clone(), header }
    }
}

impl Credentials {
    pub fn new(client_id: String, method: Method) -> Self {
        Self { client_id, method }
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    pub fn secret(&self) -> Option<&Token> {
        match &self.method {
            Method::Basic { secret, .. } | Method::Post { secret } => Some(secret),
            Method::None | Method::PrivateKeyJwt { .. } => None,
        }
    }

    /// What the client proves itself with, as the settings call it.
    pub fn secret_kind(&self) -> Option<&'static str> {
        match self.method {
            Method::Basic { .. } | Method::Post { .. } => Some("client_secret"),
            Method::PrivateKeyJwt { .. } => Some("private_key"),
            Method::None => None,
        }
    }

    /// An assertion (RFC 7523) is signed afresh each time, since a provider may refuse a repeated `jti`.
    pub fn present(&self, token_url: impl FnOnce() -> Result<Url, Cause>) -> Result<ClientProof<'_>, Cause> {
        let Method::PrivateKeyJwt { key, key_id, audience } = &self.method else {
            return Ok(ClientProof { credentials: self, assertion: None });
        };
        let audience = match audience {
            Some(audience) => audience.clone(),
            None => token_url()?.into(),
        };
        let mut header = json!({ "typ": "JWT" });
        if let Some(key_id) = key_id {
            header["kid"] = key_id.as_str().into();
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
        let assertion = key.sign(header, &claims).ok_or(Cause::InvalidClient)?;
        Ok(ClientProof { credentials: self, assertion: Some(assertion) })
    }
}

impl ClientProof<'_> {
    pub fn authorization(&self) -> Option<&HeaderValue> {
        match &self.credentials.method {
            Method::Basic { header, .. } => Some(header),
            _ => None,
        }
    }

    pub fn fields(&self) -> Vec<(&str, &str)> {
        let id = ("client_id", self.credentials.client_id());
        match (&self.credentials.method, &self.assertion) {
            (Method::Basic { .. }, _) => Vec::new(),
            (Method::Post { secret }, _) => vec![id, ("client_secret", secret.expose())],
            (_, Some(jwt)) => vec![id, ("client_assertion_type", ASSERTION_TYPE), ("client_assertion", jwt)],
            (_, None) => vec![id],
        }
    }
}
