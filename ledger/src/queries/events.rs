//! Reading events back.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::{
    Assessment, ConnectionId, Event, Fingerprint, Generation, Ledger, Need, Owner, Position, ProviderName,
    Row, Sql, Standing, StoreError, Tenant, Timestamp, Version, model::event::SCHEMA, model::need::read_body,
};

/// A position is dated by the newest of this many events, so that a few which were held up do not mislead.
const DATING_SAMPLE: i64 = 256;

/// A place in the ledger. A restored backup reuses positions, so the event's id is part of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub position: Position,
    pub event_id: Uuid,
}

impl Cursor {
    /// The random end of the event's id: enough to tell it from any other event that might take its position.
    pub fn tag(self) -> i64 {
        self.event_id.as_u64_pair().1 as i64
    }
}

/// An event as it was committed.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub position: Position,
    pub id: Uuid,
    pub stream: Uuid,
    pub version: Version,
    pub at: Timestamp,
    pub tenant: Tenant,
    /// Set for the events of connections.
    pub standing: Option<Standing>,
    pub event: Event,
    pub assessment: Option<Assessment>,
}

impl Recorded {
    /// What it is read from, after the position, type, prior status and body.
    pub(crate) const COLUMNS: &'static str = "id, stream, version, at_ms, tenant, generation, status, schema";

    pub fn cursor(&self) -> Cursor {
        Cursor { position: self.position, event_id: self.id }
    }

    /// What the event left its connection in need of.
    pub fn need(&self) -> Option<Need> {
        let ended = if let Event::Revoked { reason, .. } = self.event { Some(reason) } else { None };
        let implied = Need::implied_by(self.standing?.status, ended);
        Some(self.assessment.map_or(implied, |assessment| assessment.need))
    }

    /// The connection's need, if the event changed that.
    pub fn new_need(&self) -> Option<Need> {
        self.assessment.filter(|assessment| assessment.changed).map(|assessment| assessment.need)
    }

    pub(crate) fn from_row(row: &Row) -> Result<Self, StoreError> {
        let position = Position(row.get(0)?);
        if row.get::<i64>(11)? > SCHEMA {
            return Err(StoreError::Setup(format!("event {position} was written by a newer token-ledger")));
        }
        let standing = match row.get::<Option<i64>>(9)?.map(Generation) {
            Some(generation) => {
                Some(Standing { generation, status: row.parse(10)?, prior: row.parse_optional(2)? })
            }
            None => None,
        };
        let (event, assessment) = read_body(row.get(3)?).map_err(unreadable(position))?;
        Ok(Self {
            position,
            id: row.get(4)?,
            stream: row.get(5)?,
            version: Version(row.get(6)?),
            at: Timestamp::from_ms(row.get(7)?),
            tenant: row.parse(8)?,
            standing,
            event,
            assessment,
        })
    }
}

pub(super) fn unreadable(position: Position) -> impl FnOnce(serde_json::Error) -> StoreError {
    move |error| StoreError::Damaged(format!("event {position} cannot be read: {error}"))
}

