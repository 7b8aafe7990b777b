//! How far a projection has come, and the lease that keeps nodes from doing the same work.
//!
//! The lease is only for economy. What keeps output from being applied twice is that it commits only if the
//! checkpoint is still where the work began.

use std::time::Duration;

use ledger::{Ledger, Position, Row, Sql, StoreError};

pub(crate) const LEASE: Duration = Duration::from_secs(3);
/// How long a reader waits for a projection to catch up before it takes what is there.
const READER_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Checkpoint {
    pub edition: i64,
    pub position: Position,
}

impl Checkpoint {
    pub async fn create(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
        let sql = Sql::new("INSERT INTO checkpoints (name) VALUES (?) ON CONFLICT DO NOTHING").bind(name);
        ledger.database().write(sql).await.map(drop)
    }

    pub async fn read(ledger: &Ledger, name: &str) -> Result<Self, StoreError> {
        let sql = Sql::new("SELECT edition, position FROM checkpoints WHERE name = ?").bind(name);
        ledger.database().fetch_optional(sql).await?.as_ref().map_or(Ok(Self::default()), Self::from_row)
    }

    /// Waits until the projection covers all that this node knows of, so that callers read their own writes.
    pub async fn caught_up(ledger: &Ledger, name: &str) -> Result<Self, StoreError> {
        let (head, started) = (*ledger.head().borrow(), tokio::time::Instant::now());
        loop {
            let checkpoint = Self::read(ledger, name).await?;
            if checkpoint.position >= head || started.elapsed() > READER_PATIENCE {
                return Ok(checkpoint);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Nothing, if another node holds the lease.
    pub async fn take(ledger: &Ledger, name: &str) -> Result<Option<Self>, StoreError> {
        let sql = Sql::new("UPDATE checkpoints SET holder = ?, held_until_ms = ? WHERE name = ?")
            .bind(ledger.node())
            .bind(ledger.now() + LEASE)
            .bind(name);
        // On SQLite, any other holder is an earlier run of this node.
        let sql = match ledger.database().is_shared() {
            true => sql.push("AND (holder = ? OR held_until_ms < ?)").bind(ledger.node()).bind(ledger.now()),
            false => sql,
        };
        ledger
            .database()
            .write(sql.push("RETURNING edition, position"))
            .await?
            .first()
            .map(Self::from_row)
            .transpose()
    }

    /// Commits output and moves on, renewing the lease. Nothing, if someone else has moved the checkpoint.
    pub async fn advance(
        self,
        ledger: &Ledger,
        name: &str,
        to: Position,
        output: Vec<Sql>,
    ) -> Result<Option<Self>, StoreError> {
        let guard = Sql::new(
            "UPDATE checkpoints SET position = ?, holder = ?, held_until_ms = ?
             WHERE name = ? AND edition = ? AND position = ?",
        )
        .bind(to)
        .bind(ledger.node())
        .bind(ledger.now() + LEASE)
        .bind(name)
        .bind(self.edition)
        .bind(self.position);
        Ok(ledger.database().write_guarded(guard, output).await?.then_some(Self { position: to, ..self }))
    }

    pub async fn release(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
        let sql = Sql::new("UPDATE checkpoints SET held_until_ms = 0 WHERE name = ? AND holder = ?");
        ledger.database().write(sql.bind(name).bind(ledger.node())).await.map(drop)
    }

    fn from_row(row: &Row) -> Result<Self, StoreError> {
        Ok(Self { edition: row.get(0)?, position: Position(row.get(1)?) })
    }
}
