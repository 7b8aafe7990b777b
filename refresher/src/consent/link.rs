//! A link, and what ties a provider's answer to the browser that was sent there. No I/O and no clock.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ledger::{
    Actor, ConnectionId, Details, Fingerprint, Name, Owner, ProviderName, Tenant, Timestamp, Token, words,
};
use ring::hmac;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use url::Url;

use super::ConsentFailure;

/// The fingerprint of the secret in a link's URL. It is no use for opening the link.
pub type LinkId = Fingerprint;

/// What the application asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub name: Name,
    pub provider: ProviderName,
    pub scopes: Vec<String>,
    pub owner: Option<Owner>,
    pub params: BTreeMap<String, String>,
    pub authorize_params: BTreeMap<String, String>,
    pub redirect_uri: Url,
    pub return_url: Option<Url>,
    pub expires_at: Timestamp,
    pub by: Actor,
}

impl Terms {
    pub(crate) fn details(&self) -> Details {
        Details { params: self.params.clone(), ..Details::default() }
    }
}

words!(LinkStatus {
    Open = "open",
    Exchanging = "exchanging",
    Connected = "connected",
    Failed = "failed",
    Expired = "expired",
});

#[derive(Clone)]
pub struct Link {
    pub id: LinkId,
    pub tenant: Tenant,
    pub terms: Terms,
    pub connection: Option<ConnectionId>,
    /// While the link is open, why the latest visit brought no code.
    pub failure: Option<ConsentFailure>,
    pub(crate) seed: Token,
    pub(crate) used_by: Option<String>,
}

impl Link {
    pub(crate) fn new(id: LinkId, tenant: Tenant, terms: Terms) -> Self {
        Self { id, tenant, terms, connection: None, failure: None, seed: Token::random(), used_by: None }
    }

    pub fn status(&self, now: Timestamp) -> LinkStatus {
        match (&self.used_by, self.connection, self.failure) {
            (None, ..) if now < self.terms.expires_at => LinkStatus::Open,
            (None, ..) => LinkStatus::Expired,
            (_, Some(_), _) => LinkStatus::Connected,
            (_, None, Some(_)) => LinkStatus::Failed,
            (_, None, None) => LinkStatus::Exchanging,
        }
    }

    /// Whether this answers a request that this browser was sent with, and came to that provider's own redirect
    /// URI, which keeps one provider from passing off another's code (RFC 9700 section 4.4.2).
    pub fn awaits(&self, callback: &Callback, browser: &Browser) -> bool {
        let state = callback.get("state").unwrap_or_default();
        callback.provider == self.terms.provider
            && state.as_bytes().ct_eq(self.state(browser).as_bytes()).into()
    }

    pub fn was_used_by(&self, browser: &Browser) -> bool {
        self.used_by == Some(self.state(browser))
    }

    pub(crate) fn state(&self, browser: &Browser) -> String {
        format!("{}.{}", self.id, self.derive("state", browser))
    }

    pub(crate) fn verifier(&self, browser: &Browser) -> Token {
        self.derive("verifier", browser).into()
    }

    fn derive(&self, purpose: &str, browser: &Browser) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.seed.expose().as_bytes());
        let message = format!("{purpose} {} {}", self.tenant, browser.cookie());
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, message.as_bytes()))
    }
}

/// One browser, known by a secret in its cookie.
#[derive(Clone)]
pub struct Browser(Token);

impl Browser {
    pub fn generate() -> Self {
        Self(Token::random())
    }

    pub fn from_cookie(value: &str) -> Option<Self> {
        let secret = BASE64_URL_SAFE_NO_PAD.decode(value).ok()?;
        (secret.len() == Token::RANDOM_BYTES).then(|| Self(value.into()))
    }

    pub fn cookie(&self) -> &str {
        self.0.expose()
    }
}

/// An authorization response, as the browser brought it.
pub struct Callback {
    provider: ProviderName,
    fields: BTreeMap<String, String>,
}

impl Callback {
    /// Nothing if a field is repeated, which RFC 6749 section 3.1 forbids.
    pub fn parse(provider: ProviderName, query: &str) -> Option<Self> {
        let mut fields = BTreeMap::new();
        let mut pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        pairs.all(|(name, value)| fields.insert(name, value).is_none()).then_some(Self { provider, fields })
    }

    pub fn link(&self) -> Option<LinkId> {
        self.get("state")?.split_once('.')?.0.parse().ok()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn code(&self) -> Result<Token, ConsentFailure> {
        match (self.get("error"), self.get("code")) {
            (None, Some(code)) => Ok(code.into()),
            (error, _) => Err(ConsentFailure::of_error(error.unwrap_or_default())),
        }
    }
}
