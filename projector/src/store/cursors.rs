//! How far each projection has come, and the lease that keeps nodes from doing the same work.
//!
//! The lease only saves effort. What keeps output from being applied twice is that it commits only if the cursor
//! is still where the work began.

use std::time::Duration;

use ledger::{EventFilter, EventSet, Field, Ledger, Position, Row, Span, Sql, StoreError, Timestamp, values};
use tokio::time::{Instant, sleep};

use super::database::{Writes, database};
use crate::model::projection::{Progress, ProjectionCursor, ProjectionName};

pub(crate) const LEASE: Duration = Duration::from_secs(3);
/// How long a reader waits for a projection to catch up before it takes what is there.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
const COLUMNS: &str = "edition, position, sequence, repeat_through";

/// One row of the table of cursors. One that never moves serves as a marker, which the ledger's nodes and copies find.
pub(crate) struct StoredCursor {
    ledger: Ledger,
    name: String,
}

impl StoredCursor {
    pub fn named(ledger: &Ledger, name: impl ToString) -> Self {
        Self { ledger: ledger.clone(), name: name.to_string() }
    }

    /// A rebuild has a cursor of its own, so it outlives the node that began it.
    pub fn of_rebuild(ledger: &Ledger, name: ProjectionName) -> Self {
        Self::named(ledger, rebuild_name(name))
    }

    pub async fn create(&self) -> Result<(), StoreError> {
        // Looking first lets a node start while the database takes no writes.
        if !self.exists().await? {
            let sql = Sql::new("INSERT INTO checkpoints (name) VALUES (?) ON CONFLICT DO NOTHING");
            database(&self.ledger).write(sql.bind(&*self.name)).await?;
        }
        Ok(())
    }

    pub async fn exists(&self) -> Result<bool, StoreError> {
        database(&self.ledger).exists(self.only(Sql::new("SELECT 1 FROM checkpoints"))).await
    }

    /// Whether any other's name begins with `prefix`.
    pub async fn has_sibling(&self, prefix: &str) -> Result<bool, StoreError> {
        let sql = Sql::new("SELECT 1 FROM checkpoints WHERE substr(name, 1, length(?)) = ? AND name <> ?");
        database(&self.ledger).exists(sql.bind(prefix).bind(prefix).bind(&*self.name)).await
    }

    pub async fn remove(&self) -> Result<(), StoreError> {
        database(&self.ledger).write(self.only(Sql::new("DELETE FROM checkpoints"))).await.map(drop)
    }

    /// A cursor that does not exist is at the start.
    pub async fn read(&self) -> Result<ProjectionCursor, StoreError> {
        let sql = self.only(Sql::new("SELECT").push(COLUMNS).push("FROM checkpoints"));
        Ok(database(&self.ledger).first(sql).await?.unwrap_or_default())
    }

    /// Gives `None` if another node holds the lease.
    pub async fn take_lease(&self) -> Result<Option<ProjectionCursor>, StoreError> {
        let mut sql = self.only(self.renewal());
        // On SQLite, any other holder is an earlier run of this node.
        if database(&self.ledger).is_shared() {
            sql = sql
                .push("AND (holder = ? OR held_until_ms < ?)")
                .bind(self.ledger.node())
                .bind(self.ledger.now());
        }
        let rows = database(&self.ledger).write(sql.push("RETURNING").push(COLUMNS)).await?;
        rows.first().map(|row| row.get(0)).transpose()
    }

    pub async fn release_lease(&self) -> Result<(), StoreError> {
        let sql = self.only(Sql::new("UPDATE checkpoints SET held_until_ms = 0"));
        database(&self.ledger).write(sql.push("AND holder = ?").bind(self.ledger.node())).await.map(drop)
    }

    /// Commits output and moves on, renewing the lease. Gives false and commits nothing if someone else has moved the
    /// cursor, or if a failover has taken away the `head` that the work was done under.
    pub async fn advance(
        &self,
        from: ProjectionCursor,
        to: ProjectionCursor,
        head: ledger::Cursor,
        output: Writes,
    ) -> Result<bool, StoreError> {
        let update = self.renewal().push(", position = ?, sequence = ?").bind(to.position).bind(to.sequence);
        let guard =
            self.only(update).push("AND edition = ? AND position = ?").bind(from.epoch).bind(from.position);
        database(&self.ledger).write_guarded(guard.and_ledger_holds(head), output.0).await
    }

    fn renewal(&self) -> Sql {
        let sql = Sql::new("UPDATE checkpoints SET holder = ?, held_until_ms = ?");
        sql.bind(self.ledger.node()).bind(self.ledger.now() + LEASE)
    }

    fn only(&self, sql: Sql) -> Sql {
        sql.push("WHERE name = ?").bind(&*self.name)
    }
}

/// Waits until the projection has taken in each `awaited` event that this node knows of, so that callers read their
/// own writes.
pub(super) async fn catch_up(
    ledger: &Ledger,
    name: ProjectionName,
    awaited: EventSet,
) -> Result<(), StoreError> {
    let (cursor, started) = (StoredCursor::named(ledger, name), Instant::now());
    let through = *ledger.head().borrow();
    let mut after = cursor.read().await?.position;
    if after < through
        && let Some((newest, _)) =
            ledger.newest_event(EventFilter::within(Span { after, through }, awaited)).await?
    {
        while after < newest.position && started.elapsed() < CATCH_UP_TIMEOUT {
            sleep(Duration::from_millis(5)).await;
            after = cursor.read().await?.position;
        }
    }
    Ok(())
}

