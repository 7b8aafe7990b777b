//! The two databases behind one interface. Each opens and appends in its own way. Other queries are written once,
//! with a few fragments that depend on [`Database::is_postgres`].

mod batch;
mod cells;
mod clock;
#[cfg(feature = "simulation")]
pub(crate) mod memory;
mod migration;
mod postgres;
mod row;
mod sql;
pub(crate) mod sqlite;

use std::{
    cmp::Ordering,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub(crate) use self::{
    batch::{Append, Appended, EventRow, StreamRow},
    clock::Clock,
    migration::too_new,
};
pub use self::{
    postgres::PostgresStatus,
    row::{Field, Row},
    sql::{Sql, Value},
};
use self::{
    postgres::{DedicatedSession, Postgres, Standby},
    sqlite::Sqlite,
};
use crate::{StoreError, Token};

const PROBE_BYTES: usize = 64 * 1024;

pub enum Location {
    Sqlite(PathBuf),
    /// A URL, which may hold a password.
    Postgres(Token),
}

/// A database's tables, compared with this release's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schema {
    Absent,
    Older,
    Current,
    Newer,
}

#[derive(Clone)]
pub struct Database(Backend);

#[derive(Clone)]
enum Backend {
    Postgres(Postgres),
    Sqlite(Sqlite),
    #[cfg(feature = "simulation")]
    Memory(memory::Memory),
}

impl Database {
    /// For a server: makes the ledger if there is none, and migrates it.
    pub async fn open(location: &Location) -> Result<Self, StoreError> {
        let database = Self::connect(location, true).await?;
        database.migrate().await?;
        Ok(database)
    }

    /// For a command, whether or not a server is running. It migrates nothing, since that server may be of an
    /// older release. Events and their streams read the same in every schema so far.
    pub async fn open_beside(location: &Location) -> Result<Self, StoreError> {
        let database = Self::open_as_found(location).await?;
        match database.schema().await? {
            Schema::Absent => Err(StoreError::Setup("there is no ledger in this database".to_owned())),
            Schema::Newer => Err(too_new()),
            Schema::Older | Schema::Current => Ok(database),
        }
    }

    /// For diagnosis: opens the database whatever its schema, and changes nothing.
    pub async fn open_as_found(location: &Location) -> Result<Self, StoreError> {
        Self::connect(location, false).await
    }

    pub async fn schema(&self) -> Result<Schema, StoreError> {
        let has_table = Sql::new(if self.is_postgres() {
            "SELECT 1 WHERE to_regclass('_sqlx_migrations') IS NOT NULL"
        } else {
            "SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'"
        });
        if !self.exists(has_table).await? {
            return Ok(Schema::Absent);
        }
        let applied = self.first(Sql::new("SELECT coalesce(max(version), 0) FROM _sqlx_migrations")).await?;
        Ok(match applied.cmp(&migrations::STEPS.last().map(|step| step.version)) {
            Ordering::Less => Schema::Older,
            Ordering::Equal => Schema::Current,
            Ordering::Greater => Schema::Newer,
        })
    }

    async fn connect(location: &Location, is_server: bool) -> Result<Self, StoreError> {
        Ok(Self(match location {
            Location::Postgres(url) => {
                let standby = if is_server { Standby::Refused } else { Standby::Allowed };
                Backend::Postgres(Postgres::connect(url.expose(), standby).await?)
            }
            Location::Sqlite(path) => Backend::Sqlite(Sqlite::open(path, is_server).await?),
        }))
    }

    pub async fn migrate(&self) -> Result<(), StoreError> {
        match (self.schema().await?, &self.0) {
            (Schema::Current, _) => Ok(()),
            (Schema::Newer, _) => Err(too_new()),
            (_, Backend::Postgres(postgres)) => postgres::migrate(&postgres.pool).await,
            (_, Backend::Sqlite(sqlite)) => sqlite.migrate().await,
            #[cfg(feature = "simulation")]
            (_, Backend::Memory(_)) => Ok(()),
        }
    }

    #[cfg(feature = "simulation")]
    pub(crate) fn in_memory(memory: memory::Memory) -> Self {
        Self(Backend::Memory(memory))
    }

    pub(crate) fn clock(&self) -> Clock {
        match &self.0 {
            Backend::Postgres(_) => Clock::remote(),
            Backend::Sqlite(_) => Clock::Local,
            #[cfg(feature = "simulation")]
            Backend::Memory(memory) => Clock::Virtual(memory.origin),
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.0, Backend::Postgres(..))
    }

    /// Gives `None` on SQLite.
    pub async fn postgres_status(&self) -> Result<Option<PostgresStatus>, StoreError> {
        let Backend::Postgres(postgres) = &self.0 else { return Ok(None) };
        PostgresStatus::read(&postgres.pool).await.map(Some)
    }

    /// Whether another process may be serving this ledger.
    pub fn is_shared(&self) -> bool {
        !matches!(&self.0, Backend::Sqlite(sqlite) if sqlite.is_locked())
    }

