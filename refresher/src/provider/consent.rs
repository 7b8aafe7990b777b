//! Asking a user for consent (RFC 6749 section 4.1), with PKCE (RFC 7636) and the issuer check (RFC 9207).

use ledger::Token;
use ring::digest::{SHA256, digest};
use url::Url;

use super::{
    address::{Endpoint, Params},
    client::Provider,
    dpop,
    jwt::base64url,
    request::{AUTHORIZE_FIELDS, check_reserved},
};
use crate::consent::Terms;

impl Provider {
    /// The wanted scopes, or the defaults if none are, plus those that a refresh token requires.
    pub(crate) fn scopes_to_ask(&self, wanted: Vec<String>) -> Vec<String> {
        let consent = &self.settings.consent;
        let mut scopes = if wanted.is_empty() { consent.scopes.clone() } else { wanted };
        if scopes.is_empty() && consent.no_scope_means_all {
            return scopes;
        }
        for scope in &consent.required_scopes {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        scopes
    }

    /// What was asked for and not granted, allowing for the scopes that the provider renames or never reports.
    pub fn missing_scopes(&self, asked: &[String], granted: &[String]) -> Vec<String> {
        self.settings.consent.scope_reports.missing(asked, granted)
    }

    /// The provider must be [ready](Self::ready). The error is for the caller who asked for the link.
    pub(crate) fn consent_url(&self, terms: &Terms, state: &str, verifier: &Token) -> Result<Url, String> {
        let consent = &self.settings.consent;
        let address = self.address(Endpoint::Authorization).ok_or_else(|| {
            format!(
                "provider: set `authorize_url` or `issuer` in [providers.{}], to ask for consent",
                self.name()
            )
        })?;
        check_reserved(&terms.authorize_params, AUTHORIZE_FIELDS)
            .map_err(|rule| format!("authorize_params: {rule}"))?;
        let mut url = address.fill(&terms.params)?;
        let ours = [
            ("response_type", "code".to_owned()),
            ("client_id", self.client_id().to_owned()),
            ("redirect_uri", terms.redirect_uri.to_string()),
            ("scope", terms.scopes.join(consent.scope_separator)),
            ("state", state.to_owned()),
        ];
        let challenge = [
            ("code_challenge", base64url(digest(&SHA256, verifier.expose().as_bytes()))),
            ("code_challenge_method", "S256".to_owned()),
        ];
        let ours = ours.into_iter().chain(challenge.into_iter().filter(|_| consent.pkce));
        let ours = ours.filter(|(_, value)| !value.is_empty());
        let query: Params = (url.query_pairs().into_owned())
            .chain(consent.authorize_params.clone())
            .chain(terms.authorize_params.clone())
            .chain(ours.map(|(name, value)| (name.to_owned(), value)))
            .collect();
        url.query_pairs_mut().clear().extend_pairs(query);
        Ok(url)
    }

    /// Whether an authorization response with this `iss` may be from this provider.
    pub(crate) fn is_issuer(&self, iss: Option<&str>, terms: &Terms) -> bool {
        match (&self.settings.consent.response_issuer, self.metadata(), iss) {
            (Some(issuer), _, iss) => iss == Some(issuer),
            (None, Some(metadata), Some(iss)) => iss == metadata.issuer,
            (None, Some(metadata), None) => !metadata.always_names_issuer,
            // With no issuer to compare, it must at least be the server that gets the user, or the code.
            (None, None, Some(iss)) => Url::parse(iss).is_ok_and(|issuer| {
                let is_at = |endpoint| {
                    self.url(endpoint, &terms.details()).is_ok_and(|url| url.origin() == issuer.origin())
                };
                is_at(Endpoint::Authorization) || is_at(Endpoint::Token)
            }),
            (None, None, None) => true,
        }
    }

    /// Whether several people may be able to consent for one account, as for a workspace.
    pub(crate) fn has_shared_accounts(&self) -> bool {
        self.settings.consent.shared_accounts
    }

    /// A key for one connection, if the provider uses DPoP.
    pub(crate) fn new_proof_key(&self) -> Option<Token> {
        self.settings.dpop.then(dpop::generate_key).flatten()
    }
}
