//! A primary whose synchronous standby is cut off, and then promoted.

use std::{collections::HashSet, fs};

use futures_util::future::join_all;
use ledger::{Database, Ledger, Location, MasterKey, Sql, StoreError};
use serde_json::json;

use super::{Route, await_writes, says_writes_fail, start};
use crate::support::{Connection, Link, PgBouncer, Postgres, Standby, until};

const WAITING_APPENDS: &str =
    "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'CALL append%'";
const WAITING_CONFIRMATIONS: &str =
    "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'UPDATE schedule SET basis = basis%'";

/// What ends a commit's wait for the standby.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Cancel,
    Terminate,
    StatementTimeout,
}

/// Its settings would have commits skip the standby, and hide the warning of a cancelled wait.
async fn careless_pair() -> (Postgres, Standby) {
    let primary = Postgres::start().await;
    let standby = primary.add_synchronous_standby().await;
    primary.set("synchronous_commit", "local").await;
    primary.set("client_min_messages", "error").await;
    (primary, standby)
}

/// Ends the waits of appends until several have been repeated, or `has_gone_wrong`.
async fn end_waits(primary: &Postgres, ending: Ending, has_gone_wrong: impl Fn() -> bool) {
    let end = match ending {
        Ending::Cancel => "pg_cancel_backend(pid)",
        Ending::Terminate => "pg_terminate_backend(pid)",
        Ending::StatementTimeout => "true",
    };
    let mut ended = HashSet::new();
    until("appends to be repeated", async || {
        ended.extend(primary.column(&format!("SELECT query_start::text, {end} {WAITING_APPENDS}")).await);
        ended.len() >= 8 || has_gone_wrong()
    })
    .await;
}

async fn assert_refreshes_with_no_replay(connection: &Connection) {
    until("a refresh to work", async || connection.refresh().await.status == 200).await;
    let record = connection.grant.record();
    assert!(!record.revoked && record.replays == 0, "{record:?}");
}

async fn no_token_leaves_before_its_sent_is_replicated(route: Route, ending: Ending) {
    let (mut primary, standby) = careless_pair().await;
    let (mut cluster, _pooler) = start(route, &primary.url()).await;
    let connections = join_all(["mail", "chat"].map(|name| cluster.connect(name))).await;

    standby.link.set_cut(true);
    let _callers: Vec<_> = connections.iter().map(|connection| connection.refresh().spawn()).collect();
    let has_sent = || cluster.provider.totals().exchanges > 0;
    if ending == Ending::StatementTimeout {
        // Only now, so that on a slow machine it cannot stop the first append from being made.
        let waiting = format!("SELECT pid::text {WAITING_APPENDS}");
        until("an append to wait", async || !primary.column(&waiting).await.is_empty() || has_sent()).await;
        primary.set("statement_timeout", "500ms").await;
        primary.run(&format!("SELECT pg_cancel_backend(pid) {WAITING_APPENDS}")).await;
    }
    // These show the node its own commits, which it must not take for proof.
    let reading = until("a token to leave", async || {
        join_all(connections.iter().map(|connection| connection.get("").into_future())).await;
        has_sent()
    });
    tokio::select! {
        () = end_waits(&primary, ending, has_sent) => {}
        () = reading => {}
    }

    let node = &mut cluster.nodes[0];
    node.kill().await;
    primary.crash().await;
    let promoted = standby.promote().await;
    // A new node, with no witness of what the old one saw.
    fs::remove_dir_all(node.home.path("data")).unwrap();
    node.home.set("TOKEN_LEDGER_DATABASE_URL", &promoted.url());
    node.restart().await;
    for connection in &connections {
        connection.assert_survived(1).await;
    }
}

#[tokio::test]
async fn a_cancelled_wait_lets_no_token_leave() {
    no_token_leaves_before_its_sent_is_replicated(Route::Direct, Ending::Cancel).await;
}

#[tokio::test]
async fn a_terminated_wait_lets_no_token_leave() {
    no_token_leaves_before_its_sent_is_replicated(Route::Direct, Ending::Terminate).await;
}

#[tokio::test]
async fn a_statement_timeout_behind_a_pooler_lets_no_token_leave() {
    no_token_leaves_before_its_sent_is_replicated(Route::Pooled, Ending::StatementTimeout).await;
}

#[tokio::test]
async fn a_statement_timeout_shows_no_commit_early_so_a_node_lives_through_the_failover() {
    let (mut primary, standby) = careless_pair().await;
    let address = Link::to(&primary.url()).await;
    let (cluster, _) = start(Route::Direct, &address.url).await;
    let mail = cluster.connect("mail").await;

    primary.set("statement_timeout", "1s").await;
    standby.link.set_cut(true);
    let _caller = mail.refresh().spawn();
    let outlasting = format!("SELECT pid::text {WAITING_APPENDS} AND query_start < now() - interval '2s'");
    until("an append to outlast the timeout", async || !primary.column(&outlasting).await.is_empty()).await;
    assert_eq!(mail.grant.record().exchanges, 0);

    primary.crash().await;
    let promoted = standby.promote().await;
    address.redirect(&promoted.url());
    assert_refreshes_with_no_replay(&mail).await;
}

