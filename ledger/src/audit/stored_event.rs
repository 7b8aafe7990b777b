//! One row of `events`, checked against its MAC.

use subtle::ConstantTimeEq;

use super::fault::{CheckError, Problem};
use crate::{
    Cursor, Event, Fingerprint, Generation, Keyring, Position, Row, Standing, StoreError, Timestamp, Version,
    crypto::keyring::Mac, model::event::SCHEMA, store::EventRow,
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

    pub fn check(stored: &Row, keyring: &Keyring) -> Result<Self, CheckError> {
        let position = Position(stored.get(0)?);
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
        let holds = |column, token: Option<Fingerprint>| {
            stored.get(column).ok() == Some(token.as_ref().map(|token| &token.0[..]))
        };
        if !(stored.get(12).ok() == Some(row.kind) && holds(14, row.access) && holds(15, row.refresh)) {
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
    let columns = (stored.get(8).ok()?, stored.parse_optional(9).ok()?, stored.parse_optional(10).ok()?);
    let standing = match columns {
        (Some(generation), Some(status), prior) => {
            Some(Standing { generation: Generation(generation), status, prior })
        }
        (None, None, None) => None,
        _ => return None,
    };
    let row = EventRow {
        id: stored.get(1).ok()?,
        stream: stored.get(2).ok()?,
        version: Version(stored.get(3).ok()?),
        at: Timestamp::from_ms(stored.get(4).ok()?),
        schema: stored.get(5).ok()?,
        anchor: Position(stored.get(6).ok()?),
        anchor_tag: stored.get(7).ok()?,
        standing,
        tenant: stored.parse(11).ok()?,
        kind: "",
        body: stored.get(13).ok()?,
        access: None,
        refresh: None,
        mac: stored.get::<&[u8]>(16).ok()?.try_into().ok()?,
    };
    let previous = stored.get::<Option<&[u8]>>(17).ok()?;
    Some((row, previous.map_or(Some(Mac::default()), |mac| mac.try_into().ok())?))
}
