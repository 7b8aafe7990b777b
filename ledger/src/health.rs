use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Aggregate, Cause, Event, Ledger, ProviderName, Record, StoreError, Tenant, Timestamp, Version};

/// What the nodes last agreed of one provider, as one tenant is affected by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderHealth {
    pub down: Option<Cause>,
    pub since: Timestamp,
}

impl Aggregate for ProviderHealth {
    const KIND: &'static str = "provider";
    type Id = Uuid;

    fn apply(&mut self, event: &Event, _: Version, since: Timestamp) {
        match *event {
            Event::ProviderDown { cause, .. } => *self = Self { down: Some(cause), since },
            Event::ProviderUp { .. } => *self = Self { down: None, since },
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
}
