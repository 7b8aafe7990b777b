use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde::{Deserialize, Serialize};

use super::encoding::in_base64;
use crate::{
    Account, Extra, Generation, Labels, Version, model::extra::rename_reserved_key, model::json::to_json,
};

/// A keyed hash that stands for a token wherever the token itself may not be.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint(pub [u8; 16]);

in_base64!(Fingerprint, BASE64_URL_SAFE_NO_PAD, "expected a fingerprint");

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Secret text. It cannot be printed or serialized, and is wiped when its last clone is dropped.
#[derive(Clone, Debug, Deserialize)]
pub struct Token(Arc<SecretString>);

impl Token {
    pub const RANDOM_BYTES: usize = 32;

    /// In characters that need no escaping in a URL or a cookie.
    pub fn random() -> Self {
        BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; Self::RANDOM_BYTES]>()).into()
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// A short token could turn up in other text by chance, and is not looked for.
    pub fn is_in(&self, text: &str) -> bool {
        const DISTINCTIVE_BYTES: usize = 12;
        self.expose().len() >= DISTINCTIVE_BYTES && text.contains(self.expose())
    }
}

impl<T: Into<Box<str>>> From<T> for Token {
    fn from(text: T) -> Self {
        Self(Arc::new(text.into().into()))
    }
}

/// What goes with the tokens and may be personal or confidential, so is sealed and erased with them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Fields kept from the provider's replies, such as `instance_url`.
    #[serde(skip_serializing_if = "Extra::is_empty")]
    pub extra: Extra,
    /// Fills the `{shop}`-style parts of the provider's URLs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    /// Sent with every refresh, such as `resource`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refresh_params: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Account>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// The `params` of replaced grants that are yet to be revoked, by the generation that each began with.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replaced_params: BTreeMap<Generation, BTreeMap<String, String>>,
    /// An API key's name; or an erased connection's, for as long as its revocation is pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What people wrote, by the version of the event that it explains.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<Version, String>,
}

/// The sealed part of a stream. Decisions name tokens by fingerprint; this is where those are looked up.
#[derive(Clone, Default, Deserialize)]
pub struct Secrets {
    tokens: Vec<(Fingerprint, Token)>,
    pub details: Details,
}

impl Secrets {
    pub fn token(&self, fingerprint: Fingerprint) -> Option<&Token> {
        self.tokens.iter().find(|(held, _)| *held == fingerprint).map(|(_, token)| token)
    }

    /// Adds a token. The next commit destroys it again unless the state then has a use for it.
    pub fn hold(&mut self, fingerprint: Fingerprint, token: Token) {
        if self.token(fingerprint).is_none() {
            self.tokens.push((fingerprint, token));
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = (Fingerprint, &Token)> {
        self.tokens.iter().map(|(fingerprint, token)| (*fingerprint, token))
    }

    pub(crate) fn retain(&mut self, is_needed: impl Fn(Fingerprint) -> bool) {
        self.tokens.retain(|(fingerprint, _)| is_needed(*fingerprint));
    }

    pub(crate) fn from_plaintext(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().or_else(|| {
            let renamed = SecretString::from(rename_reserved_key(str::from_utf8(json).ok()?));
            serde_json::from_str(renamed.expose_secret()).ok()
        })
    }

    /// The one place where tokens are serialized: on their way to being sealed.
    pub(crate) fn to_plaintext(&self) -> SecretSlice<u8> {
        #[derive(Serialize)]
        struct Exposed<'a> {
            tokens: Vec<(Fingerprint, &'a str)>,
            details: &'a Details,
        }
        let tokens = self.tokens().map(|(fingerprint, token)| (fingerprint, token.expose())).collect();
        to_json(&Exposed { tokens, details: &self.details }).into_bytes().into()
    }
}