    /// Copies a SQLite ledger, consistently and while it is served, to an empty file. The copy is marked, so
    /// that a server started on it knows that its tokens may be spent.
    pub async fn back_up(&self, to: &Path) -> Result<(), StoreError> {
        let Backend::Sqlite(sqlite) = &self.0 else {
            return Err(StoreError::Setup("this backs up SQLite only; for Postgres use pg_dump".to_owned()));
        };
        sqlite.back_up(to).await
    }

    pub async fn fetch(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match &self.0 {
            _ if sql.matches_nothing => Ok(Vec::new()),
            Backend::Postgres(postgres) => postgres.pool.read(sql).await,
            #[cfg(feature = "simulation")]
            Backend::Memory(memory) => memory.fetch(sql).await,
            Backend::Sqlite(sqlite) => sqlite.read(sql).await,
        }
    }

    pub async fn fetch_optional(&self, sql: Sql) -> Result<Option<Row>, StoreError> {
        Ok(self.fetch(sql).await?.into_iter().next())
    }

    /// Reads each row as a `T`.
    pub async fn all<T: for<'r> Field<'r>>(&self, sql: Sql) -> Result<Vec<T>, StoreError> {
        self.fetch(sql).await?.iter().map(|row| row.get(0)).collect()
    }

    pub async fn first<T: for<'r> Field<'r>>(&self, sql: Sql) -> Result<Option<T>, StoreError> {
        self.fetch_optional(sql).await?.map(|row| row.get(0)).transpose()
    }

    pub async fn exists(&self, sql: Sql) -> Result<bool, StoreError> {
        Ok(!self.fetch(sql).await?.is_empty())
    }

    /// Runs one statement that changes something, and returns its `RETURNING` rows.
    pub async fn write(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match &self.0 {
            Backend::Postgres(postgres) => postgres.write(sql).await,
            Backend::Sqlite(sqlite) => sqlite.write(sql).await,
            #[cfg(feature = "simulation")]
            Backend::Memory(memory) => memory.write(sql).await,
        }
    }

    /// Runs one statement, and returns whether it changed any row.
    pub async fn changes_a_row(&self, sql: Sql) -> Result<bool, StoreError> {
        Ok(!self.write(sql.push("RETURNING 1")).await?.is_empty())
    }

    /// Runs `guard` and, if that changed a row, the statements, in one transaction. Returns whether it did.
    pub async fn write_guarded(&self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        if statements.is_empty() {
            return self.changes_a_row(guard).await;
        }
        match &self.0 {
            Backend::Postgres(postgres) => postgres.write_guarded(guard, statements).await,
            Backend::Sqlite(sqlite) => sqlite.write_guarded(guard, statements).await,
            #[cfg(feature = "simulation")]
            Backend::Memory(memory) => memory.write_guarded(guard, statements).await,
        }
    }

    /// Writes about as much as a batch of appends does, and leaves nothing. A smaller write can fit on a full disk.
    pub async fn try_writing(&self) -> Result<(), StoreError> {
        let fill = Sql::new("INSERT INTO write_probe VALUES (?)").bind(vec![1_u8; PROBE_BYTES]);
        self.write_guarded(fill, vec![Sql::new("DELETE FROM write_probe")]).await.map(drop)
    }

    /// Returns once all that is committed by now has reached the synchronous standby, if there is one.
    pub(crate) async fn await_standby(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Postgres(postgres) => postgres.await_standby().await,
            _ => Ok(()),
        }
    }

    /// For a quiet moment. SQLite's write-ahead log takes room, and keeps rows as they were before an erasure.
    pub(crate) async fn empty_log(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Sqlite(sqlite) => sqlite.truncate_log(Duration::ZERO).await,
            _ => Ok(()),
        }
    }

    /// Closes the connections, which on SQLite checkpoints the write-ahead log into the database file.
    pub async fn close(&self) {
        match &self.0 {
            Backend::Postgres(postgres) => postgres.close().await,
            Backend::Sqlite(sqlite) => sqlite.close().await,
            #[cfg(feature = "simulation")]
            Backend::Memory(_) => {}
        }
    }
}

/// A connection of its own for a hot loop, so that it neither waits for the pool nor pays for its pings.
pub(crate) struct DedicatedConnection {
    database: Database,
    session: DedicatedSession,
}

impl DedicatedConnection {
    pub fn new(database: Database) -> Self {
        Self { database, session: DedicatedSession::default() }
    }

    /// No two appends of a batch may share a stream or a claim. An answer, even a refusal, shows that all which
    /// was committed before it is replicated.
    pub async fn append(&mut self, batch: Vec<Arc<Append>>) -> Result<Appended, StoreError> {
        match &self.database.0 {
            Backend::Postgres(postgres) => self.session.append(&postgres.pool, batch).await,
            Backend::Sqlite(sqlite) => sqlite.append(batch).await,
            #[cfg(feature = "simulation")]
            Backend::Memory(memory) => memory.append(batch).await,
        }
    }

    pub async fn fetch(&mut self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match &self.database.0 {
            Backend::Postgres(postgres) => self.session.read(&postgres.pool, sql).await,
            _ => self.database.fetch(sql).await,
        }
    }
}