/// Sends a feed back, never forward, which would skip messages.
pub(crate) async fn rewind(ledger: &Ledger, name: ProjectionName, to: Position) -> Result<(), StoreError> {
    let sql = Sql::new("UPDATE checkpoints SET edition = edition + 1, sequence = 0, repeat_through =")
        .head_position()
        .push(", position = CASE WHEN position < ? THEN position ELSE ? END WHERE name = ?");
    database(ledger).write(sql.bind(to).bind(to).bind(name.as_str())).await.map(drop)
}

fn rebuild_name(name: ProjectionName) -> String {
    format!("{name}/rebuild")
}

/// Does nothing if a rebuild is under way.
pub(crate) async fn begin_rebuild(ledger: &Ledger, name: ProjectionName) -> Result<(), StoreError> {
    let sql = Sql::new(
        "INSERT INTO checkpoints AS c (name, edition) SELECT ?, edition + 1 FROM checkpoints WHERE name = ?
         ON CONFLICT (name) DO UPDATE SET edition = excluded.edition, position = 0 WHERE c.edition < excluded.edition",
    );
    database(ledger).write(sql.bind(rebuild_name(name)).bind(name.as_str())).await.map(drop)
}

/// Makes the rebuilt rows live, but only once they are as new as the live ones, or a feed would miss what lies between.
pub(crate) async fn switch_to_rebuilt(
    ledger: &Ledger,
    name: ProjectionName,
    ProjectionCursor { epoch, position, .. }: ProjectionCursor,
) -> Result<(), StoreError> {
    let sql = Sql::new(
        "UPDATE checkpoints SET edition = ?, position = ? WHERE name = ? AND edition < ? AND position <= ?
         AND EXISTS (SELECT 1 FROM checkpoints new WHERE new.name = ? AND new.edition = ? AND new.position = ?)",
    );
    let values =
        values![epoch, position, name.as_str(), epoch, position, rebuild_name(name), epoch, position];
    database(ledger).write(sql.bind_all(values)).await.map(drop)
}

pub(crate) async fn end_rebuild(ledger: &Ledger, name: ProjectionName, epoch: i64) -> Result<(), StoreError> {
    let sql = Sql::new("DELETE FROM checkpoints WHERE name = ? AND edition = ?");
    database(ledger).write(sql.bind(rebuild_name(name)).bind(epoch)).await.map(drop)
}

pub(crate) async fn progress(ledger: &Ledger, names: &[ProjectionName]) -> Result<Vec<Progress>, StoreError> {
    let sql = Sql::new("SELECT c.name, c.position,").head_position().push(",").event_time("c.position + 1").push(
        ", CASE WHEN r.edition > c.edition THEN r.position WHEN c.position < c.repeat_through THEN c.position END
         FROM checkpoints c LEFT JOIN checkpoints r ON r.name = c.name || '/rebuild' ORDER BY c.name",
    );
    let mut all = Vec::new();
    for row in database(ledger).fetch(sql).await? {
        let Some(name) = row.parse(0).ok().filter(|name| names.contains(name)) else { continue };
        let (position, head, oldest, rebuilding): (_, _, Option<Timestamp>, _) = row.get(1)?;
        let lag_seconds = oldest.map_or(0.0, |at| ledger.now().since(at).as_secs_f64());
        all.push(Progress { name, position, head, lag_seconds, rebuilding });
    }
    Ok(all)
}

impl Field<'_> for ProjectionCursor {
    fn read(row: &Row, column: usize) -> Result<Self, StoreError> {
        let (epoch, position, sequence, repeat_through) = row.get(column)?;
        Ok(Self { epoch, position, sequence, repeat_through })
    }
}

#[cfg(test)]
mod tests {
    use ledger::Event;
    use uuid::Uuid;

    use super::*;
    use crate::testing::{append, empty_ledger};

    #[tokio::test]
    async fn output_commits_only_if_the_ledger_still_holds_the_head_that_was_read_up_to() {
        let (ledger, _dir) = empty_ledger().await;
        let head = append(&ledger, vec![Event::Reassessed]).await;
        let cursor = StoredCursor::named(&ledger, "test");
        cursor.create().await.unwrap();
        let from = ProjectionCursor::default();
        let commit_under = async |head| {
            let output = Writes::of_rows("INSERT INTO checkpoints (name)", [["output".into()]], "");
            let is_committed = cursor.advance(from, from.at(Position(1)), head, output).await.unwrap();
            let has_moved = cursor.read().await.unwrap() != from;
            [is_committed, has_moved, StoredCursor::named(&ledger, "output").exists().await.unwrap()]
        };

        let lost = ledger::Cursor { position: head.position.next(), ..head };
        let replaced = ledger::Cursor { event_id: Uuid::new_v4(), ..head };
        assert_eq!(commit_under(lost).await, [false; 3]);
        assert_eq!(commit_under(replaced).await, [false; 3]);
        assert_eq!(commit_under(head).await, [true; 3]);
    }
}
