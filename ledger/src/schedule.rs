//! When each connection next needs attention. This is a hint kept beside the events, never a decision.

use std::time::Duration;

use uuid::Uuid;

use crate::{Connection, ConnectionId, Ledger, Record, Sql, StoreError, Timestamp};

impl Ledger {
    /// Takes connections that are due and hides them from other sweeps for a while. If this node then does
    /// nothing about one, it simply falls due again.
    pub async fn take_due(&self, limit: usize, hide_for: Duration) -> Result<Vec<ConnectionId>, StoreError> {
        let now = self.now();
        let due = "SELECT id FROM streams WHERE due_ms <= ? ORDER BY due_ms LIMIT ?";
        // Nearly always nothing is due, and a read is far cheaper than a write.
        if self.database().fetch_optional(Sql::new(due).bind(now).bind(1)).await?.is_none() {
            return Ok(Vec::new());
        }
        let sql = Sql::new("UPDATE streams SET due_ms = ? WHERE id IN (")
            .push(due)
            .push(if self.database().is_postgres() { "FOR UPDATE SKIP LOCKED" } else { "" })
            .push(") RETURNING id");
        let rows = self.database().write(sql.bind(now + hide_for).bind(now).bind(limit as i64)).await?;
        rows.iter().map(|row| Ok(row.get::<Uuid>(0)?.into())).collect()
    }

    /// Moves a connection's due time, unless a commit since `seen` has set its own.
    pub async fn reschedule(
        &self,
        seen: &Record<Connection>,
        due: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        let sql = Sql::new("UPDATE streams SET due_ms = ? WHERE id = ? AND version = ?");
        self.database()
            .write(sql.bind(due.map(Timestamp::ms)).bind(seen.id).bind(seen.version))
            .await
            .map(drop)
    }

    /// What the due times were last worked out from.
    pub async fn schedule_basis(&self) -> Result<String, StoreError> {
        let row = self.database().fetch_optional(Sql::new("SELECT basis FROM schedule")).await?;
        row.map_or(Ok(String::new()), |row| row.get(0))
    }

    /// Makes connections due no later than the given times, and records how far that work has come.
    pub async fn bring_forward(
        &self,
        due: Vec<(ConnectionId, Timestamp)>,
        basis: &str,
    ) -> Result<(), StoreError> {
        if !due.is_empty() {
            let sql = Sql::new("WITH wanted (stream, at_ms) AS (")
                .values(due.into_iter().map(|(id, due)| [id.into(), due.into()]))
                .push(") UPDATE streams SET due_ms = at_ms FROM wanted WHERE id = stream AND (due_ms IS NULL OR due_ms > at_ms)");
            self.database().write(sql.push(self.not_being_appended_to())).await?;
        }
        self.database().write(Sql::new("UPDATE schedule SET basis = ?").bind(basis)).await.map(drop)
    }

    /// A condition for an update of the streams in `wanted`. Waiting for a batch's row locks could deadlock with
    /// it, and the batch is rewriting those rows anyway.
    pub(crate) fn not_being_appended_to(&self) -> &'static str {
        match self.database().is_postgres() {
            true => {
                "AND id IN (SELECT id FROM streams WHERE id IN (SELECT stream FROM wanted) FOR UPDATE SKIP LOCKED)"
            }
            false => "",
        }
    }
}
