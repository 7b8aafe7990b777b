//! The stream, when NATS, the publishing node or the database loses something.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
    fs,
    time::Duration,
};

use async_nats::jetstream::stream::Config;
use futures_util::future::join_all;
use serde_json::json;

use super::{await_quiet, is_generation, published, rotated, shell};
use crate::support::{Connection, Message, Nats, Node, Setup, Store, text, until};

on_both_stores!(a_wiped_stream_fills_again_with_no_new_event, a_purged_stream_is_republished_from_a_position);

async fn a_wiped_stream_fills_again_with_no_new_event(store: Store) {
    let mut nats = Nats::start().await;
    let cluster = Setup::on(store).nodes(2).nats(&nats).start().await;
    let mail = cluster.connect("mail").await;
    mail.assert_survived(1).await;
    await_quiet(&cluster).await;
    let before = nats.messages_through(is_generation(2)).await;

    nats.wipe().await;

    assert_eq!(nats.messages_through(is_generation(2)).await, before);
    nats.entry(&mail.id, |entry| entry["generation"] == 2).await;
}

async fn a_purged_stream_is_republished_from_a_position(store: Store) {
    let nats = Nats::start().await;
    let cluster = Setup::on(store).nodes(2).nats(&nats).start().await;
    let mail = cluster.connect("mail").await;
    for generation in 1..=3 {
        mail.assert_survived(generation).await;
    }
    await_quiet(&cluster).await;
    let before = nats.messages_through(is_generation(4)).await;
    nats.stream().await.purge().await.unwrap();

    let after = before[1].body["data"]["position"].to_string();
    shell(&cluster.nodes[0]).run(&["projections", "rebuild", "nats", "--after", &after]).await.succeeded();
    mail.assert_survived(4).await;

    let messages = nats.messages_through(is_generation(5)).await;
    assert_eq!(published(&messages, &rotated(&mail), "/generation"), json!([3, 4, 5]));
    assert_eq!(messages[0].body, before[2].body);
}

#[tokio::test]
async fn a_stream_that_is_ahead_of_a_restored_ledger_is_only_added_to() {
    let nats = Nats::start().await;
    // It forgets ids at once, so anything that is sent twice shows.
    let config = Config {
        name: "TOKEN_LEDGER".into(),
        subjects: vec!["token-ledger.>".into()],
        duplicate_window: Duration::from_millis(100),
        ..Config::default()
    };
    nats.jetstream().await.create_stream(config).await.unwrap();
    let mut cluster = Setup::on(Store::Sqlite).start().await;
    let (mail, home) = (cluster.connect("mail").await, &cluster.nodes[0].home);
    let (database, backup) = (home.sqlite_file(""), home.path("backup.db"));
    mail.assert_survived(1).await;
    // The backup has events that were not yet published when it was taken.
    cluster.nodes[0].terminate().await;
    fs::copy(&database, &backup).unwrap();
    cluster.nodes[0].home.set("TOKEN_LEDGER_NATS_URL", &nats.url());
    cluster.nodes[0].restart().await;
    mail.assert_survived(2).await;
    await_quiet(&cluster).await;
    cluster.nodes[0].terminate().await;
    let before = nats.messages_through(is_generation(3)).await;

    fs::copy(&backup, &database).unwrap();
    cluster.nodes[0].restart().await;
    let files = cluster.connect("files").await;

    let messages = nats.messages_through(|message| message.body["data"]["connection_id"] == files.id).await;
    let added = messages.strip_prefix(&*before).expect("what the stream held is still there");
    assert!(added.iter().all(|new| before.iter().all(|old| old.id != new.id)), "{added:#?}");
}

/// The callers' node has no NATS, so the publishing is left to the nodes that are killed.
#[tokio::test]
async fn every_rotation_arrives_in_order_while_nats_and_its_publishers_die_under_load() {
    let mut nats = Nats::start().await;
    let mut cluster = Setup::on(Store::Postgres).nodes(3).nats(&nats).start().await;
    cluster.nodes[0].home.unset("TOKEN_LEDGER_NATS_URL");
    cluster.nodes[0].restart().await;
    let names = ["a", "b", "c", "d"];
    let connections = join_all(names.map(|name| cluster.connect(name))).await;
    let (is_over, refreshes) = (Cell::new(false), Cell::new(0));

    let load = connections.iter().map(async |connection| {
        let mut generation = 1;
        while !is_over.get() {
            connection.assert_survived(generation).await;
            generation += 1;
            refreshes.set(refreshes.get() + 1);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        generation
    });
    let trouble = async {
        let more_refreshes = async || {
            let goal = refreshes.get() + 20;
            until("refreshes to go on", async || refreshes.get() >= goal).await;
        };
        let [_, first, second] = &mut cluster.nodes[..] else { unreachable!() };
        hand_over(first, second, &nats, &connections[0]).await;
        nats.stop().await;
        more_refreshes().await;
        nats.resume().await;
        hand_over(second, first, &nats, &connections[0]).await;
        nats.wipe().await;
        more_refreshes().await;
        is_over.set(true);
    };
    let (generations, ()) = tokio::join!(join_all(load), trouble);

    let last = cluster.connect("last").await;
    let messages = nats.messages_through(|message| message.body["data"]["connection_id"] == last.id).await;
    let mut seen = HashSet::new();
    let firsts: Vec<Message> =
        messages.into_iter().filter(|message| seen.insert(message.id.clone())).collect();
    assert!(firsts.is_sorted_by_key(|message| message.body["data"]["position"].as_u64()));
    let mut newest = HashMap::new();
    for data in firsts.iter().map(|message| &message.body["data"]) {
        let generation = newest.entry(text(&data["connection_id"])).or_insert(0);
        *generation += 1;
        assert_eq!(data["generation"], *generation, "a generation is missing");
    }
    for (connection, generation) in connections.iter().zip(generations) {
        assert_eq!(newest[connection.id.as_str()], generation);
        nats.entry(&connection.id, |entry| entry["generation"] == generation).await;
    }
}

/// Kills one node, and waits until the other has published something newer.
async fn hand_over(from: &mut Node, to: &mut Node, nats: &Nats, busy: &Connection) {
    if !to.process.is_running() {
        to.restart().await;
    }
    from.kill().await;
    let generation = busy.show().await["generation"].as_u64().unwrap() + 1;
    nats.messages_through(|message| message.subject == rotated(busy) && is_generation(generation)(message))
        .await;
}
