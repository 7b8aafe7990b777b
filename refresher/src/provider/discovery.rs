//! Finding a provider's endpoints from its issuer, by OpenID Connect Discovery or RFC 8414.

use std::{sync::OnceLock, time::Duration};

use ledger::{Cause, ProviderName};
use reqwest::{Method, Request};
use serde_json::{Map, Value};
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use super::{
    address::{Address, Params, Role, is_loopback},
    http::Http,
};
use crate::Socket;

const MAX_WAIT: Duration = Duration::from_secs(10);
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(1);

pub struct Discovery {
    issuer: Url,
    found: OnceLock<Metadata>,
    /// Held while asking, so that all who wait share one request.
    last_failure: Mutex<Option<(Instant, Cause)>>,
}

pub struct Metadata {
    addresses: [Option<Address>; Role::ALL.len()],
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
        Self { issuer, found: OnceLock::new(), last_failure: Mutex::default() }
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
        if self.found().is_some() {
            return Ok(());
        }
        let mut last_failure = self.last_failure.lock().await;
        if self.found().is_some() {
            return Ok(());
        }
        if let Some((_, cause)) = last_failure.filter(|(at, _)| at.elapsed() < FAILURE_STANDS_FOR) {
            return Err(cause);
        }
        match self.fetch(http, Instant::now() + timeout.min(MAX_WAIT)).await {
            Ok(metadata) => {
                self.found.get_or_init(|| metadata);
                Ok(())
            }
            Err(failure) => {
                tracing::warn!(%provider, "discovery failed: {failure}");
                *last_failure = Some((Instant::now(), failure.cause()));
                Err(failure.cause())
            }
        }
    }

    async fn fetch(&self, http: &dyn Http, deadline: Instant) -> Result<Metadata, Failure> {
        let mut failure = Failure::Missing;
        for url in well_known_urls(&self.issuer) {
            let sent = http.send(
                Request::new(Method::GET, url),
                Socket::Pooled,
                deadline.duration_since(Instant::now()),
            );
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
    pub fn get(&self, role: Role) -> Option<&Address> {
        self.addresses[role as usize].as_ref()
    }

    fn read(issuer: &Url, document: &Map<String, Value>) -> Result<Self, Failure> {
        let text = |name| document.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let named = text("issuer").and_then(|named| Url::parse(named).ok()).ok_or(Failure::Missing)?;
        if named.as_str().trim_end_matches('/') != issuer.as_str().trim_end_matches('/') {
            return Err(Failure::OtherIssuer);
        }
        let mut metadata = Self {
            addresses: Default::default(),
            issuer: text("issuer").unwrap_or_default().to_owned(),
            always_names_issuer: document.get("authorization_response_iss_parameter_supported")
                == Some(&Value::Bool(true)),
        };
        for role in Role::ALL {
            let Some(name) = role.metadata() else { continue };
            let Some(url) = text(name) else { continue };
            // A remote server has no business pointing us at this machine.
            let address = Address::parse(url, &Params::new()).ok().filter(|address| {
                !url.contains('{') && (is_loopback(issuer) || !is_loopback(address.example()))
            });
            metadata.addresses[role as usize] = Some(address.ok_or(Failure::Unsafe(name))?);
        }
        metadata.get(Role::Token).ok_or(Failure::Missing)?;
        Ok(metadata)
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
