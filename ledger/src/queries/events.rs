//! Reading events back.

use std::collections::BTreeSet;

use uuid::Uuid;

use crate::{
    Assessment, ConnectionId, Event, Field, Fingerprint, Ledger, Need, Owner, Position, ProviderName, Row,
    Sql, Standing, Status, StoreError, Tenant, Timestamp, TokenKind, Version,
    model::{event::SCHEMA, need::read_body},
    values,
};

/// How far back another node's failures are looked for, and how many are taken.
const RECENT_EVENTS: i64 = 2000;
const MOST_FAILURES: i64 = 16;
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
    pub(super) const COLUMNS: &'static str = "id, stream, version, at_ms, tenant, schema, generation, status";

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
}

impl Field<'_> for Recorded {
    fn read(row: &Row, column: usize) -> Result<Self, StoreError> {
        let position = row.get(column)?;
        if row.get::<i64>(column + 9)? > SCHEMA {
            return Err(StoreError::Setup(format!("event {position} was written by a newer token-ledger")));
        }
        let (prior, body) = row.get(column + 2)?;
        let (id, stream, version, at, tenant) = row.get(column + 4)?;
        let standing = match row.get(column + 10)? {
            Some(generation) => Some(Standing { generation, status: row.get(column + 11)?, prior }),
            None => None,
        };
        let (event, assessment) = read_body(body).map_err(unreadable(position))?;
        Ok(Self { position, id, stream, version, at, tenant, standing, event, assessment })
    }
}

pub(super) fn unreadable(position: Position) -> impl FnOnce(serde_json::Error) -> StoreError {
    move |error| StoreError::Damaged(format!("event {position} cannot be read: {error}"))
}

/// A query for events, ready for an `AND`. These columns come first whatever else is read.
pub(super) fn select(columns: &[&'static str]) -> Sql {
    let common = Sql::new("SELECT position, type, prior_status, body");
    columns.iter().fold(common, |sql, column| sql.push(",").push(column)).push("FROM events e WHERE true")
}

/// A query for the whole of each event that meets the condition.
pub(crate) fn recorded(condition: &'static str) -> Sql {
    select(&[Recorded::COLUMNS]).push("AND").push(condition)
}

impl Ledger {
    /// Whether that very event is at that position.
    pub async fn holds(&self, Cursor { position, event_id }: Cursor) -> Result<bool, StoreError> {
        let sql = Sql::new("SELECT 1 FROM events WHERE position = ? AND id = ?");
        self.store().exists(sql.bind(position).bind(event_id)).await
    }

    /// One stream's events, oldest first.
    pub async fn history(
        &self,
        stream: Uuid,
        after: Version,
        limit: u32,
    ) -> Result<Vec<Recorded>, StoreError> {
        let page = recorded("stream = ? AND version > ? ORDER BY version LIMIT ?");
        self.store().all(page.bind(stream).bind(after).bind(limit)).await
    }

    /// The events at these versions of these streams, in no order.
    pub async fn events_at(&self, places: BTreeSet<(Uuid, Version)>) -> Result<Vec<Recorded>, StoreError> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        // The cross join makes SQLite start from the list.
        let sql = recorded("position IN (SELECT w.position FROM (")
            .values(places.into_iter().map(|(stream, version)| values![stream, version]))
            .push(") v CROSS JOIN events w WHERE w.stream = v.column1 AND w.version = v.column2)");
        self.store().all(sql).await
    }

    /// The newest few events of one type that ended a refresh after `from`. They may include this node's own, and
    /// a ledger that has only one node gives none.
    pub async fn failures_on_other_nodes(
        &self,
        kind: &'static str,
        from: Timestamp,
    ) -> Result<Vec<Recorded>, StoreError> {
        if !self.store().is_shared() {
            return Ok(Vec::new());
        }
        let after = self.head().borrow().0 - RECENT_EVENTS;
        let sql = recorded("position > ? AND at_ms > ? AND type = ? AND prior_status = ?").bind_all(values![
            after,
            from,
            kind,
            Status::Refreshing.as_str()
        ]);
        self.store().all(sql.push("ORDER BY position DESC LIMIT ?").bind(MOST_FAILURES)).await
    }

    /// A connection's provider and owner as they were at a version.
    pub async fn provider_and_owner_at(
        &self,
        stream: Uuid,
        version: Version,
    ) -> Result<Option<(ProviderName, Option<Owner>)>, StoreError> {
        let sql = recorded("stream = ? AND version <= ? AND type IN ('Connected', 'Amended')");
        let latest = sql.bind(stream).bind(version).push("ORDER BY version DESC LIMIT 1");
        Ok(self.store().first(latest).await?.and_then(|found: Recorded| match found.event {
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
        self.store().all(recorded(of_keys).bind(tenant).push("ORDER BY stream, version")).await
    }

    /// Roughly when the ledger reached a position. Times are only nearly in the order of positions.
    pub async fn time_at(&self, position: Position) -> Result<Timestamp, StoreError> {
        let sql = Sql::new("SELECT coalesce(max(at_ms), 0) FROM events WHERE position > ? AND position <= ?");
        Ok(self.store().first(sql.bind(position.0 - DATING_SAMPLE).bind(position)).await?.unwrap_or_default())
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
        self.store().all(sql.bind_all(values![token, token, tenant, limit])).await
    }

    /// The connections, in any tenant, that have ever belonged to this account.
    pub async fn ever_of_account(&self, account: Fingerprint) -> Result<Vec<ConnectionId>, StoreError> {
        let sql = Sql::new("SELECT DISTINCT stream FROM events WHERE access_fingerprint = ?");
        self.store().all(sql.bind(account)).await
    }

    /// The connection of each event that brought this refresh token, oldest first.
    pub async fn sightings(&self, token: Fingerprint) -> Result<Vec<(ConnectionId, Version)>, StoreError> {
        let sql = Sql::new("SELECT stream, version FROM events WHERE refresh_fingerprint = ?");
        self.store().all(sql.bind(token).push("ORDER BY position")).await
    }

    /// The connection of each event that brought one of these tokens, oldest first.
    pub async fn all_sightings(
        &self,
        kind: TokenKind,
        tokens: &[Fingerprint],
    ) -> Result<Vec<(Fingerprint, ConnectionId)>, StoreError> {
        let column = match kind {
            TokenKind::Access => "access_fingerprint",
            TokenKind::Refresh => "refresh_fingerprint",
        };
        let sql = Sql::new("SELECT").push(column).push(", stream FROM events WHERE true");
        self.store().all(sql.and_in(column, tokens.iter().copied()).push("ORDER BY position")).await
    }
}
