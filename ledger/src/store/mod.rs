//! The two databases behind one interface. They differ only in how they open and how they append.

mod literal;
mod postgres;
mod reply;
mod rows;
mod sql;
mod sqlite;

use std::{
    borrow::Cow,
    cmp::Ordering,
    collections::HashSet,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sqlx::{
    PgConnection, PgPool, SqlSafeStr, SqlitePool,
    migrate::{Migration, MigrationType, Migrator},
};
use uuid::Uuid;

use self::postgres::Route;
pub(crate) use self::rows::{Append, EventRow, StreamRow};
pub use self::{
    reply::Row,
    sql::{Sql, Value},
};
use crate::{Position, StoreError, Token};

/// How long Postgres may take over one statement before its connection counts as lost.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);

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
    Postgres(PgPool, Route),
    /// Only the server holds the lock.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
        lock: Option<Arc<File>>,
    },
}

impl Database {
    /// For a server: makes the ledger if there is none, and migrates it.
    pub async fn open(location: &Location) -> Result<Self, StoreError> {
        let database = Self::connect(location, true).await?;
        database.migrate().await?;
        Ok(database)
    }

    /// For a command that works on an existing ledger, whether or not a server is running. Unless the ledger
    /// needs migrating, this writes nothing.
    pub async fn open_beside(location: &Location) -> Result<Self, StoreError> {
        let database = Self::open_as_found(location).await?;
        match database.schema().await? {
            Schema::Absent => {
                return Err(StoreError::Setup("there is no ledger in this database".to_owned()));
            }
            Schema::Older | Schema::Newer => database.migrate().await?,
            Schema::Current => {}
        }
        Ok(database)
    }

    /// For looking only: neither makes a ledger nor migrates one.
    pub async fn open_as_found(location: &Location) -> Result<Self, StoreError> {
        Self::connect(location, false).await
    }

    pub async fn schema(&self) -> Result<Schema, StoreError> {
        let has_table = Sql::new(if self.is_postgres() {
            "SELECT 1 WHERE to_regclass('_sqlx_migrations') IS NOT NULL"
        } else {
            "SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'"
        });
        if self.fetch(has_table).await?.is_empty() {
            return Ok(Schema::Absent);
        }
        let applied =
            self.fetch_optional(Sql::new("SELECT coalesce(max(version), 0) FROM _sqlx_migrations")).await?;
        let applied: Option<i64> = applied.map(|row| row.get(0)).transpose()?;
        Ok(match applied.cmp(&migrations::STEPS.last().map(|step| step.version)) {
            Ordering::Less => Schema::Older,
            Ordering::Equal => Schema::Current,
            Ordering::Greater => Schema::Newer,
        })
    }

    async fn connect(location: &Location, is_server: bool) -> Result<Self, StoreError> {
        Ok(Self(match location {
            Location::Postgres(url) => postgres::connect(url.expose()).await?,
            Location::Sqlite(path) => sqlite::connect(path, is_server).await?,
        }))
    }

