//! Reading events back.

use uuid::Uuid;

use crate::{
    Assessment, ConnectionId, Event, Fingerprint, Generation, Ledger, Need, Position, Row, Sql, Standing,
    StoreError, Tenant, Timestamp, Version, model::event::SCHEMA, model::need::read_body,
};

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
    pub(crate) const SELECT: &'static str = "SELECT position, id, stream, version, at_ms, tenant, generation, status, prior_status, schema, body FROM events";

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
        if row.get::<i64>(9)? > SCHEMA {
            return Err(StoreError::Setup(format!("event {position} was written by a newer token-ledger")));
        }
        let standing = match row.get::<Option<i64>>(6)?.map(Generation) {
            Some(generation) => {
                Some(Standing { generation, status: row.parse(7)?, prior: row.parse_optional(8)? })
            }
            None => None,
        };
        let (event, assessment) = read_body(row.get(10)?)
            .map_err(|error| StoreError::Damaged(format!("event {position} cannot be read: {error}")))?;
        Ok(Self {
            position,
            id: row.get(1)?,
            stream: row.get(2)?,
            version: Version(row.get(3)?),
            at: Timestamp::from_ms(row.get(4)?),
            tenant: row.parse(5)?,
            standing,
            event,
            assessment,
        })
    }
}

impl Ledger {
    /// The events that `narrow` picks by adding to a `WHERE` on `events`.
    pub async fn events(&self, narrow: impl FnOnce(Sql) -> Sql) -> Result<Vec<Recorded>, StoreError> {
        let rows = self.store().fetch(narrow(Sql::new(Recorded::SELECT).push("WHERE"))).await?;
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
