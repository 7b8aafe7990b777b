//! Finding a provider's endpoints from its issuer, by OpenID Connect Discovery or RFC 8414.

use std::{collections::BTreeMap, time::Duration};

use ledger::{Cause, ProviderName};
use parking_lot::Mutex;
use reqwest::{Method, Request};
use serde_json::{Map, Value};
use tokio::{sync::OnceCell, time::Instant};
use url::Url;

use super::{
    address::{Address, Endpoint, Params, is_loopback},
    http::Http,
};
use crate::Socket;

const MAX_WAIT: Duration = Duration::from_secs(10);
const FAILURE_CACHED_FOR: Duration = Duration::from_secs(1);
/// The endpoints that may be discovered, with their names in the metadata (RFC 8414).
///
/// Introspection and access checks permit a resend, so only a person may choose to trust them. An account needs no
/// lookup, since the ID token of a server with metadata names it.
const DISCOVERABLE: [(Endpoint, &str); 3] = [
    (Endpoint::Token, "token_endpoint"),
    (Endpoint::Revocation, "revocation_endpoint"),
    (Endpoint::Authorization, "authorization_endpoint"),
];

pub struct Discovery {
    issuer: Url,
    found: OnceCell<Metadata>,
    /// Those who waited for a request that failed get its failure, and send none of their own.
    last_failure: Mutex<Option<(Instant, Cause)>>,
}

pub struct Metadata {
    pub addresses: BTreeMap<Endpoint, Address>,
    /// Exactly as the server spells it.
    pub issuer: String,
    /// Its authorization responses have an `iss` (RFC 9207).
    pub always_names_issuer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Failure {
    #[error("the issuer could not be reached; check `issuer`, and `ca_file` if its certificate is private")]
    Unreachable,
    #[error("the issuer is not serving its metadata at present")]
    Outage,
    #[error(
        "the issuer publishes no metadata with a token endpoint; check `issuer`, or set `token_url` instead"
    )]
    Missing,
    #[error("the metadata is for another issuer; set `issuer` to the one that it names")]
    OtherIssuer,
    #[error("the metadata's `{0}` is not an https URL that is safe to use")]
    Unsafe(&'static str),
}

impl Discovery {
    pub fn new(issuer: Url) -> Self {
        Self { issuer, found: OnceCell::new(), last_failure: Mutex::default() }
    }

    pub fn found(&self) -> Option<&Metadata> {
        self.found.get()
    }

    pub async fn finish(
        &self,
        provider: &ProviderName,
        http: &dyn Http,
        timeout: Duration,
    ) -> Result<(), Cause> {
        let fetch = async || {
            if let Some((_, cause)) =
                self.last_failure.lock().filter(|(at, _)| at.elapsed() < FAILURE_CACHED_FOR)
            {
                return Err(cause);
            }
            self.fetch(http, Instant::now() + timeout.min(MAX_WAIT)).await.map_err(|failure| {
                tracing::warn!(%provider, "discovery failed: {failure}");
                *self.last_failure.lock() = Some((Instant::now(), failure.cause()));
                failure.cause()
            })
        };
        self.found.get_or_try_init(fetch).await.map(drop)
    }

    async fn fetch(&self, http: &dyn Http, deadline: Instant) -> Result<Metadata, Failure> {
        let mut failure = Failure::Missing;
        for url in well_known_urls(&self.issuer) {
            let time_left = deadline.duration_since(Instant::now());
            let sent = http.send(Request::new(Method::GET, url), Socket::Pooled, time_left);
            let reply = sent.await.map_err(|_| Failure::Unreachable)?;
            if reply.is_outage() || reply.cut_by.is_some() {
                failure = Failure::Outage;
            } else if let (200, Ok(document)) = (reply.status, serde_json::from_slice(&reply.body)) {
                return Metadata::read(&self.issuer, &document);
            }
        }
        Err(failure)
    }
}

impl Failure {
    fn cause(self) -> Cause {
        match self {
            Self::Unreachable => Cause::Unreachable,
            Self::Outage => Cause::TemporarilyUnavailable,
            Self::Missing | Self::OtherIssuer | Self::Unsafe(_) => Cause::InvalidRequest,
        }
    }
}

impl Metadata {
    fn read(issuer: &Url, document: &Map<String, Value>) -> Result<Self, Failure> {
        let text = |name| document.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let named = text("issuer").and_then(|named| Url::parse(named).ok()).ok_or(Failure::Missing)?;
        if named.as_str().trim_end_matches('/') != issuer.as_str().trim_end_matches('/') {
            return Err(Failure::OtherIssuer);
        }
        let mut metadata = Self {
            addresses: BTreeMap::new(),
            issuer: text("issuer").unwrap_or_default().to_owned(),
            always_names_issuer: document.get("authorization_response_iss_parameter_supported")
                == Some(&Value::Bool(true)),
        };
        for (endpoint, name) in DISCOVERABLE {
            let Some(url) = text(name) else { continue };
            // A remote server has no business pointing us at this machine.
            let address = Address::parse(url, &Params::new()).ok().filter(|address| {
                !url.contains('{') && (is_loopback(issuer) || !is_loopback(&address.example))
            });
            metadata.addresses.insert(endpoint, address.ok_or(Failure::Unsafe(name))?);
        }
        metadata.addresses.contains_key(&Endpoint::Token).then_some(metadata).ok_or(Failure::Missing)
    }
}

/// OpenID Connect puts its well-known name after the issuer's path, and RFC 8414 before it.
fn well_known_urls(issuer: &Url) -> [Url; 2] {
    let path = issuer.path().trim_end_matches('/');
    [
        format!("{path}/.well-known/openid-configuration"),
        format!("/.well-known/oauth-authorization-server{path}"),
    ]
    .map(|path| {
        let mut url = issuer.clone();
        url.set_path(&path);
        url
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_issuer_cannot_point_at_this_machine() {
        let issuer = "https://acme.example";
        let document = [("issuer", issuer), ("token_endpoint", "http://127.0.0.1/token")];
        let document = document.into_iter().map(|(name, url)| (name.into(), url.into())).collect();
        let failure = Metadata::read(&issuer.parse().unwrap(), &document).err();
        assert_eq!(failure, Some(Failure::Unsafe("token_endpoint")));
    }
}
