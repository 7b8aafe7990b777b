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
            .push(if self.database().is_shared() { "FOR UPDATE SKIP LOCKED" } else { "" })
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

    /// What the due times were last worked out from, in whatever form [`Self::bring_forward`] was given it.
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
        let updates = due.into_iter().map(|(id, due)| {
            let sql = "UPDATE streams SET due_ms = ? WHERE id = ? AND (due_ms IS NULL OR due_ms > ?)";
            Sql::new(sql).bind(due).bind(id).bind(due)
        });
        let record = Sql::new("UPDATE schedule SET basis = ?").bind(basis);
        self.database().write_guarded(record, updates.collect()).await.map(drop)
    }
}
