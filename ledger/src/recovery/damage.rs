//! Rows of `streams` that do not open, and how each is kept from stopping anything else.
//!
//! A stand-in takes such a row's place: the fold of the stream's events, each checked against its MAC, with no
//! secrets. It can be listed and erased. Only its name comes from the row, and that is never sealed again.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    Aggregate, ConnectionId, Draft, Ledger, Name, Record, Sql, StoreError, Tenant, Timestamp, audit,
    crypto::sealed_row::{SealedRow, any_kind},
    engine::record::Damage,
    values,
};

impl Ledger {
    /// Like [`Self::get`], but past the cache, and with a stand-in for a row that is damaged or missing.
    pub async fn inspect<A: Aggregate>(&self, id: A::Id) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let sql = any_kind().push("AND id = ?").bind(id.into());
        if let Some(record) = self.inspect_one(sql.clone()).await? {
            return Ok(record);
        }
        let Some(mut record) = audit::refold::<A>(self, id).await? else { return Ok(None) };
        // The stream may have begun since the first look.
        if let Some(record) = self.inspect_one(sql).await? {
            return Ok(record);
        }
        report(id);
        record.damage =
            Some(Box::new(Damage { tail: Some((record.version, record.mac)), ..Damage::default() }));
        Ok(Some(Arc::new(record)))
    }

    /// Like [`Self::reread`], for work that only looks at the stream and must not stop if its row is damaged.
    pub async fn reread_or_stand_in<A: Aggregate>(&self, id: A::Id) -> Result<Arc<Record<A>>, StoreError> {
        match self.reread(id).await {
            Err(error @ StoreError::Damaged(_)) => Box::pin(self.inspect(id)).await?.ok_or(error),
            record => record,
        }
    }

    /// Like [`Self::inspect`], by name. The events may show that the connection is another tenant's.
    pub async fn inspect_named<A: Aggregate>(
        &self,
        tenant: &Tenant,
        name: &Name,
    ) -> Result<Option<Arc<Record<A>>>, StoreError> {
        let sql = any_kind().push("AND tenant = ? AND name = ?").bind(tenant).bind(name);
        Ok(self.inspect_one(sql).await?.flatten())
    }

    /// `None` if there is no such row, and `Some(None)` if it is of another kind. An older row that was put back
    /// opens, but can take no commit, so it counts as damaged too.
    async fn inspect_one<A: Aggregate>(
        &self,
        sql: Sql,
    ) -> Result<Option<Option<Arc<Record<A>>>>, StoreError> {
        let Some(row) = self.store().fetch_optional(sql).await? else { return Ok(None) };
        let row = SealedRow::new(&row)?;
        // One statement, since a commit between two would make a sound row look so.
        let is_behind = Sql::new(
            "SELECT 1 FROM streams s WHERE s.id = ? AND s.version = ?
             AND EXISTS (SELECT 1 FROM events e WHERE e.stream = s.id AND e.version > s.version)",
        );
        let record = match self.store().exists(is_behind.bind(row.id).bind(row.version)).await? {
            true => Box::pin(self.stand_in(&row)).await?,
            false => self.open_or_stand_in(&row).await?,
        };
        Ok(Some(record.map(Arc::new)))
    }

    /// Gives `None` for a row of another kind.
    pub(crate) async fn open_or_stand_in<A: Aggregate>(
        &self,
        row: &SealedRow<'_>,
    ) -> Result<Option<Record<A>>, StoreError> {
        match self.open_row(row).await {
            Err(StoreError::Damaged(_)) => Box::pin(self.stand_in(row)).await,
            opened => opened,
        }
    }

    async fn stand_in<A: Aggregate>(&self, row: &SealedRow<'_>) -> Result<Option<Record<A>>, StoreError> {
        let id = A::Id::from(row.id);
        let folded = audit::refold::<A>(self, id).await?;
        if folded.is_none() && row.kind != A::KIND {
            return Ok(None);
        }
        report(id);
        let tail = folded.as_ref().map(|record| (record.version, record.mac));
        let mut record =
            folded.unwrap_or_else(|| Record::new(id, row.tenant.parse().unwrap_or_default(), None));
        let is_misplaced = record.tenant.as_str() != row.tenant;
        record.name = row.name.and_then(|name| name.parse().ok());
        let (row_version, row_sealed) = (row.version, row.sealed.to_vec());
        record.damage = Some(Box::new(Damage { row_version, row_sealed, is_misplaced, tail }));
        Ok(Some(record))
    }

    /// Ends a stream whose row and events both fail their checks. `None` for any other draft; otherwise whether the
    /// row was still as it was read.
    pub(crate) async fn end_without_events<A: Aggregate>(
        &self,
        draft: &Draft<A>,
    ) -> Result<Option<bool>, StoreError> {
        let record = draft.record();
        let Some(damage) =
            record.damage.as_ref().filter(|damage| damage.tail.is_none() && draft.ends_stream())
        else {
            return Ok(None);
        };
        // No event can be added. A row with none was made up, and any other stays for `verify` to name.
        let id: Uuid = record.id.into();
        let unchanged =
            |sql: Sql| sql.push("WHERE id = ? AND sealed = ?").bind(id).bind(&damage.row_sealed[..]);
        let delete = unchanged(Sql::new("DELETE FROM streams"))
            .push("AND NOT EXISTS (SELECT 1 FROM events WHERE stream = streams.id)");
        let blank = unchanged(Sql::new("UPDATE streams SET name = NULL, sealed = ?").bind(Vec::new()));
        Ok(Some(self.store().changes_a_row(delete).await? || self.store().changes_a_row(blank).await?))
    }

    /// An append checks the row's version and MAC, and leaves its kind and tenant alone. So before a stand-in's
    /// commit, those are set to what the events say. Returns false if the row has changed since it was read.
    pub(crate) async fn realign<A: Aggregate>(&self, draft: &Draft<A>) -> Result<bool, StoreError> {
        match &draft.record().damage {
            Some(damage) => Box::pin(self.overwrite(draft.record(), damage, "{}", &[])).await,
            None => Ok(true),
        }
    }

    /// Writes the row of a stream anew whose events say all that there is to know.
    pub(crate) async fn mend<A: Aggregate>(&self, stand_in: Record<A>) -> Result<Record<A>, StoreError> {
        let Some(damage) = &stand_in.damage else { return Ok(stand_in) };
        let (mended, append) = stand_in.draft(self.now()).finish(Default::default(), self.keyring());
        match self.overwrite(&stand_in, damage, &append.stream.snapshot, &append.stream.sealed).await {
            Ok(true) => {
                tracing::warn!(stream = %stand_in.id, kind = A::KIND, "wrote a damaged row anew from its events");
                Ok(Arc::unwrap_or_clone(mended))
            }
            Err(error @ StoreError::Damaged(_)) => Err(error),
            // Its next commit does the same.
            Ok(false) | Err(_) => Ok(stand_in),
        }
    }

    async fn overwrite<A: Aggregate>(
        &self,
        record: &Record<A>,
        damage: &Damage,
        snapshot: &str,
        sealed: &[u8],
    ) -> Result<bool, StoreError> {
        let unsound =
            || StoreError::Damaged(format!("the row and the events of {} fail their checks", record.id));
        let (version, mac) = damage.tail.ok_or_else(unsound)?;
        let id: Uuid = record.id.into();
        let keeps_name = record.name.is_some() && record.state.needs_its_row() && !damage.is_misplaced;
        let sql = Sql::new("INSERT INTO streams (id, version, kind, tenant, mac, snapshot, sealed)")
            .values([values![id, version, A::KIND, &record.tenant, mac, snapshot, sealed]])
            .push(
                "ON CONFLICT (id) DO UPDATE SET version = excluded.version, kind = excluded.kind,
                     tenant = excluded.tenant, mac = excluded.mac, snapshot = excluded.snapshot, sealed = excluded.sealed",
            )
            .push(if keeps_name { "" } else { ", name = NULL" })
            .push("WHERE streams.version = ? AND streams.sealed = ?");
        self.store().changes_a_row(sql.bind(damage.row_version).bind(&damage.row_sealed[..])).await
    }

    /// Keeps the sweep from a connection whose row does not open.
    pub async fn put_off_damaged(&self, id: ConnectionId, until: Timestamp) -> Result<(), StoreError> {
        let sql = Sql::new("UPDATE streams SET due_ms = NULL, put_off_ms = ? WHERE id = ?");
        self.store().write(sql.bind(until).bind(id)).await.map(drop)
    }
}

fn report(stream: impl std::fmt::Display) {
    tracing::error!(%stream, "a stored row is damaged or was altered; run `token-ledger verify`");
}
