//! A database that takes no writes.

use std::time::Duration;

use super::*;

async fn run(store: &Store, statements: &str) {
    let Location::Postgres(url) = &store.location else { panic!("this is for Postgres") };
    let mut admin = PgConnection::connect(url.expose()).await.unwrap();
    sqlx::raw_sql("SET default_transaction_read_only = off").execute(&mut admin).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements.to_owned())).execute(&mut admin).await.unwrap();
}

async fn try_connect(ledger: &Ledger, name: &str) -> Result<Option<Stored>, StoreError> {
    let commit = ledger.commit(authorization(ledger, &blank(name), name));
    tokio::time::timeout(Duration::from_secs(45), commit).await.expect("the commit hangs").map(Result::ok)
}

async fn assert_refused(ledger: &Ledger) {
    assert!(matches!(try_connect(ledger, "refused").await, Err(StoreError::Unwritable(_))));
    assert!(ledger.writes_fail());
    assert!(matches!(ledger.store().try_writing().await, Err(StoreError::Unwritable(_))));
}

async fn assert_recovers_unaided(ledger: &Ledger) {
    let cleared = async {
        while ledger.writes_fail() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(45), cleared).await.expect("writes still count as failing");
    assert!(try_connect(ledger, "refused").await.unwrap().is_some());
}

#[tokio::test]
async fn read_only_postgres_is_reported_and_its_sessions_are_not_written_to_afterwards() {
    let store = Store::postgres().await;
    let alter = |change| {
        format!("DO $$ BEGIN EXECUTE format('ALTER DATABASE %I {change}', current_database()); END $$")
    };
    drop(store.open().await);
    run(&store, &alter("SET default_transaction_read_only = on")).await;
    let ledger = store.open().await;
    assert_refused(&ledger).await;
    futures_util::future::try_join_all((0..8).map(|_| ledger.count_connections())).await.unwrap();

    run(&store, &alter("RESET default_transaction_read_only")).await;
    ledger.store().try_writing().await.unwrap();
    assert_recovers_unaided(&ledger).await;
}

/// The triggers raise what Postgres does when it cannot extend a table.
#[tokio::test]
async fn a_full_disk_under_postgres_is_reported() {
    let store = Store::postgres().await;
    let ledger = store.open().await;
    let fill =
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
                CREATE TRIGGER no_room BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION no_room();
                CREATE TRIGGER no_room BEFORE INSERT ON write_probe FOR EACH ROW EXECUTE FUNCTION no_room()";
    run(&store, fill).await;
    assert_refused(&ledger).await;

    run(&store, "DROP FUNCTION no_room CASCADE").await;
    assert_recovers_unaided(&ledger).await;
}

#[tokio::test]
async fn a_full_sqlite_file_is_reported() {
    let store = Store::sqlite();
    let ledger = store.open().await;
    ledger.store().write(Sql::new("PRAGMA max_page_count = 1")).await.unwrap();
    let mut number = 0;
    let error = loop {
        number += 1;
        if let Err(error) = try_connect(&ledger, &format!("filler-{number}")).await {
            break error;
        }
    };
    assert!(matches!(error, StoreError::Unwritable(_)), "{error}");
    assert!(ledger.writes_fail());
    assert!(matches!(ledger.store().try_writing().await, Err(StoreError::Unwritable(_))));

    ledger.store().write(Sql::new("PRAGMA max_page_count = 1000000")).await.unwrap();
    assert_recovers_unaided(&ledger).await;
}

#[tokio::test]
async fn a_commit_of_unknown_fate_is_not_reported_as_unwritten_when_its_repeats_are() {
    let store = Store::postgres().await;
    let ledger = store.open().await;
    let faults = "CREATE SEQUENCE tries;
                  CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                      IF nextval('tries') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); END IF;
                      IF currval('tries') <= 3 THEN RAISE disk_full; END IF;
                      RETURN NEW;
                  END $$;
                  CREATE TRIGGER fail BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION fail()";
    run(&store, faults).await;

    assert!(try_connect(&ledger, "mail").await.unwrap().is_some());
    assert_eq!(all_events(&ledger).await.len(), 1);
}
