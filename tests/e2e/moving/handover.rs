use age::secrecy::ExposeSecret;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sandbox::Fault;
use serde_json::{Value, json};

use super::{assert_tally, connections, report, spawn};
use crate::support::{Cluster, Connection, Home, Node, Output, Process, Setup, Store, column, text};

on_both_stores!(
    a_second_ledger_carries_on_with_all_that_the_first_knew,
    an_answer_that_comes_late_is_in_the_file,
    a_token_in_doubt_is_left_out,
    a_connection_that_is_taken_back_during_the_wait_is_left_out,
    only_the_flag_takes_a_handed_over_token_back,
);

fn dpop_key() -> Value {
    json!({
        "kty": "EC",
        "x": "bly1k3GX3pQwUzTn-YBSvf8Xja49Rg7uO9mMU2MQELk",
        "y": "vTrYubEDR0JwxxIVIjxneHMcb6GAkvF2HhdH8V49RNA",
        "crv": "P-256",
        "d": "Ux-EGzDtFhXD1xoP6ZSYUpxUDLjub4VHRzv4IzgxNGw"
    })
}

/// Starts a handover to `out.age`, whose identity is then in `key.txt`.
fn hand_over(cluster: &Cluster, choice: &[&str]) -> Process {
    let identity = age::pq::Identity::generate();
    cluster.nodes[0].home.write("key.txt", identity.to_string().expose_secret());
    let recipient = identity.to_public().to_string();
    spawn(cluster, &[&["handover", "out.age", "--json", "-r", &recipient], choice].concat(), "")
}

/// Imports the file into a new ledger, which knows the old one's provider as `sandbox`.
async fn move_on(old: &Cluster) -> (Node, Output) {
    let home = Home::with_keys();
    home.write("token-ledger.toml", &old.provider.config("sandbox"));
    let node = Node::start(home).await;
    let [file, key] = ["out.age", "key.txt"].map(|file| old.nodes[0].home.path(file).display().to_string());
    let output = node.home.run(&["import", &file, "--identity", &key, "--json"]).await;
    (node, output)
}

async fn proof_key(connection: &Connection) -> Value {
    let request = json!({ "method": "GET", "url": "https://api.example/" });
    let reply = connection.post("/proof").json(&request).await.expect(200);
    let header = BASE64_URL_SAFE_NO_PAD.decode(text(&reply["proof"]).split('.').next().unwrap()).unwrap();
    serde_json::from_slice::<Value>(&header).unwrap()["jwk"].take()
}

async fn a_second_ledger_carries_on_with_all_that_the_first_knew(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail").with("owner", "payments").create().await;
    let shop = cluster.authorize("shop").via(&cluster.api().for_tenant("acme")).with("owner", "payments");
    let shop = shop.with("scopes", "read write").with("extra", json!({ "region": "eu" }));
    let shop =
        shop.with("params", json!({ "shop": "ada" })).with("refresh_params", json!({ "resource": "r" }));
    let shop = shop.with("dpop_key", dpop_key()).with("token_type", "DPoP").create().await;
    let staying = cluster.connect("staying").await;
    mail.assert_survived(1).await;
    let before = shop.token().await.expect(200);

    let output = hand_over(&cluster, &["--owner", "payments"]).exit().await;

    assert_eq!(report(&output)["handed_over"], 2);
    mail.refresh().await.problem(409, "standby");
    assert_eq!(mail.await_event("HandedOver").await["by"], "operator");
    staying.assert_survived(1).await;
    assert_eq!(connections(&cluster, &["activate", "--all"]).await["skipped_as_handed_over"], 1);
    mail.refresh().await.problem(409, "standby");
    let file = std::fs::read(cluster.nodes[0].home.path("out.age")).unwrap();
    let visible = String::from_utf8_lossy(&file) + &*output.stdout + &*output.stderr;
    assert!(!cluster.provider.issued_tokens().iter().any(|token| visible.contains(token)));

    let (node, output) = move_on(&cluster).await;
    assert_tally(&output, [2, 0, 0], &[]);
    mail.via(&node.api()).assert_survived(1).await;
    let moved = shop.via(&node.api().for_tenant("acme"));
    let after = moved.token().await.expect(200);
    for field in ["access_token", "token_type", "expires_at", "scopes", "extra"] {
        assert_eq!(after[field], before[field], "{field}");
    }
    assert_eq!(proof_key(&moved).await["x"], dpop_key()["x"]);
    // With any other owner, params or key, this would make a new generation.
    assert_eq!(moved.put().await.expect(200)["generation"], 1);
    moved.assert_survived(1).await;
}

async fn an_answer_that_comes_late_is_in_the_file(store: Store) {
    let cluster = Setup::on(store).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    let mut handover = hand_over(&cluster, &["--name", "mail"]);
    handover.announced("Waiting for a refresh").await;
    mail.await_event("Uncertain").await;
    gate.release();
    handover.exit().await.succeeded();

    let (node, output) = move_on(&cluster).await;
    assert_tally(&output, [1, 0, 0], &[]);
    mail.via(&node.api()).assert_survived(1).await;
}

