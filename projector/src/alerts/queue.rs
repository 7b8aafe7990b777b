//! The alerts that have yet to be delivered. Any node may claim one that is due.

use std::time::Duration;

use ledger::{IncidentId, Ledger, Owner, Sql, StoreError, Timestamp, Value};

use super::endpoint::TIMEOUT;
use crate::{feed::Message, to_json};

/// If its node dies while sending, an alert is due again after this.
const CLAIM: Duration = TIMEOUT.saturating_add(Duration::from_secs(2));

pub(super) struct Alert {
    pub id: String,
    pub body: String,
    /// This one included.
    pub tries: i64,
    pub queued_at: Timestamp,
}

pub(super) fn add<'a>(
    alerts: impl Iterator<Item = (&'a Owner, IncidentId, &'a Message)>,
    now: Timestamp,
) -> Vec<Sql> {
    let row = |(recipient, incident, message): (&Owner, IncidentId, &Message)| -> [Value; 7] {
        // A signature covers `id.timestamp.body`, so the scheme allows no dot in an id.
        let id = message.id.replace('.', "_");
        let (position, body) = (message.data.position, to_json(message));
        [
            id.into(),
            position.into(),
            incident.into(),
            now.into(),
            now.into(),
            recipient.as_str().into(),
            body.into(),
        ]
    };
    let rows: Vec<_> = alerts.map(row).collect();
    let insert = |rows: &[[Value; 7]]| {
        Sql::new("INSERT INTO alerts (id, position, incident, queued_ms, due_ms, recipient, body)")
            .values(rows.to_vec())
            .push("ON CONFLICT DO NOTHING")
    };
    rows.chunks(Sql::FULL_ROWS).map(insert).collect()
}

/// Each recipient with an alert that is due.
pub(super) async fn due(ledger: &Ledger) -> Result<Vec<Owner>, StoreError> {
    let sql = Sql::new("SELECT DISTINCT recipient FROM alerts WHERE due_ms <= ?").bind(ledger.now());
    ledger.database().fetch(sql).await?.iter().map(|row| row.parse(0)).collect()
}

/// The alert that has been due the longest. One incident's alerts go out in order, and hold up no other's.
pub(super) async fn claim(ledger: &Ledger, recipient: &Owner) -> Result<Option<Alert>, StoreError> {
    let now = ledger.now();
    let next = Sql::new(
        "SELECT id FROM alerts a WHERE recipient = ? AND due_ms <= ?
         AND NOT EXISTS (SELECT 1 FROM alerts b WHERE b.incident = a.incident AND b.position < a.position)
         ORDER BY due_ms, position LIMIT 1",
    );
    let next = ledger.database().fetch_optional(next.bind(recipient.as_str()).bind(now)).await?;
    let Some(id) = next.map(|row| row.get::<String>(0)).transpose()? else { return Ok(None) };
    let claim = Sql::new(
        "UPDATE alerts SET due_ms = ?, tries = tries + 1 WHERE id = ? AND due_ms <= ? RETURNING body, tries, queued_ms",
    );
    let rows = ledger.database().write(claim.bind(now + CLAIM).bind(id.as_str()).bind(now)).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    Ok(Some(Alert { id, body: row.get(0)?, tries: row.get(1)?, queued_at: Timestamp::from_ms(row.get(2)?) }))
}

pub(super) async fn postpone(ledger: &Ledger, alert: &Alert, until: Timestamp) -> Result<(), StoreError> {
    let sql = Sql::new("UPDATE alerts SET due_ms = ? WHERE id = ?").bind(until).bind(alert.id.as_str());
    ledger.database().write(sql).await.map(drop)
}

pub(super) async fn remove(ledger: &Ledger, alert: &Alert) -> Result<(), StoreError> {
    ledger
        .database()
        .write(Sql::new("DELETE FROM alerts WHERE id = ?").bind(alert.id.as_str()))
        .await
        .map(drop)
}
