use std::{
    collections::HashSet,
    fs::{File, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqliteExecutor, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{Append, Appended, Backend, EventRow, Row, Sql, Value, unreachable};
use crate::{Name, Position, StoreError, Timestamp};

pub(super) const BEGIN: &str = "BEGIN IMMEDIATE";

pub(super) async fn connect(path: &Path, is_server: bool) -> Result<Backend, StoreError> {
    let lock = is_server.then(|| lock_beside(path)).transpose()?.map(Arc::new);
    // Made here and not by SQLite, to keep the connections' names from the machine's other users. An existing
    // file is left alone: closing it would drop any lock that SQLite holds on it for this process.
    if !path.exists() {
        let file = File::options().append(true).create(is_server).mode(0o600).open(path);
        file.map_err(|error| StoreError::Setup(format!("cannot open {}: {error}", path.display())))?;
    }
    let options = SqliteConnectOptions::new()
        .filename(path)
        // A refresh changes a row in each of about ten pages, and each is logged whole.
        .page_size(2048)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        // An erased name must not linger in free pages.
        .pragma("secure_delete", "ON")
        // Or each multi-row statement spills its undo log to a file.
        .pragma("temp_store", "MEMORY")
        .row_buffer_size(1024)
        .disable_statement_logging();
    let pool = |size| {
        let patience = Duration::from_secs(30);
        SqlitePoolOptions::new().max_connections(size).acquire_timeout(patience).test_before_acquire(false)
    };
    let writing = options.clone().pragma("cache_size", "-65536").pragma("wal_autocheckpoint", "16000");
    let writer = pool(1).connect_with(writing).await.map_err(unreachable)?;
    Ok(Backend::Sqlite { readers: pool(4).connect_lazy_with(options.read_only(true)), writer, lock })
}

pub(super) async fn back_up(readers: &SqlitePool, to: &Path) -> Result<(), StoreError> {
    let name = to.to_str().ok_or_else(|| StoreError::Setup("the backup's path must be UTF-8".to_owned()))?;
    fetch(readers, Sql::new("VACUUM INTO ?").bind(name)).await?;
    let mut copy = SqliteConnectOptions::new().filename(to).disable_statement_logging().connect().await?;
    fetch(&mut copy, Sql::new("UPDATE head SET is_backup = 1")).await?;
    Ok(copy.close().await?)
}

/// Reads are served from memory with no check for other servers, so there must be none.
fn lock_beside(database: &Path) -> Result<File, StoreError> {
    let path = database.with_extension("lock");
    let cannot_lock = |error| StoreError::Setup(format!("cannot lock {}: {error}", path.display()));
    let file = File::create(&path).map_err(cannot_lock)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(cannot_lock(error)),
        Err(TryLockError::WouldBlock) => Err(StoreError::Setup(format!(
            "another token-ledger is already using {}; stop it, or use Postgres to run several nodes",
            database.display()
        ))),
    }
}

pub(super) async fn fetch(executor: impl SqliteExecutor<'_>, sql: Sql) -> Result<Vec<Row>, StoreError> {
    Ok(sql.for_sqlite().fetch_all(executor).await?.into_iter().map(Row::Sqlite).collect())
}

pub(super) async fn append(writer: &SqlitePool, batch: &[&Append]) -> Result<Appended, StoreError> {
    let mut transaction = writer.begin_with(BEGIN).await.map_err(unreachable)?;
    // Statements travel in pairs, since each trip to the connection's thread costs as much as several rows.

    let upsert = Sql::new(
        "SELECT position FROM head;
         WITH batch (id, version, prior_mac, due_ms, kind, tenant, name, mac, snapshot, sealed, claim, sightings,
                     expected, after, after_id) AS (",
    )
    .values(batch.iter().map(|append| stream_values(append)))
    .push(
        ") INSERT INTO streams
         SELECT id, version, prior_mac, due_ms, kind, tenant, name, mac, snapshot, sealed, NULL FROM batch
         WHERE expected = coalesce((SELECT version FROM streams WHERE id = batch.id), 0)
           AND (after = 0 OR after_id = (SELECT id FROM events WHERE position = after))
           AND (claim IS NULL OR sightings = (SELECT count(*) FROM events WHERE refresh_fingerprint = claim))
         ON CONFLICT (id) DO UPDATE
             SET version = excluded.version, prior_mac = excluded.prior_mac, due_ms = excluded.due_ms,
                 name = excluded.name, mac = excluded.mac, snapshot = excluded.snapshot, sealed = excluded.sealed
             WHERE mac = excluded.prior_mac
         ON CONFLICT DO NOTHING
         RETURNING id",
    );
    let rows = run(&mut transaction, upsert).await?;
    let (head, rows) =
        rows.split_first().ok_or_else(|| StoreError::Damaged("the head row is missing".to_owned()))?;
    let before: i64 = head.get(0)?;
    let accepted: HashSet<_> = rows.iter().map(|row| row.get(0)).collect::<Result<_, _>>()?;

    let events =
        batch.iter().flat_map(|append| &append.events).filter(|event| accepted.contains(&event.stream));
    let events: Vec<_> = (before + 1..).zip(events).collect();
    if let Some(&(position, last)) = events.last() {
        let insert = Sql::new("INSERT INTO events").values(events.into_iter().map(event_values));
        let advance =
            insert.push("; UPDATE head SET position = ?, event_id = ?").bind(position).bind(last.id);
        run(&mut transaction, advance).await?;
    }
    transaction.commit().await?;
    Ok(Appended { before: Position(before), accepted })
}

/// Batches come in few sizes, and compiling a statement costs as much as running it, so these are all kept.
async fn run(connection: &mut SqliteConnection, sql: Sql) -> Result<Vec<Row>, StoreError> {
    Ok(sql.for_sqlite().persistent(true).fetch_all(connection).await?.into_iter().map(Row::Sqlite).collect())
}

fn stream_values(Append { expected, expected_mac, anchor, claim, stream, .. }: &Append) -> [Value; 15] {
    [
        stream.id.into(),
        stream.version.into(),
        (*expected_mac).into(),
        stream.due.map(Timestamp::ms).into(),
        stream.kind.into(),
        stream.tenant.as_str().into(),
        stream.name.as_ref().map(Name::as_str).into(),
        stream.mac.into(),
        stream.snapshot.as_str().into(),
        stream.sealed.clone().into(),
        claim.map(|claim| claim.token.0).into(),
        claim.map(|claim| claim.sightings as i64).into(),
        (*expected).into(),
        anchor.position.into(),
        anchor.event_id.into(),
    ]
}

fn event_values((position, event): (i64, &EventRow)) -> [Value; 17] {
    [
        position.into(),
        event.id.into(),
        event.stream.into(),
        event.version.into(),
        event.at.into(),
        event.schema.into(),
        event.anchor.into(),
        event.anchor_tag.into(),
        event.generation().into(),
        event.status().into(),
        event.prior_status().into(),
        event.tenant.as_str().into(),
        event.kind.into(),
        event.body.as_str().into(),
        event.access.map(|token| token.0).into(),
        event.refresh.map(|token| token.0).into(),
        event.mac.into(),
    ]
}