/// A query for events, up to its `FROM`. These columns come first whatever else is read.
pub(crate) fn select(columns: &[&'static str]) -> Sql {
    let common = Sql::new("SELECT position, type, prior_status, body");
    columns.iter().fold(common, |sql, column| sql.push(",").push(column))
}

impl Ledger {
    /// The events that `narrow` picks by adding to a `WHERE` on `events`.
    pub(crate) async fn events(&self, narrow: impl FnOnce(Sql) -> Sql) -> Result<Vec<Recorded>, StoreError> {
        let rows = self.store().fetch(narrow(select(&[Recorded::COLUMNS]).push("FROM events WHERE"))).await?;
        rows.iter().map(Recorded::from_row).collect()
    }

    /// Whether that very event is at that position.
    pub async fn holds(&self, Cursor { position, event_id }: Cursor) -> Result<bool, StoreError> {
        let sql =
            Sql::new("SELECT 1 FROM events WHERE position = ? AND id = ?").bind(position).bind(event_id);
        Ok(self.store().fetch_optional(sql).await?.is_some())
    }

    /// One stream's events, oldest first.
    pub async fn history(
        &self,
        stream: Uuid,
        after: Version,
        limit: u32,
    ) -> Result<Vec<Recorded>, StoreError> {
        let page = "stream = ? AND version > ? ORDER BY version LIMIT ?";
        self.events(|sql| sql.push(page).bind(stream).bind(after).bind(i64::from(limit))).await
    }

    /// The events at these versions of these streams, in no order.
    pub async fn events_at(&self, places: BTreeSet<(Uuid, Version)>) -> Result<Vec<Recorded>, StoreError> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        // The cross join makes SQLite start from the list.
        let narrow = |sql: Sql| {
            sql.push("position IN (SELECT e.position FROM (")
                .values(places.into_iter().map(|(stream, version)| [stream.into(), version.into()]))
                .push(") v CROSS JOIN events e WHERE e.stream = v.column1 AND e.version = v.column2)")
        };
        self.events(narrow).await
    }

    /// A connection's provider and owner as they were at a version.
    pub async fn provider_and_owner_at(
        &self,
        stream: Uuid,
        version: Version,
    ) -> Result<Option<(ProviderName, Option<Owner>)>, StoreError> {
        let latest =
            "stream = ? AND version <= ? AND type IN ('Connected', 'Amended') ORDER BY version DESC LIMIT 1";
        let found = self.events(|sql| sql.push(latest).bind(stream).bind(version)).await?.pop();
        Ok(found.and_then(|found| match found.event {
            Event::Connected { provider, owner, .. } | Event::Amended { provider, owner, .. } => {
                Some((provider, owner))
            }
            _ => None,
        }))
    }

    /// The events of all the API keys that a tenant has ever had, key by key.
    pub async fn key_events(&self, tenant: &Tenant) -> Result<Vec<Recorded>, StoreError> {
        // The second condition lets the planner use the index of the few streams that are no connections.
        let of_keys =
            "stream IN (SELECT id FROM streams WHERE kind = 'key' AND kind <> 'connection' AND tenant = ?)";
        self.events(|sql| sql.push(of_keys).bind(tenant.as_str()).push("ORDER BY stream, version")).await
    }

    /// Roughly when the ledger reached a position. Times are only nearly in the order of positions.
    pub async fn time_at(&self, position: Position) -> Result<Timestamp, StoreError> {
        let sql = Sql::new("SELECT coalesce(max(at_ms), 0) FROM events WHERE position > ? AND position <= ?");
        let newest = self.store().fetch_optional(sql.bind(position.0 - DATING_SAMPLE).bind(position)).await?;
        newest.map_or(Ok(0), |row| row.get(0)).map(Timestamp::from_ms)
    }

    /// The last position up to `head` that [`Self::time_at`] dates before `time`, found by bisection.
    pub async fn last_position_before(
        &self,
        time: Timestamp,
        head: Position,
    ) -> Result<Position, StoreError> {
        let (mut before, mut not_before) = (0, head.0 + 1);
        while not_before - before > 1 {
            let middle = i64::midpoint(before, not_before);
            let dated = self.time_at(Position(middle)).await?;
            if dated < time { before = middle } else { not_before = middle }
        }
        Ok(Position(before))
    }

    /// The tenant's connections that have held this token, of either kind, the latest first.
    pub async fn holders_of(
        &self,
        tenant: &Tenant,
        token: Fingerprint,
        limit: u32,
    ) -> Result<Vec<ConnectionId>, StoreError> {
        let sql = Sql::new(
            "SELECT stream FROM events WHERE (access_fingerprint = ? OR refresh_fingerprint = ?) AND tenant = ?
             GROUP BY stream ORDER BY max(position) DESC LIMIT ?",
        );
        let sql = sql.bind(token.0).bind(token.0).bind(tenant.as_str()).bind(i64::from(limit));
        self.store().fetch(sql).await?.iter().map(|row| Ok(row.get::<Uuid>(0)?.into())).collect()
    }

    /// The connections, in any tenant, that have ever belonged to this account.
    pub async fn ever_of_account(&self, account: Fingerprint) -> Result<Vec<ConnectionId>, StoreError> {
        let sql = Sql::new("SELECT DISTINCT stream FROM events WHERE access_fingerprint = ?");
        let rows = self.store().fetch(sql.bind(account.0)).await?;
        rows.iter().map(|row| Ok(row.get::<Uuid>(0)?.into())).collect()
    }

    /// The connection of each event that brought this refresh token, oldest first.
    pub async fn sightings(&self, token: Fingerprint) -> Result<Vec<(ConnectionId, Version)>, StoreError> {
        let sql =
            Sql::new("SELECT stream, version FROM events WHERE refresh_fingerprint = ? ORDER BY position");
        let rows = self.store().fetch(sql.bind(token.0)).await?;
        rows.iter().map(|row| Ok((row.get::<Uuid>(0)?.into(), Version(row.get(1)?)))).collect()
    }
}
