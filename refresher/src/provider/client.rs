//! One configured provider: what it offers, and where a connection's requests to it go.

use std::path::Path;

use ledger::{Cause, Details, ProviderName, Scopes, Token};
use url::Url;

use super::{
    address::{self, Address, Endpoint},
    discovery::{Discovery, Metadata},
    dpop::{self, Nonces},
    http::{Clients, Http},
    request::{TOKEN_FIELDS, check_reserved},
    settings::Settings,
    table::SettingError,
};
use crate::{Contract, Limits};

/// One configured provider. Only what it has discovered, and its DPoP nonces, ever change.
pub struct Provider {
    name: ProviderName,
    pub(super) settings: Settings,
    pub(super) http: Box<dyn Http>,
    discovery: Option<Discovery>,
    pub(super) nonces: Nonces,
}

/// A token, and what its connection adds to a request about it.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub token: &'a Token,
    pub details: &'a Details,
    /// As they were last reported.
    pub scopes: Option<&'a Scopes>,
    /// A private P-256 JWK, as JSON text.
    pub proof_key: Option<&'a Token>,
}

/// Which part of the token URL is a connection's own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    Shared,
    OwnPath,
    OwnHost(String),
}

impl Provider {
    /// Reads one `[providers.NAME]` table, laid over its preset, without touching the network.
    pub fn new(name: ProviderName, table: toml::Table, config_dir: &Path) -> Result<Self, SettingError> {
        let settings = Settings::read(table, config_dir)?;
        let http = Clients::new(&settings).map_err(|problem| SettingError::new("token_url", problem))?;
        Ok(Self::over(Box::new(http), name, settings))
    }

    pub(crate) fn over(http: Box<dyn Http>, name: ProviderName, settings: Settings) -> Self {
        let discovery = settings.endpoints.issuer.clone().map(Discovery::new);
        Self { name, settings, http, discovery, nonces: Nonces::default() }
    }

    pub fn name(&self) -> &ProviderName {
        &self.name
    }

    /// A name for people.
    pub fn title(&self) -> &str {
        self.settings.title.as_deref().unwrap_or(self.name.as_str())
    }

    pub fn preset(&self) -> Option<&str> {
        self.settings.preset
    }

    pub fn client_id(&self) -> &str {
        &self.settings.credentials.client_id
    }

    /// The setting that holds the client's secret or private key, in words that are safe to show.
    pub fn secret_setting(&self) -> Option<&str> {
        self.settings.secret_setting.as_deref()
    }

    /// An endpoint that discovery may yet find counts as present.
    pub fn contract(&self) -> Contract {
        let may_discover =
            self.settings.endpoints.is_left_to_discovery(Endpoint::Revocation) && self.metadata().is_none();
        Contract {
            can_revoke: self.address(Endpoint::Revocation).is_some() || may_discover,
            can_introspect: self.address(Endpoint::Introspection).is_some(),
            can_check_access: self.address(Endpoint::AccessCheck).is_some(),
            ..self.settings.contract
        }
    }

    pub fn limits(&self) -> Limits {
        self.settings.limits
    }

    /// Whether a connection with these details could be refreshed. The error is for its caller to read.
    pub fn check(&self, details: &Details, proof_key: Option<&Token>) -> Result<(), String> {
        address::check_params(&details.params).map_err(|problem| format!("`params`: {problem}"))?;
        for address in Endpoint::WITH_TOKENS.into_iter().filter_map(|endpoint| self.address(endpoint)) {
            address.fill(&details.params)?;
        }
        check_reserved(&details.refresh_params, TOKEN_FIELDS)
            .map_err(|problem| format!("`refresh_params`: {problem}"))?;
        match proof_key {
            Some(key) => dpop::check_key(key),
            None if self.settings.dpop => {
                Err("this provider uses DPoP: give `dpop_key`, the private JWK that the grant is bound to"
                    .into())
            }
            None => Ok(()),
        }
    }

    /// Whether the token URL has placeholders that only a connection can fill in.
    pub fn needs_params(&self) -> bool {
        self.address(Endpoint::Token).is_some_and(|address| address.fill(&Default::default()).is_err())
    }

    /// Finishes discovery, if there is any to do, so that an attempt spends none of its lease on it.
    pub async fn ready(&self) -> Result<(), Cause> {
        let Some(discovery) = &self.discovery else { return Ok(()) };
        discovery.finish(&self.name, &*self.http, self.settings.contract.timeout).await
    }

    /// Where a connection's refreshes go, compared with those of one that has no `params`.
    pub fn site(&self, details: &Details) -> Site {
        if details.params.is_empty() {
            return Site::Shared;
        }
        let Ok(own) = self.url(Endpoint::Token, details) else { return Site::Shared };
        let usual = self.url(Endpoint::Token, &Details::default()).ok();
        let host_varies = self.address(Endpoint::Token).is_some_and(|address| address.host_varies);
        match usual {
            Some(usual) if own == usual => Site::Shared,
            Some(usual) if own.origin() == usual.origin() => Site::OwnPath,
            _ if host_varies => Site::OwnHost(own.origin().ascii_serialization()),
            _ => Site::OwnPath,
        }
    }

    /// Where a connection's refresh token goes. With an `issuer`, it is known once the provider is ready.
    pub fn token_origin(&self, details: &Details) -> Option<String> {
        Some(self.url(Endpoint::Token, details).ok()?.origin().ascii_serialization())
    }

    /// Whether both send their tokens to the same origins.
    pub fn has_same_hosts(&self, one: &Details, other: &Details) -> bool {
        Endpoint::WITH_TOKENS.into_iter().all(|endpoint| {
            let origin = |details| self.url(endpoint, details).ok().map(|url| url.origin());
            origin(one) == origin(other)
        })
    }

    pub(super) fn url(&self, endpoint: Endpoint, details: &Details) -> Result<Url, Cause> {
        self.address(endpoint)
            .ok_or(Cause::Unreachable)?
            .fill(&details.params)
            .map_err(|_| Cause::InvalidRequest)
    }

    pub(super) fn address(&self, endpoint: Endpoint) -> Option<&Address> {
        if self.settings.endpoints.is_left_to_discovery(endpoint) {
            return self.metadata()?.addresses.get(&endpoint);
        }
        self.settings.endpoints.get(endpoint)
    }

    /// What discovery has found, if it has finished.
    pub(super) fn metadata(&self) -> Option<&Metadata> {
        self.discovery.as_ref()?.found()
    }
}
