//! The streams whose ids follow from what they are about: a provider's health, and the gaps in deliveries.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    DeliveryGap, Event, Ledger, ProviderHealth, ProviderName, Record, Sql, StoreError, Tenant, Version,
    model::delivery_gaps::DeliveryGaps,
};

impl Ledger {
    pub async fn health(
        &self,
        tenant: &Tenant,
        provider: &ProviderName,
    ) -> Result<Arc<Record<ProviderHealth>>, StoreError> {
        // No token holds a line break, so this is no token's fingerprint.
        let id = self.keyring().fingerprint(tenant, &format!("health\n{provider}"));
        self.get_or_new(Uuid::from_bytes(id.0), tenant).await
    }

    /// The providers that the config is recorded not to fit: one tenant's, or every tenant's.
    pub async fn mismatched_providers(
        &self,
        tenant: Option<&Tenant>,
    ) -> Result<Vec<(Tenant, ProviderName)>, StoreError> {
        // Spelled out, or the planner cannot tell that the index of the few other streams will do.
        let others =
            |sql: Sql| sql.push("AND kind <> 'connection'").and("tenant = ?", tenant.map(Tenant::as_str));
        let records = self.scan::<ProviderHealth>(others).await?.into_iter();
        Ok(records.filter_map(|record| Some((record.tenant, record.state.mismatch?.0))).collect())
    }

    pub async fn record_delivery_gap(
        &self,
        DeliveryGap { since, until }: DeliveryGap,
    ) -> Result<(), StoreError> {
        let record = self.get_or_new::<DeliveryGaps>(DeliveryGap::STREAM, &Tenant::default()).await?;
        self.append(record, |_| Some(Event::DeliveriesLost { since, until })).await.map(drop)
    }

    /// Oldest first.
    pub async fn delivery_gaps(&self) -> Result<Vec<DeliveryGap>, StoreError> {
        let events = self.history(DeliveryGap::STREAM, Version(0), u32::MAX).await?;
        let gaps = events.into_iter().filter_map(|recorded| match recorded.event {
            Event::DeliveriesLost { since, until } => Some(DeliveryGap { since, until }),
            _ => None,
        });
        Ok(gaps.collect())
    }
}
