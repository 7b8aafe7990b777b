//! One row of `events`, checked against its MAC.

use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::fault::{CheckError, Problem};
use crate::{
    Cursor, Event, Keyring, Position, Row, Sql, Standing, StoreError, Version, crypto::keyring::Mac,
    model::event::SCHEMA, store::EventRow,
};

/// An event that only a holder of the master key can have written, and that follows its stream's last.
pub(super) struct StoredEvent {
    pub position: Position,
    pub row: EventRow,
    pub event: Event,
}

impl StoredEvent {
    /// The last column is the MAC of the stream's previous event, or of an earlier copy of this one. The `+ 0`
    /// keeps the planner on the stream's index.
    pub const SELECT: &'static str = "
        SELECT position, id, stream, version, at_ms, schema, anchor, anchor_tag, generation, status, prior_status,
               tenant, type, body, access_fingerprint, refresh_fingerprint, mac,
               (SELECT p.mac FROM events p
                WHERE p.stream = e.stream AND p.version <= e.version AND p.position + 0 < e.position
                ORDER BY p.version DESC LIMIT 1)
        FROM events e";

    pub const PAGE: u32 = 1000;

    /// A query for a page of one stream's events.
    pub fn page_of(stream: Uuid, after: Version) -> Sql {
        let sql = Sql::new(Self::SELECT).push("WHERE stream = ? AND version > ? ORDER BY version LIMIT ?");
        sql.bind(stream).bind(after).bind(Self::PAGE)
    }

    pub fn check(stored: &Row, keyring: &Keyring) -> Result<Self, CheckError> {
        let position = stored.get(0)?;
        let (mut row, previous) = read(stored).ok_or(Problem::Altered.at(position))?;
        if !bool::from(row.chained_to(&previous, keyring).ct_eq(&row.mac)) {
            return Err(Problem::Altered.in_stream(row.stream, position).into());
        }
        let event = serde_json::from_str::<Event>(&row.body).ok().filter(|_| row.schema <= SCHEMA);
        let event = event.ok_or_else(|| {
            StoreError::Setup(format!("event {position} was written by a newer token-ledger"))
        })?;

        row.kind = event.name();
        (row.access, row.refresh) = event.fingerprints();
        if stored.get(12).ok() != Some(row.kind) || stored.get(14).ok() != Some((row.access, row.refresh)) {
            return Err(Problem::Mislabelled.in_stream(row.stream, position).into());
        }
        Ok(Self { position, row, event })
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { position: self.position, event_id: self.row.id }
    }
}

/// The columns under the MAC, and the MAC that they are chained to. `None` if no writer could have stored them.
fn read(stored: &Row) -> Option<(EventRow, Mac)> {
    let standing = match stored.get(8).ok()? {
        (Some(generation), Some(status), prior) => Some(Standing { generation, status, prior }),
        (None, None, None) => None,
        _ => return None,
    };
    let (id, stream, version, at, schema) = stored.get(1).ok()?;
    let (anchor, anchor_tag) = stored.get(6).ok()?;
    let (mac, previous): (_, Option<Mac>) = stored.get(16).ok()?;
    let row = EventRow {
        id,
        stream,
        version,
        at,
        schema,
        anchor,
        anchor_tag,
        standing,
        tenant: stored.get(11).ok()?,
        kind: "",
        body: stored.get(13).ok()?,
        access: None,
        refresh: None,
        mac,
    };
    Some((row, previous.unwrap_or_default()))
}
