//! Speaking to providers: their settings, the requests we send them, and what their replies mean.
//!
//! Providers differ only in data. To support another, add a file to `presets/` and its name to
//! `settings/preset.rs`.
//! Nothing that a provider says leaves this module, except as a token, a scope, an account or a listed `extra` field.

mod address;
mod code;
mod compression;
mod consent;
mod credentials;
mod discovery;
mod dpop;
mod http;
mod jwt;
mod recovery;
mod reply;
mod request;
mod revocation;
mod scopes;
mod settings;
mod table;
#[cfg(test)]
mod tests;

use std::{path::Path, time::Duration};

use ledger::{Cause, Details, Fault, ProviderName, Scopes, Token};
use reqwest::Request;
use url::Url;

use self::{
    address::{Address, Endpoint, Role},
    discovery::Discovery,
    dpop::Nonces,
    http::Clients,
    request::Encoding,
};
pub use self::{
    address::{is_loopback, require_https},
    dpop::dpop_proof,
    http::install_crypto,
    recovery::after_lost_reply,
    settings::{PresetSummary, Secret, presets, read_named_file},
    table::SettingError,
};
pub(crate) use self::{http::Http, reply::Reply, settings::Settings};
use crate::{Answer, Contract, Limits, Socket};

/// How long a refresh waits to learn whether a request with no token gets the same error page.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(3);

