//! The alerts that have yet to be delivered. Any node may claim one that is due.

use std::time::Duration;

use ledger::{IncidentId, Ledger, Owner, Position, Sql, StoreError, Timestamp, values};

use super::database::{Writes, database};

pub(crate) struct NewAlert<'a> {
    pub id: String,
    pub position: Position,
    pub incident: IncidentId,
    pub recipient: &'a Owner,
    pub body: String,
}

pub(crate) struct Alert {
    pub id: String,
    pub body: String,
    /// The present try is included.
    pub tries: i64,
    pub queued_at: Timestamp,
}

pub(crate) fn add<'a>(alerts: impl Iterator<Item = NewAlert<'a>>, now: Timestamp) -> Writes {
    let rows = alerts.map(|NewAlert { id, position, incident, recipient, body }| {
        values![id, position, incident, now, now, recipient, body]
    });
    let insert = "INSERT INTO alerts (id, position, incident, queued_ms, due_ms, recipient, body)";
    Writes::of_rows(insert, rows, "ON CONFLICT DO NOTHING")
}

/// Each recipient with an alert that is due.
pub(crate) async fn due(ledger: &Ledger) -> Result<Vec<Owner>, StoreError> {
    let sql = Sql::new("SELECT DISTINCT recipient FROM alerts WHERE due_ms <= ?").bind(ledger.now());
    database(ledger).all(sql).await
}

/// Takes the alert that has been due the longest, and keeps it from other nodes for `hold`.
/// One incident's alerts go out in order, and hold up no other's.
pub(crate) async fn claim(
    ledger: &Ledger,
    recipient: &Owner,
    hold: Duration,
) -> Result<Option<Alert>, StoreError> {
    let now = ledger.now();
    let next = Sql::new(
        "SELECT id FROM alerts a WHERE recipient = ? AND due_ms <= ?
         AND NOT EXISTS (SELECT 1 FROM alerts b WHERE b.incident = a.incident AND b.position < a.position)
         ORDER BY due_ms, position LIMIT 1",
    );
    let Some(id): Option<String> = database(ledger).first(next.bind(recipient).bind(now)).await? else {
        return Ok(None);
    };
    let claim = Sql::new(
        "UPDATE alerts SET due_ms = ?, tries = tries + 1 WHERE id = ? AND due_ms <= ? RETURNING body, tries, queued_ms",
    );
    let rows = database(ledger).write(claim.bind(now + hold).bind(id.as_str()).bind(now)).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    Ok(Some(Alert { id, body: row.get(0)?, tries: row.get(1)?, queued_at: row.get(2)? }))
}

pub(crate) async fn postpone(ledger: &Ledger, alert: &Alert, until: Timestamp) -> Result<(), StoreError> {
    let sql = Sql::new("UPDATE alerts SET due_ms = ? WHERE id = ?").bind(until).bind(alert.id.as_str());
    database(ledger).write(sql).await.map(drop)
}

pub(crate) async fn remove(ledger: &Ledger, alert: &Alert) -> Result<(), StoreError> {
    let sql = Sql::new("DELETE FROM alerts WHERE id = ?").bind(alert.id.as_str());
    database(ledger).write(sql).await.map(drop)
}
