//! Databases on the shared Postgres, and whole servers for tests that crash or search one.

use std::path::Path;
use std::process::Command;

use nix::sys::signal::Signal;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use url::Url;

use super::process::{Process, free_port};

/// Postgres's immediate shutdown: every backend dies with no checkpoint, and a start must replay the log.
const CRASH: Signal = Signal::SIGQUIT;

pub struct Postgres {
    process: Process,
    port: u16,
    dir: TempDir,
}

impl Postgres {
    /// The URL of an empty database on the server that `tests/run` started.
    pub async fn shared_database() -> String {
        let server = std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL is unset: use `tests/run`");
        let name = format!("e2e_{:016x}", rand::random::<u64>());
        let mut connection = PgConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
        let mut url = Url::parse(&server).unwrap();
        url.set_path(&name);
        url.into()
    }

    pub async fn start() -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        Self { process: launch(dir.path(), port).await, port, dir }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Makes every write to the table wait, until the lock is dropped. Reads go on.
    pub async fn lock(&self, table: &str) -> Lock {
        let mut connection = PgConnection::connect(&self.url()).await.unwrap();
        let lock = AssertSqlSafe(format!("BEGIN; LOCK {table} IN EXCLUSIVE MODE"));
        sqlx::raw_sql(lock).execute(&mut connection).await.unwrap();
        Lock(connection)
    }

    pub async fn crash(&mut self) {
        self.process.stop(CRASH).await;
    }

    pub async fn recover(&mut self) {
        self.process = launch(self.dir.path(), self.port).await;
    }
}

pub struct Lock(PgConnection);

impl Lock {
    /// Whether a statement with this word in it is waiting.
    pub async fn holds_up(&mut self, word: &str) -> bool {
        // A transaction would otherwise go on seeing the activity that it first saw.
        sqlx::raw_sql("SELECT pg_stat_clear_snapshot()").execute(&mut self.0).await.unwrap();
        let waiting = "SELECT EXISTS (SELECT FROM pg_stat_activity
                       WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)) AND strpos(query, $1) > 0)";
        sqlx::query_scalar(waiting).bind(word).fetch_one(&mut self.0).await.unwrap()
    }
}

async fn launch(dir: &Path, port: u16) -> Process {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres");
    let mut process = Process::spawn(Command::new(script).arg(dir).arg(port.to_string())).ended_by(CRASH);
    process.announced("ready to accept").await;
    process
}
