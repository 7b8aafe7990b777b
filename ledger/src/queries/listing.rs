//! Pages of the connections that another crate's table picks. Each `picked` adds a subquery for their `id`.

use crate::{Connection, Ledger, Name, Record, Sql, StoreError, Tenant};

/// A page of the connections whose names begin with a prefix, in order of name.
pub struct NamePage<'a> {
    pub tenant: &'a Tenant,
    pub prefix: &'a str,
    pub after: Option<&'a Name>,
    pub limit: u32,
}

/// How many connections a subquery picks. Walking a million names to find a few is slow, and so is sorting a million.
#[derive(Clone, Copy)]
pub enum Picks {
    Few,
    Many,
}

impl Ledger {
    /// In order of id.
    pub async fn connections_among(
        &self,
        picked: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        self.scan(|sql| picked(sql.push("AND id IN (")).push(") ORDER BY id")).await
    }

    /// The subquery must end in its `WHERE`, which this may add to.
    pub async fn named_among(
        &self,
        NamePage { tenant, prefix, after, limit }: NamePage<'_>,
        picks: Picks,
        picked: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        let narrow = |sql: Sql| {
            let (sql, name) = match picks {
                // An expression keeps the planner off the index of names.
                Picks::Few => (picked(sql.push("AND id IN (")).push(")"), "(name || '')"),
                Picks::Many => {
                    let exists = sql.push("AND tenant = ? AND EXISTS (").bind(tenant);
                    (picked(exists).push("AND id = streams.id)"), "name")
                }
            };
            let (from, first) = match after.map(Name::as_str) {
                Some(after) if after >= prefix => ("> ?", after),
                _ => (">= ?", prefix),
            };
            let sql = sql.push("AND").push(name).push(from).bind(first);
            let sql = sql.push("AND").push(name).push("< ?").bind(format!("{prefix}{}", char::MAX));
            sql.push("ORDER BY").push(name).push("LIMIT ?").bind(limit)
        };
        self.scan(narrow).await
    }

    /// Has Postgres count the connections now, so that it plans these queries for as many as there are.
    pub async fn analyze_connections(&self) -> Result<(), StoreError> {
        if self.store().is_postgres() {
            self.store().write(Sql::new("ANALYZE (SKIP_LOCKED) streams (kind, tenant)")).await?;
        }
        Ok(())
    }
}
