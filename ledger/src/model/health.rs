use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Aggregate, Cause, Event, Ledger, ProviderName, Record, Sql, StoreError, Tenant, Timestamp, Version,
};

/// What the nodes last agreed of one provider, as one tenant is affected by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderHealth {
    pub down: Option<Cause>,
    pub since: Timestamp,
    /// When its verdicts became provisional, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspected_at: Option<Timestamp>,
    /// Why the config does not fit grants that are stored under this provider.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<(ProviderName, Cause)>,
}

impl Aggregate for ProviderHealth {
    const KIND: &'static str = "provider";
    type Id = Uuid;

    fn apply(&mut self, event: &Event, _: Version, at: Timestamp) {
        match *event {
            Event::ProviderDown { cause, .. } => (self.down, self.since) = (Some(cause), at),
            Event::ProviderUp { .. } => (self.down, self.since, self.suspected_at) = (None, at, None),
            Event::ProviderSuspected { .. } => self.suspected_at = Some(at),
            Event::ProviderReconfigured { ref provider, cause, .. } => {
                self.mismatch = cause.map(|cause| (provider.clone(), cause));
            }
            _ => {}
        }
    }
}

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
}
