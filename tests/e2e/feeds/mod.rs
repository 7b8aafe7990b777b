//! The feeds, the incidents and their alerts.

mod bucket;
mod http;
mod incidents;
mod many_streams;
mod nats_access;
mod nats_cluster;
mod nats_creds;
mod nats_full;
mod nats_names;
mod planner;
mod rebuilds;
mod schemas;
mod stream;
mod stream_failures;
mod webhooks;

use std::{ops::Range, process::Command};

use sandbox::{Behaviour, Fault, Reuse};
use serde_json::{Value, json};

use crate::support::{
    ADMIN_KEY, Cluster, Connection, Home, Message, Nats, Node, Setup, Store, column, until,
};

/// With a provider that says so when it sees a token twice.
fn telling(store: Store) -> Setup {
    Setup::on(store).behaviour(Behaviour { reuse: Reuse::RevokesAndTells, ..Behaviour::default() })
}

/// Someone else spends the token, which the next refresh finds out. Gives the incident.
async fn steal(connection: &Connection) -> Value {
    connection.grant.spend_elsewhere();
    connection.refresh().await.expect(409);
    connection.await_incident("replay_detected").await
}

async fn lose_a_reply(connection: &Connection) -> Value {
    connection.grant.fail_once(Fault::RotateThenReset);
    connection.refresh().await.expect(409);
    connection.await_incident("outcome_uncertain").await
}

/// Enough dead grants for a burst, and two more.
async fn kill_many_grants(cluster: &Cluster) {
    for number in 0..12 {
        let connection = cluster.connect(&format!("dead-{number}")).await;
        connection.grant.revoke();
        connection.refresh().await.expect(if number < 10 { 409 } else { 503 });
    }
    // The last verdicts stand only once the provider has shown that it can give another.
    cluster.connect("alive").await.assert_survived(1).await;
    let is_waiting = |shown: &Value| shown["cause"] == "suspect_verdict";
    until("the verdicts", async || !cluster.api().list("/v1/connections").await.iter().any(is_waiting)).await;
}

/// What a JSON pointer finds in the data of each message on `subject`.
fn published(messages: &[Message], subject: &str, pointer: &str) -> Value {
    let on_subject = messages.iter().filter(|message| message.subject == subject);
    on_subject.map(|message| message.body["data"].pointer(pointer).cloned()).collect()
}

fn rotated(connection: &Connection) -> String {
    format!("token-ledger.default.rotated.{}", connection.id)
}

fn is_generation(generation: u64) -> impl Fn(&Message) -> bool {
    move |message| message.body["data"]["generation"] == generation
}

/// Where the commands find this node.
fn shell(node: &Node) -> Home {
    let mut shell = Home::empty();
    shell.set("TOKEN_LEDGER_URL", &node.url());
    shell.set("TOKEN_LEDGER_API_KEY", ADMIN_KEY);
    shell
}

/// Runs one of the repository's scripts.
fn script(path: &str) -> Command {
    let mut command = Command::new("node");
    command.current_dir(env!("CARGO_MANIFEST_DIR")).arg(path);
    command
}

async fn await_metric(cluster: &Cluster, sample: &str) {
    until(sample, async || cluster.api().get("/metrics").await.body.lines().any(|line| line == sample)).await;
}

/// Waits until every projection has saved its way to the head.
async fn await_quiet(cluster: &Cluster) {
    let is_done =
        |progress: &Value| progress["position"] == progress["head"] && progress["rebuilding"].is_null();
    until("the projections", async || cluster.api().list("/v1/projections").await.iter().all(is_done)).await;
}

/// Makes many connections in one go, so that their messages are on their way together.
async fn import(cluster: &Cluster, numbers: Range<u64>) {
    let item =
        |n| json!({ "name": format!("user-{n}"), "provider": "sandbox", "refresh_token": format!("rt-{n}") });
    let items: Vec<_> = numbers.map(item).collect();
    cluster.api().post("/v1/import").json(&json!({ "items": items })).await.expect(200);
}

/// Waits for the stream and the bucket to have every connection, and asserts that the stream is the HTTP feed.
async fn assert_all_published(cluster: &Cluster, nats: &Nats) {
    let feed = cluster.api().get("/v1/feed?type=status&limit=1000").await.expect(200);
    let feed = feed["items"].as_array().unwrap();
    let messages = nats.messages_through(|message| message.body["id"] == feed[feed.len() - 1]["id"]).await;
    let statuses = messages.into_iter().filter(|message| message.subject.contains(".status."));
    let bodies: Vec<_> = statuses.map(|message| message.body).collect();
    assert_eq!(column(&bodies, "id"), column(feed, "id"));
    let jetstream = nats.jetstream().await;
    until("every entry", async || {
        let bucket = jetstream.get_stream("KV_token-ledger-view").await;
        bucket.is_ok_and(|bucket| bucket.cached_info().state.messages == feed.len() as u64)
    })
    .await;
}