    async fn migrate(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Postgres(pool, _) => postgres::migrate(pool).await,
            Backend::Sqlite { writer, .. } => {
                migrator(|step| step.sqlite).run(writer).await.map_err(cannot_migrate)
            }
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.0, Backend::Postgres(..))
    }

    /// Whether a connection pooler, such as PgBouncer, stands before the database.
    pub fn is_pooled(&self) -> bool {
        matches!(self.0, Backend::Postgres(_, Route::Pooled))
    }

    /// Whether another process may be serving this ledger.
    pub fn is_shared(&self) -> bool {
        !matches!(self.0, Backend::Sqlite { lock: Some(_), .. })
    }

    /// Copies a SQLite ledger, consistently and while it is served, to an empty file. The copy is marked, so
    /// that a server started on it knows that its tokens may be spent.
    pub async fn back_up(&self, to: &Path) -> Result<(), StoreError> {
        let Backend::Sqlite { readers, .. } = &self.0 else {
            return Err(StoreError::Setup("this backs up SQLite only; for Postgres use pg_dump".to_owned()));
        };
        sqlite::back_up(readers, to).await
    }

    pub async fn fetch(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match &self.0 {
            Backend::Postgres(pool, route) => {
                postgres::fetch(&mut *pool.acquire().await.map_err(unreachable)?, *route, sql).await
            }
            Backend::Sqlite { readers, .. } => sqlite::fetch(readers, sql).await,
        }
    }

    pub async fn fetch_optional(&self, sql: Sql) -> Result<Option<Row>, StoreError> {
        Ok(self.fetch(sql).await?.into_iter().next())
    }

    /// Runs one statement that changes something, and returns its `RETURNING` rows.
    pub async fn write(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match &self.0 {
            Backend::Postgres(..) => self.fetch(sql).await,
            Backend::Sqlite { writer, .. } => sqlite::fetch(writer, sql).await,
        }
    }

    /// Runs `guard` and, if that changed a row, the statements, in one transaction. Returns whether it did.
    pub async fn write_guarded(&self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        if statements.is_empty() {
            return Ok(!self.write(guard.push("RETURNING 1")).await?.is_empty());
        }
        macro_rules! run {
            ($begin:expr, $dialect:ident) => {{
                let mut transaction = $begin.await.map_err(unreachable)?;
                if guard.$dialect().execute(&mut *transaction).await?.rows_affected() == 0 {
                    return Ok(false);
                }
                for statement in statements {
                    statement.$dialect().execute(&mut *transaction).await?;
                }
                transaction.commit().await?;
                Ok(true)
            }};
        }
        match &self.0 {
            Backend::Postgres(pool, _) => {
                in_time(async { run!(pool.begin_with(postgres::BEGIN), for_postgres) }).await
            }
            Backend::Sqlite { writer, .. } => run!(writer.begin_with(sqlite::BEGIN), for_sqlite),
        }
    }

    /// Closes the connections, which on SQLite folds the write-ahead log into the database file.
    pub async fn close(&self) {
        match &self.0 {
            Backend::Postgres(pool, _) => {
                drop(tokio::time::timeout(Duration::from_secs(1), pool.close()).await)
            }
            Backend::Sqlite { readers, writer, .. } => {
                readers.close().await;
                writer.close().await;
            }
        }
    }
}

/// What became of a batch: the accepted streams' events follow `before`, in the batch's order.
pub(crate) struct Appended {
    pub before: Position,
    pub accepted: HashSet<Uuid>,
}

/// A connection of its own for a hot loop, which so neither waits for the pool nor pays for its pings.
pub(crate) struct Line {
    database: Database,
    /// Taken out while in use, so that one left in an unknown state is dropped.
    idle: Option<PgConnection>,
}

impl Line {
    pub fn new(database: Database) -> Self {
        Self { database, idle: None }
    }

    /// No two appends of a batch may share a stream or a claim.
    pub async fn append(&mut self, batch: &[&Append]) -> Result<Appended, StoreError> {
        match &self.database.0 {
            Backend::Sqlite { writer, .. } => sqlite::append(writer, batch).await,
            Backend::Postgres(pool, route) => {
                let mut connection = take_or_connect(&mut self.idle, pool).await?;
                let appended = postgres::append(&mut connection, *route, batch).await?;
                self.idle = Some(connection);
                Ok(appended)
            }
        }
    }

    pub async fn fetch(&mut self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        let Backend::Postgres(pool, route) = &self.database.0 else { return self.database.fetch(sql).await };
        let mut connection = take_or_connect(&mut self.idle, pool).await?;
        let rows = postgres::fetch(&mut connection, *route, sql).await?;
        self.idle = Some(connection);
        Ok(rows)
    }
}

async fn take_or_connect(idle: &mut Option<PgConnection>, pool: &PgPool) -> Result<PgConnection, StoreError> {
    match idle.take() {
        Some(connection) => Ok(connection),
        None => Ok(pool.acquire().await.map_err(unreachable)?.detach()),
    }
}

fn unreachable(error: sqlx::Error) -> StoreError {
    StoreError::Unreachable(error.to_string())
}

async fn in_time<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let late = |_| StoreError::Interrupted(format!("no reply in {STATEMENT_TIMEOUT:?}"));
    tokio::time::timeout(STATEMENT_TIMEOUT, work).await.map_err(late)?
}

fn migrator(dialect: fn(&migrations::Step) -> &'static str) -> Migrator {
    let steps = migrations::STEPS.iter().map(|step| {
        let sql = dialect(step).into_sql_str();
        Migration::new(step.version, Cow::Borrowed(step.name), MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(steps.collect());
    // Its own lock is a session lock, which a connection pooler would break.
    migrator.set_locking(false);
    migrator
}

fn cannot_migrate(error: sqlx::migrate::MigrateError) -> StoreError {
    StoreError::Setup(match error {
        sqlx::migrate::MigrateError::VersionMissing(_) => {
            "this ledger was written by a newer token-ledger; run that release or a later one".to_owned()
        }
        error => format!("cannot migrate the database: {error}"),
    })
}
