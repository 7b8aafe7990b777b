//! A disk that is really full, and a database that takes no writes.

mod deliveries;
mod failed_sync;
mod full;

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::Postgres;

async fn execute(postgres: &Postgres, statement: &str) {
    let mut connection = PgConnection::connect(&postgres.url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
}
