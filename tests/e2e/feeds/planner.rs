//! What keeps query plans fit for the lists and the projections.

use ledger::{Database, Location, Sql};
use serde_json::json;

use super::{await_quiet, import};
use crate::support::{Cluster, Postgres, Setup, Store, column, text, until};

on_both_stores!(a_list_by_name_is_the_same_when_many_connections_pass_its_filter);

#[tokio::test]
async fn a_large_import_has_the_tables_behind_lists_analyzed() {
    let url = Postgres::shared_database().await;
    let cluster = Setup::on(Store::Postgres).env("TOKEN_LEDGER_DATABASE_URL", &url).start().await;
    let database = sqlx::PgPool::connect(&url).await.unwrap();
    // Autovacuum's own runs are counted in another column.
    let analyzed = async || -> Vec<String> {
        let tables = "SELECT relname::text FROM pg_stat_user_tables WHERE analyze_count > 0 ORDER BY 1";
        sqlx::query_scalar(tables).fetch_all(&database).await.unwrap()
    };

    import(&cluster, 0..1000).await;
    await_quiet(&cluster).await;
    assert!(analyzed().await.is_empty());

    for thousand in 1..10 {
        import(&cluster, thousand * 1000..(thousand + 1) * 1000).await;
    }
    until("the statistics", async || analyzed().await == ["streams", "token_view"]).await;
}

#[tokio::test]
async fn a_session_starts_no_parallel_workers_and_compiles_no_query() {
    let location = Location::Postgres(Postgres::shared_database().await.into());
    let database = Database::open(&location).await.unwrap();

    let settings =
        Sql::new("SELECT current_setting('max_parallel_workers_per_gather'), current_setting('jit')");
    let row = database.fetch_optional(settings).await.unwrap().unwrap();

    assert_eq!([0, 1].map(|column| row.get::<&str>(column).unwrap()), ["0", "off"]);
}

/// Past 3,000 connections, the query walks the names in place of sorting the matches.
async fn a_list_by_name_is_the_same_when_many_connections_pass_its_filter(store: Store) {
    let cluster = Cluster::start(store).await;
    for thousand in 1..5 {
        import(&cluster, thousand * 1000..(thousand + 1) * 1000).await;
    }
    await_quiet(&cluster).await;
    let path = "/v1/connections?prefix=user-200&status=active&limit=2";
    let first = cluster.api().get(path).await.expect(200)["items"][0].clone();
    cluster.api().post(&format!("/v1/connections/{}/revoke", text(&first["id"]))).await.expect(200);

    let expected: Vec<_> = (2001..2010).map(|number| format!("user-{number}")).collect();
    assert_eq!(column(&cluster.api().list(path).await, "name"), json!(expected));
}