/// One configured provider. Only what it has discovered, and its DPoP nonces, ever change.
pub struct Provider {
    name: ProviderName,
    settings: Settings,
    http: Box<dyn Http>,
    discovery: Option<Discovery>,
    nonces: Nonces,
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
        self.settings.credentials.client_id()
    }

    /// The setting that holds the client's secret or private key, in words that are safe to show.
    pub fn secret_setting(&self) -> Option<&str> {
        self.settings.secret_setting.as_deref()
    }

    /// An endpoint that discovery may yet find counts as present.
    pub fn contract(&self) -> Contract {
        Contract {
            can_revoke: self.address(Role::Revocation).is_some() || self.may_discover(Role::Revocation),
            can_introspect: self.address(Role::Introspection).is_some(),
            can_check_access: self.address(Role::AccessCheck).is_some(),
            ..self.settings.contract
        }
    }

    pub fn limits(&self) -> Limits {
        self.settings.limits
    }

    /// Whether a connection with these details could be refreshed. The error is for its caller to read.
    pub fn check(&self, details: &Details, proof_key: Option<&Token>) -> Result<(), String> {
        address::check_params(&details.params).map_err(|problem| format!("`params`: {problem}"))?;
        for address in Role::WITH_TOKENS.into_iter().filter_map(|role| self.address(role)) {
            address.fill(&details.params)?;
        }
        request::check_refresh_params(&details.refresh_params)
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

    /// Whether the token URL has parts that only a connection can fill in.
    pub fn needs_params(&self) -> bool {
        self.address(Role::Token).is_some_and(|address| address.fill(&Default::default()).is_err())
    }

    /// Finishes discovery, if there is any to do, so that an attempt spends none of its lease on it.
    pub async fn ready(&self) -> Result<(), Cause> {
        match &self.discovery {
            Some(discovery) => {
                discovery.finish(&self.name, &*self.http, self.settings.contract.timeout).await
            }
            None => Ok(()),
        }
    }

    /// Sends the refresh token once, and listens until `late_answer_wait` after the lease has ended.
    pub async fn refresh(&self, grant: Grant<'_>, socket: Socket) -> Answer {
        let Settings { refresh_params, refresh_scopes, contract, dialect, .. } = &self.settings;
        let granted =
            grant.scopes.filter(|_| !refresh_scopes.is_empty()).map(Scopes::to_vec).unwrap_or_default();
        let scope = scopes::to_repeat(refresh_scopes, &granted, &self.settings.consent.required_scopes);
        let mut fields = request::refresh_fields(grant.token, &grant.details.refresh_params, refresh_params);
        if let Some(scope) = scope.as_deref().filter(|_| fields.iter().all(|(name, _)| *name != "scope")) {
            fields.push(("scope", scope));
        }
        match self.exchange(grant, fields, socket, contract.lease() + contract.late_answer_wait).await {
            (Answer::Unknown { cause: Cause::ErrorPage, retry_after }, Some(page))
                if page.is_client_error() =>
            {
                let control =
                    self.send_no_token(grant.details, CONTROL_TIMEOUT.min(contract.lease() / 2)).await;
                dialect.explain_page(&page, control.ok().as_ref()).into_answer(retry_after)
            }
            (answer, _) => answer,
        }
    }

    /// One request to the token endpoint, whose fields present the grant's token, and its reply if one came.
    async fn exchange(
        &self,
        grant: Grant<'_>,
        fields: Vec<(&str, &str)>,
        socket: Socket,
        patience: Duration,
    ) -> (Answer, Option<Reply>) {
        let request = match self.token_request(grant, fields) {
            Ok(request) => request,
            Err(cause) => return (Answer::refused(cause), None),
        };
        let proved_to = grant.proof_key.map(|_| request.url().origin());
        let reply = match self.http.send(request, socket, patience).await {
            Ok(reply) => reply,
            Err(cause @ Cause::Unreachable) => return (Answer::refused(cause), None),
            Err(cause) => return (Answer::unknown(cause), None),
        };
        let has_nonce = proved_to.is_some_and(|origin| self.nonces.remember(origin, &reply.headers));
        let Settings { dialect, credentials, .. } = &self.settings;
        let answer = match dialect.read(&reply, grant.token, credentials.secret(), jwt::now()) {
            // Sending again at once would change nothing.
            Answer::Refused { cause: Cause::NonceRequired, .. } if !has_nonce => {
                Answer::refused(Cause::InvalidProof)
            }
            answer => answer,
        };
        (answer, Some(reply))
    }

    /// Whether a refresh token is active (RFC 7662). The error is an outage's cause, `InvalidClient` or `Refused`.
    pub async fn introspect(&self, grant: Grant<'_>) -> Result<bool, Cause> {
        match self.send_introspection(grant).await {
            Ok(Some(reply)) => reply.as_introspection(),
            Ok(None) => Ok(false),
            Err(cause) if cause.fault() == Fault::Connection => Err(Cause::Refused),
            Err(cause) => Err(cause),
        }
    }

    /// Whether the grant's token, an access token, still works. The error is an outage's cause or `Refused`.
    pub async fn check_access(&self, grant: Grant<'_>) -> Result<bool, Cause> {
        if self.address(Role::AccessCheck).is_none()
            || !self.accepts(grant.token.expose(), grant.details).await?
        {
            return Ok(false);
        }
        // A page that answers anyone says nothing about this token.
        let accepts_anyone = self.accepts(&jwt::unique_id(), grant.details).await?;
        if accepts_anyone { Err(Cause::Refused) } else { Ok(true) }
    }

    async fn accepts(&self, access_token: &str, details: &Details) -> Result<bool, Cause> {
        let url = self.url(Role::AccessCheck, details).ok();
        let request = url.and_then(|url| request::bearer_get(url, access_token)).ok_or(Cause::Refused)?;
        self.http.send(request, Socket::Pooled, self.settings.contract.timeout).await?.as_access_check()
    }

    /// Asks the token endpoint without risking a token. The error is the endpoint's fault or the client's.
    pub async fn probe(&self, details: &Details) -> Result<(), Cause> {
        let sent = async {
            self.ready().await?;
            self.send_no_token(details, self.settings.contract.lease()).await
        };
        match sent.await {
            Ok(reply) => self.settings.dialect.read_probe(&reply),
            // Discovery or the params gave no address to ask.
            Err(cause) if cause.fault() == Fault::Connection => Err(Cause::Unreachable),
            Err(cause) => Err(cause),
        }
    }

    /// An empty request with the client's credentials. An idle connection's close must not pass for its answer.
    async fn send_no_token(&self, details: &Details, patience: Duration) -> Result<Reply, Cause> {
        let request = self.post(Role::Token, details, self.settings.encoding, Vec::new())?;
        self.http.send(request, Socket::Fresh, patience).await
    }

    /// Where a connection's refreshes go, compared with those of one that has no `params`.
    pub fn site(&self, details: &Details) -> Site {
        if details.params.is_empty() {
            return Site::Shared;
        }
        let (own, usual) = (self.url(Role::Token, details), self.url(Role::Token, &Details::default()));
        let example = || self.address(Role::Token).filter(|address| !address.has_parts_in_host());
        match (own, usual) {
            (Err(_), _) => Site::Shared,
            (Ok(own), Ok(usual)) if own == usual => Site::Shared,
            (Ok(own), Ok(usual)) if own.origin() == usual.origin() => Site::OwnPath,
            _ if example().is_some() => Site::OwnPath,
            (Ok(own), _) => Site::OwnHost(own.origin().ascii_serialization()),
        }
    }

    /// Where a connection's refresh token goes. With an `issuer`, it is known once the provider is ready.
    pub fn token_origin(&self, details: &Details) -> Option<String> {
        Some(self.url(Role::Token, details).ok()?.origin().ascii_serialization())
    }

    /// Whether both send their tokens to the same origins.
    pub fn has_same_hosts(&self, one: &Details, other: &Details) -> bool {
        Role::WITH_TOKENS.into_iter().all(|role| {
            let origin = |details| self.url(role, details).ok().map(|url| url.origin());
            origin(one) == origin(other)
        })
    }

    fn token_request(&self, grant: Grant<'_>, fields: Vec<(&str, &str)>) -> Result<Request, Cause> {
        let mut request = self.post(Role::Token, grant.details, self.settings.encoding, fields)?;
        if let Some(key) = grant.proof_key {
            self.nonces.prove(&mut request, key).ok_or(Cause::InvalidProof)?;
        }
        Ok(request)
    }

    /// `None` if the provider has no such endpoint.
    async fn send_introspection(&self, grant: Grant<'_>) -> Result<Option<Reply>, Cause> {
        self.ready().await?;
        if self.address(Role::Introspection).is_none() {
            return Ok(None);
        }
        let fields = vec![("token", grant.token.expose()), ("token_type_hint", "refresh_token")];
        let request = self.post(Role::Introspection, grant.details, Encoding::Form, fields)?;
        self.http.send(request, Socket::Pooled, self.settings.contract.timeout).await.map(Some)
    }

    fn post(
        &self,
        role: Role,
        details: &Details,
        encoding: Encoding,
        fields: Vec<(&str, &str)>,
    ) -> Result<Request, Cause> {
        let proof = self.settings.credentials.present(|| self.url(Role::Token, details))?;
        Ok(request::post(self.url(role, details)?, encoding, fields, &proof))
    }

    fn url(&self, role: Role, details: &Details) -> Result<Url, Cause> {
        self.address(role).ok_or(Cause::Unreachable)?.fill(&details.params).map_err(|_| Cause::InvalidRequest)
    }

    fn address(&self, role: Role) -> Option<&Address> {
        match self.settings.endpoints.get(role) {
            Endpoint::At(address) => Some(address),
            Endpoint::Unset => self.discovery.as_ref()?.found()?.get(role),
            Endpoint::Off => None,
        }
    }

    fn may_discover(&self, role: Role) -> bool {
        matches!(self.settings.endpoints.get(role), Endpoint::Unset)
            && self.discovery.as_ref().is_some_and(|discovery| discovery.found().is_none())
    }
}
