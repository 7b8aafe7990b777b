//! A migration that waits for a table would hold up every query of the running nodes behind it.

use sqlx::{Connection, PgConnection};

use crate::support::{Home, Node, Postgres};

const OLDER_LEDGER: &str = include_str!("../releases/0.2.1.postgres.sql");

#[tokio::test]
async fn a_migration_gives_way_to_a_running_dump() {
    let (url, mut home) = (Postgres::shared_database().await, Home::with_keys());
    home.set("TOKEN_LEDGER_DATABASE_URL", &url);
    let mut dump = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(OLDER_LEDGER).execute(&mut dump).await.unwrap();
    // The lock that `pg_dump` holds on each table until it ends.
    sqlx::raw_sql("BEGIN; LOCK public.head IN ACCESS SHARE MODE").execute(&mut dump).await.unwrap();

    home.serve().exit().await.failed_naming(&["cannot migrate", "lock timeout"]);

    dump.close().await.unwrap();
    Node::start(home).await.api().get("/v1/connections/mail").await.expect(200);
}
