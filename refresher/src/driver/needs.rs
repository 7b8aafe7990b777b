//! What a connection needs as callers are told it: its own need, under any cause that covers its whole provider.

use std::collections::BTreeSet;

use ledger::{Cause, Connection, Event, Need, Needs, ProviderName, Record, StoreError, Tenant};

use super::Refresher;
use crate::decide::overlay;

impl Refresher {
    pub async fn need(&self, record: &Record<Connection>) -> Result<Need, StoreError> {
        if record.is_damaged() {
            return Ok(Needs::Operator.because(Cause::Damaged));
        }
        let shared = match self.mismatch(record) {
            Some(cause) => Some(Need::after(cause)),
            None => self.provider_need(&record.tenant, &record.state.provider).await?,
        };
        Ok(overlay(&record.state, self.situation(&record.state).need(), shared))
    }

    /// The providers whose trouble may give a tenant's connections this need, whatever their own is.
    pub async fn providers_that_cause(
        &self,
        tenant: &Tenant,
        needs: Needs,
    ) -> Result<Vec<ProviderName>, StoreError> {
        let mut names = BTreeSet::new();
        for provider in self.providers() {
            if self.provider_need(tenant, provider.name()).await?.is_some_and(|need| need.needs == needs) {
                names.insert(provider.name().clone());
            }
        }
        if needs == Needs::Settings {
            names.extend(
                self.ledger.mismatched_providers(Some(tenant)).await?.into_iter().map(|(_, name)| name),
            );
        }
        Ok(names.into_iter().collect())
    }

    async fn provider_need(
        &self,
        tenant: &Tenant,
        provider: &ProviderName,
    ) -> Result<Option<Need>, StoreError> {
        if self.ledger.is_halted().await? {
            return Ok(Some(Needs::Operator.because(Cause::Rewound)));
        }
        Ok(self.ledger.health(tenant, provider).await?.state.down.map(Need::after))
    }

    /// Why this node's config cannot refresh a connection that it would otherwise.
    pub(super) fn mismatch(&self, record: &Record<Connection>) -> Option<Cause> {
        let would_refresh = record.state.revoked.is_none() && record.state.tokens.refresh.is_some();
        would_refresh.then(|| self.issuer(record).err()?.cause()).flatten()
    }

    /// One event for the provider, however many connections it has.
    pub(super) async fn record_mismatch(
        &self,
        tenant: &Tenant,
        provider: &ProviderName,
        cause: Option<Cause>,
    ) -> Result<(), StoreError> {
        let changed = self.ledger.append(self.ledger.health(tenant, provider).await?, |recorded| {
            let event =
                Event::ProviderReconfigured { provider: provider.clone(), cause, remaining: recorded.down };
            (recorded.mismatch.as_ref().map(|(_, cause)| *cause) != cause).then_some(event)
        });
        changed.await.map(drop)
    }
}
