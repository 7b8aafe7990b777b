//! Reading many connections with one query. All of it bypasses the cache, which is for the connections in use.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use crate::{
    Connection, ConnectionId, Fingerprint, Ledger, Name, Record, Sql, StoreError, Tenant, TokenKind,
    engine::any_kind,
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
        let names = names.iter().map(|name| [name.as_str().into()]);
        // A probe for each: given an `IN`, a planner that has not counted a new tenant's rows scans them all.
        let sql = Sql::new("WITH wanted (name) AS (")
            .values(names)
            .push(") SELECT (SELECT id FROM streams WHERE tenant = ? AND name = wanted.name) FROM wanted");
        let rows = self.store().fetch(sql.bind(tenant.as_str())).await?;
        let ids: Vec<Option<Uuid>> = rows.iter().map(|row| row.get(0)).collect::<Result<_, _>>()?;
        self.get_all(&ids.into_iter().flatten().map(Into::into).collect::<Vec<_>>()).await
    }

    /// One page of a tenant's connections, in order of name.
    pub async fn named_after(
        &self,
        tenant: &Tenant,
        after: Option<&Name>,
        limit: u32,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        let (page, after) =
            ("AND tenant = ? AND name > ? ORDER BY name LIMIT ?", after.map_or("", Name::as_str));
        self.scan(|sql| sql.push(page).bind(tenant.as_str()).bind(after).bind(i64::from(limit))).await
    }

    /// In order of id.
    pub async fn get_all(&self, ids: &[ConnectionId]) -> Result<Vec<Record<Connection>>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ids = ids.iter().map(|&id| [id.into()]);
        self.open_all(any_kind().push("AND id IN (").values(ids).push(") ORDER BY id")).await
    }

    /// The names of those of these connections that have one. They are not checked against the rows' seals.
    pub async fn names_of(
        &self,
        ids: BTreeSet<ConnectionId>,
    ) -> Result<BTreeMap<ConnectionId, Name>, StoreError> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let sql = Sql::new("SELECT id, name FROM streams WHERE id IN (")
            .values(ids.into_iter().map(|id| [id.into()]));
        let rows = self.store().fetch(sql.push(")")).await?;
        Ok(rows
            .iter()
            .filter_map(|row| Some((row.get::<Uuid>(0).ok()?.into(), row.parse(1).ok()?)))
            .collect())
    }

    /// The connection of each event that brought one of these tokens, oldest first.
    pub async fn all_sightings(
        &self,
        kind: TokenKind,
        tokens: &[Fingerprint],
    ) -> Result<Vec<(Fingerprint, ConnectionId)>, StoreError> {
        if tokens.is_empty() {
            return Ok(Vec::new());
        }
        let sql = Sql::new(match kind {
            TokenKind::Access => {
                "SELECT access_fingerprint, stream FROM events WHERE access_fingerprint IN ("
            }
            TokenKind::Refresh => {
                "SELECT refresh_fingerprint, stream FROM events WHERE refresh_fingerprint IN ("
            }
        })
        .values(tokens.iter().map(|token| [token.0.into()]))
        .push(") ORDER BY position");
        let rows = self.store().fetch(sql).await?;
        let sightings = rows.iter().map(|row| {
            let token = row.get::<&[u8]>(0)?.try_into();
            let token = token.map_err(|_| StoreError::Damaged("a fingerprint is cut short".to_owned()))?;
            Ok((Fingerprint(token), row.get::<Uuid>(1)?.into()))
        });
        sightings.collect()
    }
}
