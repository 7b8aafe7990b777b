//! No token, client secret or key shows in logs, files, feeds, metrics or replies (G6).

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::{Canned, Fault};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{ADMIN_KEY, Cluster, MASTER_KEY, Nats, Postgres, Process, Reply, Setup, Store, text};

#[tokio::test]
async fn nothing_leaks_on_sqlite() {
    assert_nothing_leaks(Setup::on(Store::Sqlite), None).await;
}

#[tokio::test]
async fn nothing_leaks_on_postgres() {
    let postgres = Postgres::start().await;
    assert_nothing_leaks(Setup::on_server(&postgres), Some(postgres.dir())).await;
}

async fn assert_nothing_leaks(setup: Setup, database_dir: Option<&Path>) {
    let nats = Nats::start().await;
    let cluster = setup.nats(&nats).env("RUST_LOG", "trace").start().await;
    let key = cluster.api().make_key("default", "service").await.expect(201);

    let replies = exercise(&cluster, text(&key["key"])).await;
    let last = cluster.connect("the-last-connection").await;
    let messages = nats.messages_through(|message| message.subject.ends_with(&last.id)).await;

    let node = &cluster.nodes[0];
    let log = node.process.stdout() + &node.process.stderr();
    assert!(log.contains("DEBUG"), "RUST_LOG had no effect");
    let outputs = TempDir::new().unwrap();
    for (name, output) in
        [("log", log), ("nats", format!("{messages:?}")), ("replies", format!("{replies:?}"))]
    {
        fs::write(outputs.path().join(name), output).unwrap();
    }
    let data_dir = node.home.path("data");
    let places: Vec<_> =
        [outputs.path(), &data_dir].into_iter().filter(|dir| dir.exists()).chain(database_dir).collect();

    let control = search(&[database_dir.unwrap_or(&data_dir)], &["the-last-connection".into()]).await;
    assert!(!control.is_empty(), "the search cannot see what the database does hold");
    assert_eq!(search(&places, &secrets(&cluster, text(&key["key"]))).await, "");
}

/// Takes tokens down every path, and gives the replies that must hold none.
async fn exercise(cluster: &Cluster, key: &str) -> Vec<Reply> {
    let service = cluster.api().with_key(key);
    let mail = cluster.authorize("mail").via(&service).create().await;
    mail.refresh().await.expect(200);
    let spent = mail.grant.tokens().refresh_token;
    mail.refresh().await.expect(200);
    let live = mail.grant.tokens().refresh_token;
    assert!(!mail.token().await.body.contains(&live), "a refresh token never leaves");

    let mut replies = vec![
        mail.put().await,
        mail.clone().with("refresh_token", &*spent).put().await,
        cluster.authorize("copy").with("refresh_token", &*live).put().await,
        // Parsers like to quote the value that they could not use.
        mail.clone().with("expires_in", &*live).put().await,
        mail.clone().with("scopes", &*live).put().await,
        service.put("/v1/connections/bare").json(&json!(live)).await,
        mail.via(&service.with_key(&format!("{key}-mistyped"))).token().await,
        mail.revoke().await,
    ];
    mail.await_field("provider_revocation", "confirmed").await;

    let quoting = [
        Canned::error(400, "invalid_grant", "{refresh_token} is not valid"),
        Canned::error(400, "refresh_token_reused", "{refresh_token} was used"),
        Canned::error(400, "invalid_request", "cannot parse {refresh_token}"),
        Canned::error(400, "{refresh_token}", "in place of a code"),
        Canned::status(502).body("upstream failed on refresh_token={refresh_token}"),
        Canned::status(200).body(r#"{"expires_in": "{refresh_token}", "#),
    ];
    for (case, answer) in quoting.into_iter().enumerate() {
        let connection = cluster.connect(&format!("quoted-{case}")).await;
        connection.grant.fail_once(Fault::Answer(answer));
        replies.extend([
            connection.refresh().await,
            connection.get("").await,
            connection.get("/events").await,
        ]);
    }

    for path in [&mail.path("/events"), "/v1/connections", "/v1/incidents", "/v1/keys", "/metrics"] {
        replies.push(cluster.api().get(path).await);
    }
    replies
}

/// Each secret, as it is and in the encodings that would hide it from a glance.
fn secrets(cluster: &Cluster, key: &str) -> Vec<String> {
    let client = cluster.provider.behaviour();
    let basic = format!("{}:{}", client.client_id, client.client_secret);
    let keys = [ADMIN_KEY, MASTER_KEY, key, &client.client_secret, &basic].map(String::from);
    let secrets = cluster.provider.issued_tokens().into_iter().chain(keys);
    secrets
        .flat_map(|secret| {
            let hex = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            [hex, BASE64_STANDARD.encode(&secret), format!("{:?}", secret.as_bytes()), secret]
        })
        .collect()
}

/// One `file:needle` line for each find under `dirs`.
async fn search(dirs: &[&Path], needles: &[String]) -> String {
    let mut grep = Command::new("grep");
    grep.env("LC_ALL", "C").args(["--recursive", "--text", "--only-matching", "--fixed-strings", "--file=-"]);
    let output = Process::spawn_with_input(grep.args(dirs), &needles.join("\n")).exit().await;
    assert_eq!(output.stderr, "");
    output.stdout
}
