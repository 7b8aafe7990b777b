//! Nothing that the service or its operator does in good faith fails `verify`.

use std::{cell::Cell, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use serde_json::json;

use super::{DATABASE_URL, assert_intact, postgres_url, restore, run_sql, save};
use crate::support::{Cluster, MASTER_KEY, Postgres, Process, Setup, Store};

on_both_stores!(load_and_a_crash, a_new_master_key, erasure, a_recovered_rewind);

async fn load_and_a_crash(store: Store) {
    let mut cluster = Setup::on(store).nodes(2).start().await;
    let mut connections = Vec::new();
    for turn in 0..8 {
        connections.push(cluster.connect(&format!("user-{turn}")).await.via(cluster.api_at(turn)));
    }
    let is_over = Cell::new(false);
    let load = join_all(
        connections.iter().map(
            async |connection| {
                while !is_over.get() && connection.refresh().send().await.is_ok() {}
            },
        ),
    );
    let checks = async {
        let mut sizes = Vec::new();
        while sizes.len() < 4 {
            sizes.push(assert_intact(&cluster.nodes[0].home).await["events"].clone());
            sizes.dedup();
        }
        cluster.nodes[0].kill().await;
        is_over.set(true);
    };
    tokio::join!(load, checks);
    assert_intact(&cluster.nodes[0].home).await;

    cluster.nodes[0].restart().await;
    join_all(cluster.nodes.iter_mut().map(|node| node.terminate())).await;
    let report = assert_intact(&cluster.nodes[0].home).await;
    assert_eq!(report["checkpointed_through"], report["events"].as_i64().unwrap() - 1);
}

async fn a_new_master_key(store: Store) {
    let mut cluster = Cluster::start(store).await;
    cluster.connect("mail").await.refresh().await.expect(200);
    cluster.nodes[0].terminate().await;
    let home = &mut cluster.nodes[0].home;
    let before = assert_intact(home).await;

    let (old, new) = (BASE64_STANDARD.encode(MASTER_KEY), BASE64_STANDARD.encode([7; 32]));
    home.set("TOKEN_LEDGER_MASTER_KEY", &format!("{new},{old}"));
    home.run(&["rekey"]).await.succeeded();
    home.set("TOKEN_LEDGER_MASTER_KEY", &new);
    let after = assert_intact(home).await;
    assert_eq!((&after["checkpoints"], &after["public_key"]), (&json!(1), &before["public_key"]));
}

async fn erasure(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail:ada@example.com").await;
    mail.refresh().await.expect(200);
    mail.delete("").await.expect(204);
    mail.by_id().await_event("ProviderRevocation").await;

    let home = &cluster.nodes[0].home;
    assert_intact(home).await;
    let history = home.run(&["export", "--connection", &mail.id]).await.succeeded();
    assert!(history.contains("Erased") && !history.contains("example.com"), "{history}");
    home.run(&["export", "--connection", "mail:ada@example.com"])
        .await
        .failed_naming(&["no such connection"]);
}

async fn a_recovered_rewind(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let node = &mut cluster.nodes[0];
    node.terminate().await;
    save(&node.home, "backup").await;
    node.restart().await;
    mail.refresh().await.expect(200);
    node.terminate().await;

    run_sql(&node.home, &restore("backup")).await;
    node.home.run(&["recover"]).await.succeeded();
    node.restart().await;
    node.terminate().await;
    assert_eq!(assert_intact(&node.home).await["checkpoints"], 2);
}

#[tokio::test]
async fn a_dump_into_a_new_cluster() {
    let mut cluster = Cluster::start(Store::Postgres).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);
    let node = &mut cluster.nodes[0];
    node.terminate().await;
    let before = assert_intact(&node.home).await;

    let new = Postgres::start().await;
    let dump = Process::spawn(Command::new("pg_dump").arg(postgres_url(&node.home).unwrap())).exit().await;
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", &new.url()]);
    Process::spawn_with_input(&mut psql, &dump.succeeded()).exit().await.succeeded();
    node.home.set(DATABASE_URL, &new.url());
    assert_eq!(assert_intact(&node.home).await, before);

    node.restart().await;
    mail.assert_survived(2).await;
    node.terminate().await;
    assert_eq!(assert_intact(&node.home).await["checkpoints"], 2);
}