#[tokio::test]
async fn a_rotation_stays_spooled_until_the_standby_has_it() {
    let (primary, standby) = careless_pair().await;
    let (cluster, _) = start(Route::Direct, &primary.url()).await;
    let mail = cluster.connect("mail").await;
    let spool = cluster.nodes[0].home.path("data/token-ledger/spool");
    let is_spooled = || {
        let mut files = fs::read_dir(&spool).unwrap().filter_map(|file| fs::read(file.ok()?.path()).ok());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(&mail.id))
    };
    let (_caller, reply) = mail.refresh_in_flight().await;

    standby.link.set_cut(true);
    reply.release();
    until("the rotation to be spooled", async || is_spooled()).await;
    end_waits(&primary, Ending::Cancel, || !is_spooled()).await;
    assert!(is_spooled());
    assert!(says_writes_fail(cluster.api()).await);

    standby.link.set_cut(false);
    until("the spool to empty", async || !is_spooled()).await;
    await_writes(cluster.api()).await;
    mail.assert_survived(2).await;
}

#[tokio::test]
async fn a_restarted_node_that_finds_its_rotation_saved_keeps_it_spooled_until_the_standby_has_it() {
    let (primary, standby) = careless_pair().await;
    let (mut cluster, _) = start(Route::Direct, &primary.url()).await;
    let mail = cluster.connect("mail").await;
    let (_caller, reply) = mail.refresh_in_flight().await;

    standby.link.set_cut(true);
    reply.release();
    cluster.nodes[0].process.announced("spooled an outcome").await;
    end_waits(&primary, Ending::Cancel, || false).await;
    cluster.nodes[0].kill().await;

    let mut restart = Box::pin(cluster.nodes[0].restart());
    tokio::select! {
        () = await_confirming(&primary) => standby.link.set_cut(false),
        () = &mut restart => panic!("the node took its rotation for saved"),
    }
    restart.await;
    mail.assert_survived(2).await;
}

#[tokio::test]
async fn a_repeated_request_that_finds_its_work_done_waits_for_the_standby_too() {
    let (primary, standby) = careless_pair().await;
    let (cluster, _) = start(Route::Direct, &primary.url()).await;
    let (mail, chat) = (cluster.connect("mail").await, cluster.connect("chat").await);
    chat.revoke().await.expect(200);

    standby.link.set_cut(true);
    for request in [mail.put(), mail.patch(json!({})), chat.revoke()] {
        let cancelling = async {
            await_confirming(&primary).await;
            primary.run(&format!("SELECT pg_cancel_backend(pid) {WAITING_CONFIRMATIONS}")).await;
        };
        tokio::join!(request.into_future(), cancelling).0.problem(503, "store_unavailable");
    }
}

async fn await_confirming(primary: &Postgres) {
    let waiting = format!("SELECT pid::text {WAITING_CONFIRMATIONS}");
    until("the node to ask for the standby", async || !primary.column(&waiting).await.is_empty()).await;
}

#[tokio::test]
async fn writes_that_hang_take_neither_the_whole_pool_nor_ever_more_backends() {
    let (primary, standby) = careless_pair().await;
    let database = Database::open(&Location::Postgres(primary.url().into())).await.unwrap();
    let insert = || database.write(Sql::new("INSERT INTO write_probe VALUES ('')"));
    let waiting =
        "SELECT pid::text FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE 'INSERT%'";

    standby.link.set_cut(true);
    let reading = async {
        until("writes to hang", async || primary.column(waiting).await.len() >= 6).await;
        database.fetch(Sql::new("SELECT 1")).await.unwrap();
    };
    tokio::join!(join_all((0..16).map(|_| insert())), reading);
    let left_behind = primary.column(waiting).await.len();

    let check = async {
        await_confirming(&primary).await;
        assert_eq!(primary.column(waiting).await.len(), left_behind);
        standby.link.set_cut(false);
    };
    tokio::join!(insert(), check).0.unwrap();
}

/// Keys, links and sessions are written so, and not appended.
#[tokio::test]
async fn other_writes_are_not_acknowledged_without_the_standby_either() {
    let (primary, standby) = careless_pair().await;
    let pooler = PgBouncer::before(&primary.url()).await;
    let (master, mut ledgers) = (MasterKey::generate(), Vec::new());
    for url in [primary.url(), pooler.url.clone()] {
        let database = Database::open(&Location::Postgres(url.into())).await.unwrap();
        ledgers.push(Ledger::open(database, &master).await.unwrap());
    }

    standby.link.set_cut(true);
    for ledger in &ledgers {
        #[expect(clippy::disallowed_methods, reason = "the test plays the database's administrator")]
        let database = ledger.database();
        let update = database.write(Sql::new("UPDATE schedule SET basis = 'changed'"));
        assert_unknown_when_cancelled(&primary, update).await;
        assert_unknown_when_cancelled(&primary, database.try_writing()).await;
        assert_unknown_when_cancelled(&primary, ledger.confirm()).await;
    }

    standby.link.set_cut(false);
    for ledger in &ledgers {
        until("the standby to confirm", async || ledger.confirm().await.is_ok()).await;
    }
}

async fn assert_unknown_when_cancelled<T>(
    primary: &Postgres,
    write: impl Future<Output = Result<T, StoreError>>,
) {
    let cancel = "SELECT pg_cancel_backend(pid)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let cancelling = until("a write to wait", async || !primary.column(cancel).await.is_empty());
    let error = tokio::join!(write, cancelling).0.err();
    assert!(matches!(error, Some(StoreError::Interrupted(_))), "{error:?}");
}
