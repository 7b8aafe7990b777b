//! Reading many streams with one query. All of it bypasses the cache, which is for the connections in use.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    ApiKey, Connection, ConnectionId, KeyId, Ledger, Name, Record, Sql, StoreError, Tenant,
    crypto::sealed_row::any_kind, values,
};

impl Ledger {
    /// Those of these names that are taken, in no order.
    pub async fn find_all(
        &self,
        tenant: &Tenant,
        names: &[&Name],
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // A probe for each: given an `IN`, a planner that has not counted a new tenant's rows scans them all.
        let sql = Sql::new("WITH wanted (name) AS (")
            .values(names.iter().map(|&name| values![name]))
            .push(") SELECT (SELECT id FROM streams WHERE tenant = ? AND name = wanted.name) FROM wanted");
        let ids: Vec<Option<ConnectionId>> = self.store().all(sql.bind(tenant)).await?;
        self.get_all(&Vec::from_iter(ids.into_iter().flatten())).await
    }

    /// One page of a tenant's connections, in order of name.
    pub async fn named_after(
        &self,
        tenant: &Tenant,
        after: Option<&Name>,
        limit: u32,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        let page = "AND tenant = ? AND name > ? ORDER BY name LIMIT ?";
        self.scan(|sql| sql.push(page).bind(tenant).bind(after.map_or("", Name::as_str)).bind(limit)).await
    }

    /// In order of id.
    pub async fn get_all(&self, ids: &[ConnectionId]) -> Result<Vec<Record<Connection>>, StoreError> {
        self.open_all(any_kind().and_in("id", ids.iter().copied()).push("ORDER BY id")).await
    }

    /// The names of those of these connections that have one. They are not checked against the rows' seals.
    pub async fn names_of(
        &self,
        ids: BTreeSet<ConnectionId>,
    ) -> Result<BTreeMap<ConnectionId, Name>, StoreError> {
        let sql = Sql::new("SELECT id, name FROM streams WHERE true").and_in("id", ids);
        Ok(self.store().fetch(sql).await?.iter().filter_map(|row| row.get(0).ok()).collect())
    }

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
        let live =
            |sql: Sql| sql.push("AND kind <> 'connection' AND version = 1 AND tenant = ?").bind(tenant);
        self.scan(|sql| live(sql).and("id > ?", after).push("ORDER BY id LIMIT ?").bind(limit)).await
    }
}
