//! One connection to Postgres: opening it, and the statements that run on it.

use std::time::Duration;

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row as _, postgres::PgRow};

use super::{
    options::Options,
    replication::{Scope, confirmed, durable_settings},
    statement::{bound, inlined},
};
use crate::{
    StoreError,
    store::{row::Row, sql::Sql},
};

/// Appends need `plan_cache_mode`.
const OLDEST_VERSION: i64 = 12;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const CONNECT_PAUSE: Duration = Duration::from_millis(100);

/// The server ends a transaction whose node has stopped, so that its locks cannot stall the others.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'";

/// A prepared statement's plan that was made while the tables were tiny would go on scanning them as they grow.
/// The scan of `head` then looks so expensive that Postgres would compile it, or start workers, on every read.
const ALWAYS_BY_INDEX: &str =
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
     SET jit = off; SET max_parallel_workers_per_gather = 0";

/// Gives one row of no columns on a standby. A pooler can switch servers under a connection that stays open.
const STANDBY_CHECK: &str = "SELECT WHERE pg_is_in_recovery()";

/// How statements reach the server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// Each is prepared once for its connection.
    Direct,
    /// Through a pooler, each goes as one piece of text with its values inlined.
    Pooled,
}

/// Whether a standby may answer. It can lag, so only a command that just looks may use one.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::store) enum Standby {
    Refused,
    Allowed,
}

/// Where and how to open sessions.
pub(super) struct Target {
    pub options: Options,
    pub route: Route,
    standby: Standby,
}

impl Target {
    /// Connects once, to learn the route and to fail early.
    pub async fn detect(url: &str, standby: Standby) -> Result<Self, StoreError> {
        // Only a session that began with our own start-up message has its settings from the client. A pooler's
        // sessions are older than their clients, and it applies these with `SET`.
        const FACTS: &str = "SELECT bool_and(source = 'client'), pg_is_in_recovery(),
                                    current_setting('server_version_num')::bigint
                             FROM pg_settings WHERE name IN ('application_name', 'DateStyle', 'TimeZone')";
        let mut options = Options::parse(url)?;
        let mut connection = options.connect.connect().await.map_err(StoreError::unreachable)?;
        let facts = sqlx::raw_sql(FACTS).fetch_one(&mut connection).await?;
        connection.close().await?;
        check_version(facts.try_get(2)?)?;
        if facts.try_get(1)? && standby == Standby::Refused {
            return Err(is_standby());
        }
        let route = if facts.try_get(0)? { Route::Direct } else { Route::Pooled };
        if route == Route::Pooled {
            // Statements inside transactions are still prepared, but with no name to outlive them.
            options.connect = options.connect.statement_cache_capacity(0);
        }
        Ok(Self { options, route, standby })
    }

    pub async fn open(&self, epoch: u64) -> Result<Session, StoreError> {
        let mut problem = format!("no connection in {CONNECT_TIMEOUT:?}");
        let opening = async {
            loop {
                match self.options.connect.connect().await {
                    Ok(connection) => return self.set_up(connection, epoch).await,
                    Err(error) if is_transient(&error) => problem = error.to_string(),
                    Err(error) => return Err(StoreError::unreachable(error)),
                }
                tokio::time::sleep(CONNECT_PAUSE).await;
            }
        };
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, opening).await;
        opened.map_err(|_| StoreError::Unreachable(problem))?
    }

    async fn set_up(&self, connection: PgConnection, epoch: u64) -> Result<Session, StoreError> {
        let mut session =
            Session { connection, route: self.route, standby: self.standby, is_read_only: false, epoch };
        if self.route == Route::Direct {
            let durable = durable_settings(Scope::Session);
            let set_up = format!(
                "{ALWAYS_BY_INDEX}; {durable};
                 SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool"
            );
            let facts = sqlx::raw_sql(AssertSqlSafe(set_up)).fetch_one(&mut session.connection).await;
            let facts = facts.map_err(StoreError::unreachable)?;
            if facts.try_get(0)? && self.standby == Standby::Refused {
                return Err(is_standby());
            }
            session.is_read_only = facts.try_get(1)?;
        }
        Ok(session)
    }
}

pub(super) struct Session {
    pub connection: PgConnection,
    pub route: Route,
    standby: Standby,
    /// Fixed at its start: a session keeps a setting of its database or role even after that is reset.
    pub is_read_only: bool,
    /// The pool's epoch when it was opened.
    pub epoch: u64,
}

impl Session {
    pub async fn read(&mut self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match (self.route, self.standby) {
            (Route::Direct, _) => self.run_prepared(sql).await,
            (Route::Pooled, Standby::Allowed) => self.run_as_text(inlined(&sql)).await,
            (Route::Pooled, Standby::Refused) => {
                self.run_as_text(format!("{STANDBY_CHECK}; {}", inlined(&sql))).await
            }
        }
    }

    pub async fn write(&mut self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        match self.route {
            Route::Direct => confirmed(self.run_prepared(sql)).await,
            Route::Pooled => {
                let durable = durable_settings(Scope::Transaction);
                confirmed(self.run_as_text(format!("{durable}; {}", inlined(&sql)))).await
            }
        }
    }

    pub async fn write_guarded(&mut self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        let begin = AssertSqlSafe(format!("{BEGIN}; {}", durable_settings(Scope::Transaction)));
        let mut transaction = self.connection.begin_with(begin).await.map_err(StoreError::unreachable)?;
        if bound(guard).execute(&mut *transaction).await?.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(false);
        }
        for statement in statements {
            bound(statement).execute(&mut *transaction).await?;
        }
        confirmed(async { Ok(transaction.commit().await?) }).await?;
        Ok(true)
    }

    /// A timeout that ends the wait for a standby shows the commit to every reader, while a failover can still
    /// lose it. The node has a limit of its own. Behind a pooler, the setting would pass to other clients.
    pub async fn lift_statement_timeout(&mut self) -> Result<(), StoreError> {
        if self.route == Route::Direct {
            sqlx::raw_sql("SET statement_timeout = 0").execute(&mut self.connection).await?;
        }
        Ok(())
    }

    async fn run_prepared(&mut self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        Ok(bound(sql).fetch_all(&mut self.connection).await?.into_iter().map(Row::Postgres).collect())
    }

    async fn run_as_text(&mut self, text: String) -> Result<Vec<Row>, StoreError> {
        let rows = sqlx::raw_sql(AssertSqlSafe(text)).fetch_all(&mut self.connection).await?;
        if rows.first().is_some_and(PgRow::is_empty) {
            return Err(is_standby());
        }
        rows.into_iter().map(Row::from_text).collect()
    }
}

/// What a restart looks like: no listener, or SQLSTATE 57P03 (starting up) or 53300 (too many connections).
fn is_transient(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) => true,
        sqlx::Error::Database(error) => error.code().is_some_and(|code| code == "57P03" || code == "53300"),
        _ => false,
    }
}

fn check_version(server_version_num: i64) -> Result<(), StoreError> {
    match server_version_num / 10_000 {
        OLDEST_VERSION.. => Ok(()),
        major => Err(StoreError::Setup(format!(
            "this is Postgres {major}, and token-ledger needs {OLDEST_VERSION} or later; upgrade it"
        ))),
    }
}

fn is_standby() -> StoreError {
    StoreError::unreachable(
        "this Postgres is a standby, which may lag; the database URL must lead to the primary",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_older_than_12_is_refused_by_its_version() {
        assert!(check_version(110_022).unwrap_err().to_string().contains("Postgres 11"));
        assert!(check_version(90_624).is_err());
        assert!(check_version(120_000).is_ok());
    }
}
