//! When each connection next needs attention. This is a hint kept beside the events, never a decision.

use std::time::Duration;

use uuid::Uuid;

use crate::{Connection, ConnectionId, Ledger, Record, Sql, StoreError, Timestamp};

impl Ledger {
    /// Takes connections that are due and hides them from other sweeps for a while. If this node then does
    /// nothing about one, it simply falls due again.
    ///
    /// Up to `limit` come from each of three queues, so that no backlog keeps a resend past its grace window:
    /// those that fell due last, those that fell due first, and those that were put off.
    pub async fn take_due(&self, limit: usize, hide_for: Duration) -> Result<Vec<ConnectionId>, StoreError> {
        let (now, mut taken) = (self.now(), Vec::new());
        // Nearly always nothing is due, and a read is far cheaper than a write.
        let any = Sql::new(
            "SELECT 1 WHERE (SELECT min(due_ms) FROM streams WHERE due_ms IS NOT NULL) <= ?
                         OR (SELECT min(put_off_ms) FROM streams WHERE put_off_ms IS NOT NULL) <= ?",
        );
        if !self.store().exists(any.bind(now).bind(now)).await? {
            return Ok(taken);
        }
        for queue in [
            "due_ms <= ? ORDER BY due_ms DESC",
            "due_ms <= ? ORDER BY due_ms",
            "put_off_ms <= ? ORDER BY put_off_ms",
        ] {
            // One that was put off may since have been given an earlier time by a commit.
            let sql = Sql::new(
                "UPDATE streams SET put_off_ms = NULL, due_ms = CASE WHEN due_ms > ? AND due_ms < ? THEN due_ms ELSE ? END
                 WHERE id IN (SELECT id FROM streams WHERE",
            );
            let sql = sql.bind(now).bind(now + hide_for).bind(now + hide_for).push(queue).bind(now);
            let sql = sql.push("LIMIT ?").bind(limit as i64);
            let sql = sql.push(if self.store().is_postgres() { "FOR UPDATE SKIP LOCKED" } else { "" });
            let rows = self.store().write(sql.push(") RETURNING id")).await?;
            // A damaged id must not cost the others their turn.
            taken.extend(rows.iter().filter_map(|row| row.get::<Uuid>(0).ok()).map(ConnectionId::from));
        }
        Ok(taken)
    }

    /// Moves a connection's due time, unless a commit since `seen` has set its own.
    pub async fn reschedule(
        &self,
        seen: &Record<Connection>,
        due: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        self.set_times(seen, due, None).await
    }

    /// Moves a connection whose duty cannot be done now to a queue of its own, unless it has changed since `seen`.
    pub async fn put_off(&self, seen: &Record<Connection>, until: Timestamp) -> Result<(), StoreError> {
        self.set_times(seen, None, Some(until)).await
    }

    async fn set_times(
        &self,
        seen: &Record<Connection>,
        due: Option<Timestamp>,
        put_off: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        let sql = Sql::new("UPDATE streams SET due_ms = ?, put_off_ms = ? WHERE id = ? AND version = ?");
        let sql = sql.bind(due).bind(put_off);
        self.store().write(sql.bind(seen.id).bind(seen.version)).await.map(drop)
    }

    /// What the due times were last worked out from.
    pub async fn schedule_basis(&self) -> Result<String, StoreError> {
        Ok(self.store().first(Sql::new("SELECT basis FROM schedule")).await?.unwrap_or_default())
    }

    pub async fn set_schedule_basis(&self, basis: &str) -> Result<(), StoreError> {
        self.store().write(Sql::new("UPDATE schedule SET basis = ?").bind(basis)).await.map(drop)
    }

    /// Makes connections due no later than the given times.
    pub async fn bring_forward(&self, due: Vec<(ConnectionId, Timestamp)>) -> Result<(), StoreError> {
        if due.is_empty() {
            return Ok(());
        }
        let sql = Sql::new("WITH wanted (stream, at_ms) AS (")
            .values(due.into_iter().map(|(id, due)| [id.into(), due.into()]))
            .push(") UPDATE streams SET due_ms = at_ms FROM wanted WHERE id = stream AND (due_ms IS NULL OR due_ms > at_ms)");
        self.store().write(sql.push(self.not_being_appended_to())).await.map(drop)
    }

    /// A condition for an update of the streams in `wanted`. Waiting for a batch's row locks could deadlock with
    /// it, and the batch is rewriting those rows anyway.
    pub(crate) fn not_being_appended_to(&self) -> &'static str {
        match self.store().is_postgres() {
            true => {
                "AND EXISTS (SELECT FROM streams free WHERE free.id = wanted.stream FOR UPDATE SKIP LOCKED)"
            }
            false => "",
        }
    }
}
