//! The providers that this node is configured with.

use std::{collections::BTreeMap, sync::Arc};

use ledger::{Cause, Connection, Fingerprint, ProviderName, Record};

use super::Refresher;
use crate::{Contract, Refusal, admission::Upstream, provider::Provider};

impl Refresher {
    /// Attempts in flight finish with the settings that they began with.
    pub fn set_providers(&self, providers: Vec<Provider>) {
        let terms = |provider: &Provider| (provider.contract(), provider.client_id().to_owned());
        let contracts: BTreeMap<_, _> =
            providers.iter().map(|provider| (provider.name(), terms(provider))).collect();
        let contracts = serde_json::to_string(&contracts).unwrap_or_default();

        let mut upstreams = self.upstreams.write();
        let renewed = providers.into_iter().map(|provider| {
            let upstream = match upstreams.get(provider.name()) {
                Some(old) => old.reconfigured(provider),
                None => Upstream::new(provider, self.ledger.clone()),
            };
            (upstream.provider.name().clone(), Arc::new(upstream))
        });
        *upstreams = renewed.collect();
        self.contracts.send_replace(contracts);
    }

    pub fn providers(&self) -> Vec<Arc<Provider>> {
        let mut providers: Vec<_> =
            self.upstreams.read().values().map(|upstream| upstream.provider.clone()).collect();
        providers.sort_by(|a, b| a.name().cmp(b.name()));
        providers
    }

    pub(super) fn contract(&self, name: &ProviderName) -> Option<Contract> {
        self.upstreams.read().get(name).map(|upstream| upstream.provider.contract())
    }

    pub(super) fn upstream(&self, name: &ProviderName) -> Result<Arc<Upstream>, Refusal> {
        let missing = || format!("This node's config has no [providers.{name}].");
        let upstream = self.upstreams.read().get(name).cloned();
        upstream.ok_or_else(|| Refusal::misconfigured(Cause::ProviderMissing, missing()))
    }

    /// For a name that a caller gives, where a missing provider is that caller's mistake.
    pub(super) fn known_provider(&self, name: &ProviderName) -> Result<Arc<Provider>, Refusal> {
        self.upstream(name).map(|upstream| upstream.provider.clone()).map_err(|_| {
            let known: Vec<_> = self.providers().iter().map(|provider| provider.name().to_string()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Refusal::Invalid(format!(
                "provider: the server's config has no such [providers.*] table (it has: {known})"
            ))
        })
    }

    /// The connection's provider, if its settings are still those of the client that the grant was issued to. To
    /// another client the grant would look dead.
    pub(super) fn issuer(&self, record: &Record<Connection>) -> Result<Arc<Upstream>, Refusal> {
        self.issuer_of(record, None)
    }

    /// The issuer of a token that is to be revoked, which may be of a grant that has been replaced.
    pub(super) fn issuer_of(
        &self,
        record: &Record<Connection>,
        token: Option<Fingerprint>,
    ) -> Result<Arc<Upstream>, Refusal> {
        let (name, authorization) = record.state.grant_of(token);
        let upstream = self.upstream(name)?;
        if self.ledger.keyring().fingerprint(&record.tenant, upstream.provider.client_id())
            != authorization.client
        {
            let problem = format!(
                "The client_id of [providers.{name}] is not the one that this grant was stored under."
            );
            return Err(Refusal::misconfigured(Cause::ClientChanged, problem));
        }
        Ok(upstream)
    }
}