async fn a_token_in_doubt_is_left_out(store: Store) {
    let mut cluster = Setup::on(store).short_deadline().contract("late_answer_wait = '1s'").start().await;
    let (lost, orphaned) = (cluster.connect("lost").await, cluster.connect("orphaned").await);
    cluster.connect("clean").await;
    lost.grant.fail_once(Fault::RotateThenReset);
    lost.refresh().await.problem(409, "outcome_uncertain");
    let _in_flight = orphaned.refresh_in_flight().await;
    cluster.nodes[0].kill().await;

    let output = hand_over(&cluster, &["--all"]).exit().await;

    let left_out = report(&output)["left_out"].as_array().unwrap().clone();
    assert_eq!(column(&left_out, "name"), json!(["lost", "orphaned"]));
    assert_eq!(column(&left_out, "reason"), json!(["in_doubt", "in_doubt"]));
    output.failed_naming(&["2 connections were left out"]);
    assert_tally(&move_on(&cluster).await.1, [1, 0, 0], &[]);
}

async fn a_connection_that_is_taken_back_during_the_wait_is_left_out(store: Store) {
    let cluster = Cluster::start(store).await;
    let (slow, later) = (cluster.connect("slow").await, cluster.connect("later").await);
    let (_caller, gate) = slow.refresh_in_flight().await;
    let mut handover = hand_over(&cluster, &["--all"]);
    handover.announced("Waiting for a refresh").await;

    connections(&cluster, &["activate", "later", "--handed-over"]).await;
    later.assert_survived(1).await;
    gate.release();

    assert_eq!(report(&handover.exit().await)["left_out"][0]["reason"], "in_use_again");
    assert_tally(&move_on(&cluster).await.1, [1, 0, 0], &[]);
}

async fn only_the_flag_takes_a_handed_over_token_back(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    hand_over(&cluster, &["--all"]).exit().await.succeeded();

    mail.post("/activate").await.problem(409, "handed_over");
    mail.clone().with("owner", "payments").put().await.problem(409, "handed_over");
    mail.delete("?revoke=false").await.expect(204);
    mail.put().await.problem(409, "reauthorization_required");
}

#[tokio::test]
async fn handing_over_a_held_connection_is_no_recovery() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let held = cluster.connect("held").await;
    held.grant.fail_once(Fault::RotateThenReset);
    held.refresh().await.problem(409, "outcome_uncertain");

    hand_over(&cluster, &["--all"]).exit().await.failed_naming(&["left out"]);

    // Once a later incident shows, the handover has been judged too.
    let later = cluster.connect("later").await;
    later.revoke().json(&json!({ "reason": "compromised" })).await.expect(200);
    cluster.api().list_of(2, "/v1/incidents").await;
    assert_eq!(held.await_incident("outcome_uncertain").await["status"], "open");
    let news = cluster.api().list(&format!("/v1/feed?type=status&connection_id={}", held.id)).await;
    assert_eq!(news.last().unwrap()["data"]["change"], "handed_over");
}

#[tokio::test]
async fn an_amendment_keeps_all_that_it_leaves_out() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let shop = cluster.authorize("shop").with("standby", true).with("authorized_at", "2020-01-01T00:00:00Z");
    let shop = shop.with("scopes", "read write").with("extra", json!({ "region": "eu" }));
    let mut shop = shop.with("dpop_key", dpop_key()).with("token_type", "DPoP").create().await;
    let (token, sheet) = (shop.token().await.expect(200), shop.show().await);

    shop.authorization = json!({ "provider": "sandbox", "refresh_token": shop.grant.tokens().refresh_token });
    assert_eq!(shop.put().await.expect(200)["generation"], 1);
    assert_eq!(shop.clone().with("owner", "payments").put().await.expect(200)["owner"], "payments");

    let after = shop.token().await.expect(200);
    for field in ["access_token", "token_type", "expires_at", "scopes", "extra"] {
        assert_eq!(after[field], token[field], "{field}");
    }
    let after = shop.show().await;
    assert_eq!((&after["status"], &after["authorized_at"]), (&json!("standby"), &sheet["authorized_at"]));
    assert_eq!(proof_key(&shop).await["x"], dpop_key()["x"]);
}

#[tokio::test]
async fn a_mistaken_handover_touches_nothing() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    let secret = age::pq::Identity::generate().to_string();

    hand_over(&cluster, &[]).exit().await.failed_naming(&["--all"]);
    hand_over(&cluster, &["--name", "mail", "--name", "typo"]).exit().await.failed_naming(&["typo"]);
    let output = hand_over(&cluster, &["--all", "-r", secret.expose_secret()]).exit().await;
    assert!(!output.stderr.contains(secret.expose_secret()));
    output.failed_naming(&["public key"]);
    assert_eq!(report(&hand_over(&cluster, &["--all", "--dry-run"]).exit().await)["would_hand_over"], 1);
    cluster.nodes[0].home.unset("TOKEN_LEDGER_MASTER_KEY");
    hand_over(&cluster, &["--all"]).exit().await.failed_naming(&["master key"]);

    assert!(!cluster.nodes[0].home.path("out.age").exists());
    assert_eq!(mail.history().await, ["Connected"]);
}
