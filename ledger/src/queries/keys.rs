//! Listing API keys.

use crate::{ApiKey, KeyId, Ledger, Record, StoreError, Tenant};

impl Ledger {
    /// One page of a tenant's keys that are not removed, in order of id. It can hold another tenant's, if a
    /// damaged row names the wrong one.
    pub async fn keys_after(
        &self,
        tenant: &Tenant,
        after: Option<KeyId>,
        limit: u32,
    ) -> Result<Vec<Record<ApiKey>>, StoreError> {
        // A key's stream has two events at most: the second is its removal. The test of `kind` is what lets the
        // planner use the small index of streams other than connections.
        let live = "AND kind <> 'connection' AND version = 1 AND tenant = ?";
        self.scan(|sql| {
            let sql = sql.push(live).bind(tenant.as_str()).and("id > ?", after);
            sql.push("ORDER BY id LIMIT ?").bind(i64::from(limit))
        })
        .await
    }
}
