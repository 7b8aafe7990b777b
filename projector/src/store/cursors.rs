//! How far each projection has come, and the lease that keeps nodes from doing the same work.
//!
//! The lease only saves effort. What keeps output from being applied twice is that it commits only if the cursor
//! is still where the work began.

use std::time::Duration;

use ledger::{EventFilter, EventSet, Ledger, Position, Row, Sql, StoreError, Timestamp};
use tokio::time::{Instant, sleep};

use super::database::{Writes, database};
use crate::model::projection::{Progress, ProjectionCursor, ProjectionName};

pub(crate) const LEASE: Duration = Duration::from_secs(3);
/// How long a reader waits for a projection to catch up before it takes what is there.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(5);
const COLUMNS: &str = "edition, position, sequence, repeat_through";

pub(crate) async fn create(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
    // Looking first lets a node start while the database takes no writes.
    if !exists(ledger, name).await? {
        let sql = Sql::new("INSERT INTO checkpoints (name) VALUES (?) ON CONFLICT DO NOTHING");
        database(ledger).write(sql.bind(name)).await?;
    }
    Ok(())
}

pub(super) async fn exists(ledger: &Ledger, name: &str) -> Result<bool, StoreError> {
    let sql = Sql::new("SELECT 1 FROM checkpoints WHERE name = ?").bind(name);
    Ok(database(ledger).fetch_optional(sql).await?.is_some())
}

/// A cursor that does not exist is at the start.
pub(crate) async fn read(ledger: &Ledger, name: &str) -> Result<ProjectionCursor, StoreError> {
    let sql = Sql::new("SELECT").push(COLUMNS).push("FROM checkpoints WHERE name = ?").bind(name);
    database(ledger).fetch_optional(sql).await?.as_ref().map_or(Ok(ProjectionCursor::default()), from_row)
}

/// Waits until the projection has taken in each `awaited` event that this node knows of, so that callers read their
/// own writes.
pub(crate) async fn catch_up(
    ledger: &Ledger,
    name: ProjectionName,
    awaited: EventSet,
) -> Result<(), StoreError> {
    let (head, started) = (*ledger.head().borrow(), Instant::now());
    let mut position = read(ledger, name.as_str()).await?.position;
    if position < head
        && let Some((newest, _)) = ledger.newest_event(EventFilter::between(position, head, awaited)).await?
    {
        while position < newest.position && started.elapsed() < CATCH_UP_TIMEOUT {
            sleep(Duration::from_millis(5)).await;
            position = read(ledger, name.as_str()).await?.position;
        }
    }
    Ok(())
}

/// Gives `None` if another node holds the lease.
pub(crate) async fn take_lease(ledger: &Ledger, name: &str) -> Result<Option<ProjectionCursor>, StoreError> {
    let sql = Sql::new("UPDATE checkpoints SET holder = ?, held_until_ms = ? WHERE name = ?")
        .bind(ledger.node())
        .bind(ledger.now() + LEASE)
        .bind(name);
    // On SQLite, any other holder is an earlier run of this node.
    let sql = match database(ledger).is_shared() {
        true => sql.push("AND (holder = ? OR held_until_ms < ?)").bind(ledger.node()).bind(ledger.now()),
        false => sql,
    };
    let rows = database(ledger).write(sql.push("RETURNING").push(COLUMNS)).await?;
    rows.first().map(from_row).transpose()
}

pub(crate) async fn release_lease(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
    let sql = Sql::new("UPDATE checkpoints SET held_until_ms = 0 WHERE name = ? AND holder = ?");
    database(ledger).write(sql.bind(name).bind(ledger.node())).await.map(drop)
}

/// Commits output and moves on, renewing the lease. Gives false and commits nothing if someone else has moved the
/// cursor, or if a failover has taken away the `head` that the work was done under.
pub(crate) async fn advance(
    ledger: &Ledger,
    name: &str,
    from: ProjectionCursor,
    to: ProjectionCursor,
    head: ledger::Cursor,
    output: Writes,
) -> Result<bool, StoreError> {
    let guard = Sql::new(
        "UPDATE checkpoints SET position = ?, sequence = ?, holder = ?, held_until_ms = ?
         WHERE name = ? AND edition = ? AND position = ?",
    )
    .bind(to.position)
    .bind(to.sequence)
    .bind(ledger.node())
    .bind(ledger.now() + LEASE)
    .bind(name)
    .bind(from.epoch)
    .bind(from.position)
    .and_ledger_holds(head);
    database(ledger).write_guarded(guard, output.0).await
}

/// Sends a feed back, never forward, which would skip messages.
pub(crate) async fn rewind(ledger: &Ledger, name: ProjectionName, to: Position) -> Result<(), StoreError> {
    let sql = Sql::new("UPDATE checkpoints SET edition = edition + 1, sequence = 0, repeat_through =")
        .head_position()
        .push(", position = CASE WHEN position < ? THEN position ELSE ? END WHERE name = ?");
    database(ledger).write(sql.bind(to).bind(to).bind(name.as_str())).await.map(drop)
}

/// A rebuild has a cursor of its own, so it outlives the node that began it.
pub(crate) fn rebuild_name(name: ProjectionName) -> String {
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
    let sql = sql.bind(epoch).bind(position).bind(name.as_str()).bind(epoch).bind(position);
    database(ledger).write(sql.bind(rebuild_name(name)).bind(epoch).bind(position)).await.map(drop)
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
        let oldest = row.get::<Option<i64>>(3)?.map(Timestamp::from_ms);
        all.push(Progress {
            name,
            position: Position(row.get(1)?),
            head: Position(row.get(2)?),
            lag_seconds: oldest.map_or(0.0, |at| ledger.now().since(at).as_secs_f64()),
            rebuilding: row.get::<Option<i64>>(4)?.map(Position),
        });
    }
    Ok(all)
}

fn from_row(row: &Row) -> Result<ProjectionCursor, StoreError> {
    Ok(ProjectionCursor {
        epoch: row.get(0)?,
        position: Position(row.get(1)?),
        sequence: row.get(2)?,
        repeat_through: Position(row.get(3)?),
    })
}

#[cfg(test)]
mod tests {
    use ledger::Event;
    use uuid::Uuid;

    use super::*;
    use crate::{
        store::markers,
        testing::{append, empty_ledger},
    };

    #[tokio::test]
    async fn output_commits_only_if_the_ledger_still_holds_the_head_that_was_read_up_to() {
        let (ledger, _dir) = empty_ledger().await;
        let head = append(&ledger, vec![Event::Reassessed]).await;
        create(&ledger, "test").await.unwrap();
        let from = ProjectionCursor::default();
        let commit_under = async |head| {
            let output = Writes::of_rows("INSERT INTO checkpoints (name)", [["output".into()]], "");
            let is_committed =
                advance(&ledger, "test", from, from.at(Position(1)), head, output).await.unwrap();
            let has_moved = read(&ledger, "test").await.unwrap() != from;
            [is_committed, has_moved, markers::exists(&ledger, "output").await.unwrap()]
        };

        let lost = ledger::Cursor { position: head.position.next(), ..head };
        let replaced = ledger::Cursor { event_id: Uuid::new_v4(), ..head };
        assert_eq!(commit_under(lost).await, [false; 3]);
        assert_eq!(commit_under(replaced).await, [false; 3]);
        assert_eq!(commit_under(head).await, [true; 3]);
    }
}
