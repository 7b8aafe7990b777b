//! A link, and what ties a provider's answer to the browser that was sent there. No I/O and no clock.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ledger::{Account, ConnectionId, Fingerprint, ProviderName, Tenant, Timestamp, Token, words};
use ring::hmac;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{failure::ConsentFailure, granted::Granted, terms::Terms};

/// The fingerprint of the secret in a link's URL. It is no use for opening the link.
pub type LinkId = Fingerprint;

words!(LinkStatus {
    Open = "open",
    Exchanging = "exchanging",
    Unconfirmed = "unconfirmed",
    Connected = "connected",
    Failed = "failed",
    Expired = "expired",
});

/// What the provider's answer showed. It holds no token.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub account: Option<Account>,
    pub scopes: Vec<String>,
    pub missing_scopes: Vec<String>,
    /// Until when the application can confirm, if it has to.
    pub confirm_by: Option<Timestamp>,
    /// The user's own grant, where the provider gave one beside a bot's.
    pub user_connection: Option<ConnectionId>,
}

#[derive(Clone)]
pub struct Link {
    pub id: LinkId,
    pub tenant: Tenant,
    pub terms: Terms,
    pub connection: Option<ConnectionId>,
    /// While the link is unused, why the latest visit brought no code.
    pub failure: Option<ConsentFailure>,
    pub findings: Option<Findings>,
    /// What waits for the application's confirmation: the connection's grant, and then any user's.
    pub(crate) grants: Vec<Granted>,
    /// A node is exchanging its code, or storing what came of that.
    pub(crate) is_busy: bool,
    pub(crate) seed: Token,
    pub(crate) used_by: Option<String>,
}

impl Link {
    pub(crate) fn new(id: LinkId, tenant: Tenant, terms: Terms) -> Self {
        Self {
            id,
            tenant,
            terms,
            connection: None,
            failure: None,
            findings: None,
            grants: Vec::new(),
            is_busy: false,
            seed: Token::random(),
            used_by: None,
        }
    }

    /// Whether a code would be exchanged. A refusal uses nothing up, so the user can go back and consent.
    pub fn is_usable(&self, now: Timestamp) -> bool {
        self.used_by.is_none() && now < self.terms.expires_at
    }

    pub fn status(&self, now: Timestamp) -> LinkStatus {
        let is_in_time = self.findings.as_ref().and_then(|found| found.confirm_by).is_some_and(|by| now < by);
        match (&self.used_by, self.connection, self.failure) {
            (None, ..) if !self.is_usable(now) => LinkStatus::Expired,
            // The application has been told so at its return address.
            (None, _, Some(_)) if self.terms.return_url.is_some() => LinkStatus::Failed,
            (None, ..) => LinkStatus::Open,
            (_, Some(_), _) => LinkStatus::Connected,
            (_, None, Some(_)) => LinkStatus::Failed,
            _ if self.is_busy => LinkStatus::Exchanging,
            _ if is_in_time => LinkStatus::Unconfirmed,
            _ => LinkStatus::Expired,
        }
    }

    /// Whether it could yet bring a grant, and no node is at work on that.
    pub(crate) fn is_waiting(&self) -> bool {
        !self.is_busy && self.connection.is_none() && (self.used_by.is_none() || self.failure.is_none())
    }

    pub fn error(&self, now: Timestamp) -> Option<ConsentFailure> {
        if self.status(now) == LinkStatus::Expired { Some(ConsentFailure::Expired) } else { self.failure }
    }

    /// Whether this answers a request that this browser was sent with, and came to that provider's own redirect
    /// URI, which keeps one provider from passing off another's code (RFC 9700 section 4.4.2).
    pub fn awaits(&self, callback: &Callback, browser: &Browser) -> bool {
        let state = callback.get("state").unwrap_or_default();
        callback.provider == self.terms.provider
            && state.as_bytes().ct_eq(self.state(browser).as_bytes()).into()
    }

    pub fn was_used_by(&self, browser: &Browser) -> bool {
        self.used_by.as_ref().is_some_and(|used_by| used_by.starts_with(&self.state(browser)))
    }

    /// Whether it was used by another answer than this one, as when the user goes back and consents again.
    pub fn was_used_otherwise(&self, callback: &Callback, browser: &Browser) -> bool {
        self.used_by.as_ref().is_some_and(|used_by| *used_by != self.use_by(callback, browser))
    }

    /// What the application needs in order to confirm. Only the browser whose code was exchanged gets it.
    pub fn confirmation_code(&self, browser: &Browser) -> Option<String> {
        self.confirmation().filter(|_| self.was_used_by(browser))
    }

    /// As whom this browser's user signed in, if it was their code that was exchanged.
    pub fn account_of(&self, browser: &Browser) -> Option<&Account> {
        self.findings.as_ref()?.account.as_ref().filter(|_| self.was_used_by(browser))
    }

    fn confirmation(&self) -> Option<String> {
        Some(self.sign(&format!("confirm {}", self.used_by.as_ref()?)))
    }

    /// Whether storing its grants rests on more than their account: a confirmation, or a link that takes none.
    pub(crate) fn is_vouched_for(&self) -> bool {
        self.terms.return_url.is_none()
            || self.findings.as_ref().is_some_and(|found| found.confirm_by.is_some())
    }

    pub(crate) fn is_confirmed_by(&self, code: &str) -> bool {
        self.confirmation().is_some_and(|right| right.as_bytes().ct_eq(code.as_bytes()).into())
    }

    pub(crate) fn use_by(&self, callback: &Callback, browser: &Browser) -> String {
        let code = callback.get("code").unwrap_or_default();
        format!("{} {}", self.state(browser), self.sign(&format!("code {code}")))
    }

    pub(crate) fn state(&self, browser: &Browser) -> String {
        format!("{}.{}", self.id, self.derive("state", browser))
    }

    pub(crate) fn verifier(&self, browser: &Browser) -> Token {
        self.derive("verifier", browser).into()
    }

    fn derive(&self, purpose: &str, browser: &Browser) -> String {
        self.sign(&format!("{purpose} {} {}", self.tenant, browser.cookie()))
    }

    fn sign(&self, message: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.seed.expose().as_bytes());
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
#[derive(Clone)]
pub struct Callback {
    provider: ProviderName,
    fields: BTreeMap<String, String>,
}

impl Callback {
    /// Fails if a field is repeated, which RFC 6749 section 3.1 forbids.
    pub fn parse(provider: ProviderName, query: &str) -> Option<Self> {
        let mut fields = BTreeMap::new();
        let mut pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        pairs.all(|(name, value)| fields.insert(name, value).is_none()).then_some(Self { provider, fields })
    }

    pub fn link(&self) -> Option<LinkId> {
        self.get("state")?.split_once('.')?.0.parse().ok()
    }

    /// Why the provider refused, if it says so and does not say to which request. Some leave `state` out.
    pub fn stateless_refusal(&self) -> Option<ConsentFailure> {
        self.get("error").filter(|_| self.get("state").is_none()).map(ConsentFailure::of_error)
    }

    pub fn provider(&self) -> &ProviderName {
        &self.provider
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
