use std::{
    collections::HashSet,
    fs::{File, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use sqlx::{
    ConnectOptions, SqliteExecutor, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{Append, Appended, Backend, EventRow, Row, Sql, Value, cannot_migrate, migrator, unreachable};
use crate::{Name, Position, StoreError, Timestamp};

pub(super) const BEGIN: &str = "BEGIN IMMEDIATE";

pub(super) async fn open(path: &Path) -> Result<Backend, StoreError> {
    let lock = lock_beside(path)?;
    // Made here and not by SQLite, to keep the connections' names from the machine's other users.
    let created = File::options().append(true).create(true).mode(0o600).open(path);
    created
        .map(drop)
        .map_err(|error| StoreError::Setup(format!("cannot open {}: {error}", path.display())))?;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        // An erased name must not linger in free pages.
        .pragma("secure_delete", "ON")
        .row_buffer_size(1024)
        .disable_statement_logging();
    let pool = |size| {
        let patience = Duration::from_secs(30);
        SqlitePoolOptions::new().max_connections(size).acquire_timeout(patience).test_before_acquire(false)
    };
    let writing = options.clone().pragma("cache_size", "-65536").pragma("wal_autocheckpoint", "10000");
    let writer = pool(1).connect_with(writing).await.map_err(unreachable)?;
    migrator(|step| step.sqlite).run(&writer).await.map_err(cannot_migrate)?;
    Ok(Backend::Sqlite {
        readers: pool(4).connect_lazy_with(options.read_only(true)),
        writer,
        _lock: Arc::new(lock),
    })
}

/// Reads are served from memory with no check for other writers, so there must be none.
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
    let before: i64 = sqlx::query_scalar("SELECT position FROM head").fetch_one(&mut *transaction).await?;

    let upsert = Sql::new(
        "WITH batch (id, version, expected, due_ms, kind, tenant, name, mac, snapshot, sealed, claim, sightings) AS (",
    )
    .values(batch.iter().map(|append| stream_values(append)))
    .push(
        ") INSERT INTO streams
         SELECT id, version, expected, due_ms, kind, tenant, name, mac, snapshot, sealed FROM batch
         WHERE claim IS NULL OR sightings = (SELECT count(*) FROM events WHERE refresh_fingerprint = claim)
         ON CONFLICT (id) DO UPDATE
             SET version = excluded.version, expected = excluded.expected, due_ms = excluded.due_ms,
                 name = excluded.name, mac = excluded.mac, snapshot = excluded.snapshot, sealed = excluded.sealed
             WHERE version = excluded.expected
         ON CONFLICT DO NOTHING
         RETURNING id",
    );
    let rows = fetch(&mut *transaction, upsert).await?;
    let accepted: HashSet<_> = rows.iter().map(|row| row.get(0)).collect::<Result<_, _>>()?;

    let events =
        batch.iter().flat_map(|append| &append.events).filter(|event| accepted.contains(&event.stream));
    let events: Vec<_> = (before + 1..).zip(events).collect();
    if let Some(&(position, last)) = events.last() {
        let insert = Sql::new("INSERT INTO events").values(events.into_iter().map(event_values));
        fetch(&mut *transaction, insert).await?;
        let advance = Sql::new("UPDATE head SET position = ?, event_id = ?").bind(position).bind(last.id);
        fetch(&mut *transaction, advance).await?;
    }
    transaction.commit().await?;
    Ok(Appended { before: Position(before), accepted })
}

fn stream_values(Append { expected, claim, stream, .. }: &Append) -> [Value; 12] {
    [
        stream.id.into(),
        stream.version.into(),
        (*expected).into(),
        stream.due.map(Timestamp::ms).into(),
        stream.kind.into(),
        stream.tenant.as_str().into(),
        stream.name.as_ref().map(Name::as_str).into(),
        stream.mac.into(),
        stream.snapshot.as_str().into(),
        stream.sealed.clone().into(),
        claim.map(|claim| claim.token.0).into(),
        claim.map(|claim| claim.sightings as i64).into(),
    ]
}

fn event_values((position, event): (i64, &EventRow)) -> [Value; 15] {
    [
        position.into(),
        event.id.into(),
        event.stream.into(),
        event.version.into(),
        event.at.into(),
        event.schema.into(),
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
