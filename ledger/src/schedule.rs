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
}
