//! The embedded store: one file, one connection that writes and a few that read.

pub(super) mod append;
mod open;
mod pool;
mod wal;

use std::{
    fs::{File, TryLockError},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use rusqlite::{Connection, Statement, Transaction, TransactionBehavior, params_from_iter};

use self::{
    open::{open_durable, open_read_only},
    pool::Pool,
};
use super::{
    batch::{Append, Appended},
    cells::Cells,
    migration::{cannot_migrate, steps},
    row::Row,
    sql::Sql,
};
use crate::StoreError;

const READERS: u32 = 4;
/// A longer log is checkpointed with fewer writes, since more of its pages repeat.
const LOG_BYTES: i32 = 200_000_000;
const MIGRATION_READER_TIMEOUT: Duration = Duration::from_secs(5);
const WRITING: &str = "
    PRAGMA page_size = 2048; -- A refresh changes a row in each of several pages, and each is logged whole.
    PRAGMA journal_mode = WAL;
    PRAGMA secure_delete = ON; -- An erased name must not linger in free pages.
    PRAGMA cache_size = -32000;";

#[derive(Clone)]
pub(super) struct Sqlite {
    readers: Arc<Pool>,
    writer: Arc<Pool>,
    /// Only the server holds it.
    lock: Option<Arc<File>>,
}

impl Sqlite {
    pub async fn open(path: &Path, is_server: bool) -> Result<Self, StoreError> {
        let lock = is_server.then(|| lock_beside(path)).transpose()?.map(Arc::new);
        // Made here and not by SQLite, to keep the connections' names from the machine's other users. An existing
        // file is left alone: closing it would drop any lock that SQLite holds on it for this process.
        if !path.exists() {
            let file = File::options().append(true).create(is_server).mode(0o600).open(path);
            file.map_err(|error| StoreError::Setup(format!("cannot open {}: {error}", path.display())))?;
        }
        let writer = Pool::new(path, 1, open_writer);
        writer.run(|_| Ok(())).await?;
        Ok(Self { readers: Pool::new(path, READERS, open_read_only), writer, lock })
    }

    pub fn is_locked(&self) -> bool {
        self.lock.is_some()
    }

    /// Keeps the same record of the steps that have run as sqlx does on Postgres.
    pub async fn migrate(&self) -> Result<(), StoreError> {
        // A command must not change the tables under a server of an older release.
        let lock = (!self.is_locked()).then(|| lock_beside(&self.writer.path));
        let _lock = lock.transpose().map_err(cannot_migrate)?;
        let run = |transaction: &Connection| {
            transaction.execute_batch(
                "CREATE TABLE IF NOT EXISTS _sqlx_migrations (
                     version BIGINT PRIMARY KEY, description TEXT NOT NULL,
                     installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, success BOOLEAN NOT NULL,
                     checksum BLOB NOT NULL, execution_time BIGINT NOT NULL)",
            )?;
            let mut record = transaction.prepare(
                "INSERT OR IGNORE INTO _sqlx_migrations VALUES (?, ?, CURRENT_TIMESTAMP, true, ?, 0)",
            )?;
            for step in steps(|step| step.sqlite) {
                if record.execute((step.version, &step.description, &step.checksum[..]))? == 1 {
                    transaction.execute_batch(step.sql.as_str())?;
                }
            }
            Ok(())
        };
        self.transact(run).await.map_err(cannot_migrate)?;
        // A rewritten table is all in the log, where names would outlast their erasure.
        self.truncate_log(MIGRATION_READER_TIMEOUT).await
    }

    pub async fn read(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.readers.run(move |connection| Ok(run(connection, &sql)?)).await
    }

    pub async fn write(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.transact(move |transaction| run(transaction, &sql)).await
    }

    pub async fn write_guarded(&self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        self.transact(move |transaction| run_guarded(transaction, &guard, &statements)).await
    }

    pub async fn append(&self, batch: Vec<Arc<Append>>) -> Result<Appended, StoreError> {
        self.transact(move |transaction| append::append(transaction, &batch)).await
    }

    pub async fn back_up(&self, to: &Path) -> Result<(), StoreError> {
        let name =
            to.to_str().ok_or_else(|| StoreError::Setup("the backup's path must be UTF-8".to_owned()))?;
        self.read(Sql::new("VACUUM INTO ?").bind(name)).await?;
        let copy = Pool::new(to, 1, open_durable);
        copy.run(|copy| Ok(copy.execute_batch("UPDATE head SET is_backup = 1")?)).await
    }

    /// The writer goes last, and checkpoints the write-ahead log into the file.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    pub async fn truncate_log(&self, reader_timeout: Duration) -> Result<(), StoreError> {
        let path = self.writer.path.clone();
        self.writer.run(move |writer| Ok(wal::truncate(writer, &path, reader_timeout)?)).await
    }

    async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let transact = |connection: &mut Connection| {
            let begun = Transaction::new(connection, TransactionBehavior::Immediate);
            let transaction = begun.map_err(|error| StoreError::from(error).before_sending())?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        self.writer.run(transact).await
    }
}

fn open_writer(path: &Path) -> rusqlite::Result<Connection> {
    let mut connection = open_durable(path)?;
    connection.execute_batch(WRITING)?;
    wal::limit_to(LOG_BYTES, &mut connection, path)?;
    Ok(connection)
}

pub(crate) fn run(connection: &Connection, sql: &Sql) -> rusqlite::Result<Vec<Row>> {
    let rows = |statement: &mut Statement| {
        let mut scratch = Vec::new();
        let copy = |row: &rusqlite::Row| Cells::copy(row, &mut scratch).map(Row::Sqlite);
        statement.query_map(params_from_iter(&sql.values), copy)?.collect()
    };
    match sql.is_reused {
        true => rows(&mut *connection.prepare_cached(&sql.text)?),
        false => rows(&mut connection.prepare(&sql.text)?),
    }
}

pub(super) fn run_guarded(
    transaction: &Connection,
    guard: &Sql,
    statements: &[Sql],
) -> rusqlite::Result<bool> {
    run(transaction, guard)?;
    let has_passed = transaction.changes() > 0;
    for statement in statements.iter().filter(|_| has_passed) {
        run(transaction, statement)?;
    }
    Ok(has_passed)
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
