//! What each release stored opens in this one, whole.

use std::fs::{self, File};

use serde_json::json;
use sqlx::{Connection as _, PgConnection};

use crate::support::{Home, Nats, Postgres, Setup, Store, column, text};

on_both_stores!(a_ledger_of_0_1_0_is_migrated_with_nothing_lost);

fn load_sqlite(home: &Home) {
    fs::create_dir_all(home.path("data/token-ledger")).unwrap();
    let database = rusqlite::Connection::open(home.sqlite_file("")).unwrap();
    database.execute_batch(include_str!("0.1.0.sqlite.sql")).unwrap();
}

async fn a_ledger_of_0_1_0_is_migrated_with_nothing_lost(store: Store) {
    let (nats, old) = (Nats::start().await, Home::with_keys());
    let setup = match store {
        Store::Sqlite => {
            load_sqlite(&old);
            Setup::on(store).env("TOKEN_LEDGER_DATA_DIR", old.path("data/token-ledger").to_str().unwrap())
        }
        Store::Postgres => {
            let url = Postgres::shared_database().await;
            let mut database = PgConnection::connect(&url).await.unwrap();
            sqlx::raw_sql(include_str!("0.1.0.postgres.sql")).execute(&mut database).await.unwrap();
            Setup::on(store).env("TOKEN_LEDGER_DATABASE_URL", &url)
        }
    };
    let cluster = setup.nats(&nats).start().await;
    let api = cluster.api();

    let connections = api.list("/v1/connections").await;
    assert_eq!(column(&connections, "name"), json!(["mail", "held", "ended", "waiting"]));
    assert_eq!(column(&connections, "status"), json!(["active", "uncertain", "revoked", "standby"]));
    for (filter, name) in [("owner=growth", "mail"), ("status=uncertain", "held")] {
        assert_eq!(column(&api.list(&format!("/v1/connections?{filter}")).await, "name"), json!([name]));
    }
    assert_eq!(api.get("/v1/connections/mail/token").await.expect(200)["access_token"], "mail-access-2");
    let entry = nats.entry(text(&connections[0]["id"]), |entry| entry["generation"] == 2).await;
    assert_eq!(entry["scopes"], json!(["read", "write"]));
    assert_eq!(column(&api.list("/v1/incidents").await, "kind"), json!(["outcome_uncertain"]));
    assert_eq!(column(&api.list("/v1/keys").await, "name"), json!(["billing"]));

    let held = cluster.authorize("held");
    held.put().await.expect(200);
    held.assert_survived(2).await;
    cluster.connect("new").await.assert_survived(1).await;
    cluster.nodes[0].home.run(&["verify"]).await.succeeded();
}

#[tokio::test]
async fn a_command_changes_no_table_under_an_older_server() {
    let home = Home::with_keys();
    load_sqlite(&home);
    let server = File::create(home.path("data/token-ledger/ledger.lock")).unwrap();
    server.lock().unwrap();

    home.run(&["verify"]).await.succeeded();
    home.run(&["backup", "before-upgrade.db"]).await.succeeded();
    home.run(&["rekey"]).await.failed_naming(&["older release"]);
    home.run(&["recover"]).await.failed_naming(&["cannot migrate", "stop it"]);
    server.unlock().unwrap();
    home.run(&["recover", "--restored"]).await.succeeded();
}
