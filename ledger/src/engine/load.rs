//! Reading streams, through the cache or past it.

use std::sync::Arc;

use uuid::Uuid;

use super::{Ledger, cache::Entry};
use crate::{
    Aggregate, Connection, ConnectionId, Name, Record, Sql, StoreError, Tenant,
    crypto::sealed_row::{SealedRow, any_kind},
};

impl Ledger {
    /// A row that does not open is an error here. See [`Self::inspect`] for work that can go on without it.
    pub async fn get<A: Aggregate>(&self, id: A::Id) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let id: Uuid = id.into();
        if let Some(record) = self.0.shared.cache.lock().get::<A>(id) {
            return Ok(Some(record));
        }
        Box::pin(self.load_one(any_kind().push("AND id = ?").bind(id))).await
    }

    pub async fn find(
        &self,
        tenant: &Tenant,
        name: &Name,
    ) -> Result<Option<Arc<Record<Connection>>>, StoreError> {
        if let Some(record) = self.0.shared.cache.lock().find::<Connection>(tenant, name) {
            return Ok(Some(record));
        }
        let sql = any_kind().push("AND tenant = ? AND name = ?").bind(tenant.as_str()).bind(name.as_str());
        Box::pin(self.load_one(sql)).await
    }

    /// The newest record of a stream that is known to exist.
    pub async fn reread<A: Aggregate>(&self, id: A::Id) -> Result<Arc<Record<A>>, StoreError> {
        self.get(id).await?.ok_or_else(|| missing(id))
    }

    /// For a stream whose id is derived and not issued. That it has no events yet is cached like any record.
    pub(crate) async fn get_or_new<A: Aggregate>(
        &self,
        id: A::Id,
        tenant: &Tenant,
    ) -> Result<Arc<Record<A>>, StoreError> {
        if let Some(record) = self.0.shared.cache.lock().get(id.into()) {
            return Ok(record);
        }
        Box::pin(self.load_or_new(id, tenant)).await
    }

    /// Such a stream holds no token, so a damaged row is made anew from the events.
    async fn load_or_new<A: Aggregate>(
        &self,
        id: A::Id,
        tenant: &Tenant,
    ) -> Result<Arc<Record<A>>, StoreError> {
        let as_of = self.0.shared.cache.lock().known().position;
        let record = Arc::new(match self.inspect::<A>(id).await? {
            Some(record) => self.mend(Arc::unwrap_or_clone(record)).await?,
            None => Record::new(id, tenant.clone(), None),
        });
        let note_bytes = record.secrets.details.notes.values().map(String::len).sum();
        // Mending appends no event, so nothing would ever put a stand-in out of the cache.
        if !record.is_damaged() {
            self.0.shared.cache.lock().fill(Entry::new(record.clone(), note_bytes), as_of);
        }
        Ok(record)
    }

    /// Reads the records that `narrow` picks by adding to a `WHERE` on `streams`. They bypass the cache, so that
    /// a long listing does not push out the connections in use. A row that does not open gives a stand-in: see
    /// [`Record::is_damaged`].
    pub(crate) async fn scan<A: Aggregate>(
        &self,
        narrow: impl FnOnce(Sql) -> Sql,
    ) -> Result<Vec<Record<A>>, StoreError> {
        self.open_all(narrow(any_kind().push("AND kind = ?").bind(A::KIND))).await
    }

    pub(crate) async fn open_all<A: Aggregate>(&self, sql: Sql) -> Result<Vec<Record<A>>, StoreError> {
        let rows = self.store().fetch(sql).await?;
        let mut records = Vec::with_capacity(rows.len());
        for row in rows {
            match SealedRow::new(&row) {
                Ok(row) => records.extend(self.open_or_stand_in(&row).await?),
                Err(error) => tracing::error!(%error, "a stored row has no valid id"),
            }
        }
        Ok(records)
    }

    /// One page of all tenants' connections, in order of id.
    pub async fn connections_after(
        &self,
        after: Option<ConnectionId>,
    ) -> Result<Vec<Record<Connection>>, StoreError> {
        // Not picked by `kind`, which may be what is damaged.
        let mut after: Option<Uuid> = after.map(Into::into);
        loop {
            let page = any_kind().and("id > ?", after).push("ORDER BY id LIMIT 500");
            let rows = self.store().fetch(page).await?;
            let mut records = Vec::with_capacity(rows.len());
            let before = after;
            for row in rows.iter().filter_map(|row| SealedRow::new(row).ok()) {
                after = Some(row.id);
                records.extend(self.open_or_stand_in(&row).await?);
            }
            if !records.is_empty() || after == before {
                return Ok(records);
            }
        }
    }

    pub async fn count_connections(&self) -> Result<u64, StoreError> {
        let count = self.store().first(Sql::new("SELECT count(*) FROM streams WHERE kind = 'connection'"));
        Ok(count.await?.map_or(0, i64::cast_unsigned))
    }

    /// Gives `None` for a sound row of another kind.
    pub(crate) async fn open_row<A: Aggregate>(
        &self,
        row: &SealedRow<'_>,
    ) -> Result<Option<Record<A>>, StoreError> {
        let open = || match row.kind != A::KIND && row.unseal(self.keyring()).is_some() {
            true => Ok(None),
            false => Record::from_row(row, self.keyring()).map(Some),
        };
        if let Ok(opened) = open() {
            return Ok(opened);
        }
        // Another process may have added the key that seals it.
        self.keyring().reload(self.store()).await?;
        open()
    }

    /// Callers box this, so that the many futures which only hit the cache do not carry the room for a query.
    async fn load_one<A: Aggregate>(&self, sql: Sql) -> Result<Option<Arc<Record<A>>>, StoreError> {
        // The read sees at least this much.
        let as_of = self.0.shared.cache.lock().known().position;
        let Some(row) = self.store().fetch_optional(sql).await? else { return Ok(None) };
        let row = SealedRow::new(&row)?;
        let Some(record) = self.open_row(&row).await?.map(Arc::new) else { return Ok(None) };
        let stored_bytes = row.snapshot.len() + row.sealed.len();
        self.0.shared.cache.lock().fill(Entry::new(record.clone(), stored_bytes), as_of);
        Ok(Some(record))
    }

    /// Waits until the stream has moved past `seen`, by a commit on any node.
    pub async fn next_version<A: Aggregate>(&self, seen: &Record<A>) -> Result<Arc<Record<A>>, StoreError> {
        loop {
            let changed = self.0.shared.cache.lock().watch(seen.id.into());
            let record = self.reread::<A>(seen.id).await?;
            if record.mac != seen.mac {
                return Ok(record);
            }
            changed.await;
        }
    }
}

pub(super) fn missing(stream: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("the row of {stream} is missing"))
}
