//! The client commands, against a running server.

use serde_json::{Value, json};

use crate::support::{ADMIN_KEY, Cluster, Home, Process, Store, text};

/// With characters that a URL's path must escape.
const NAME: &str = "mail/user@example.com?#1";

async fn start() -> (Cluster, Home) {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mut shell = Home::empty();
    shell.set("TOKEN_LEDGER_URL", &cluster.nodes[0].url());
    shell.set("TOKEN_LEDGER_API_KEY", ADMIN_KEY);
    (cluster, shell)
}

async fn run_json(shell: &Home, arguments: &[&str]) -> Value {
    serde_json::from_str(&shell.run(&[arguments, &["--json"]].concat()).await.succeeded()).unwrap()
}

#[tokio::test]
async fn token_prints_the_access_token_alone() {
    let (cluster, shell) = start().await;
    let mail = cluster.authorize("mail").expired().create().await;

    let printed = shell.run(&["token", "mail"]).await.succeeded();

    assert_eq!(printed, mail.grant.tokens().access_token + "\n");
    assert_eq!(run_json(&shell, &["token", "mail"]).await, mail.token().await.expect(200));
}

#[tokio::test]
async fn connections_takes_a_connection_through_its_life() {
    let (cluster, shell) = start().await;
    let mail = cluster.authorize(NAME);
    let run = async |command| shell.run(&["connections", command, NAME]).await;

    let mut put = shell.command(&["connections", "put", NAME]);
    Process::spawn_with_input(&mut put, &mail.authorization.to_string()).exit().await.succeeded();
    run("refresh").await.succeeded();
    assert_eq!(mail.grant.record().presented, [1, 0]);

    let shown = run_json(&shell, &["connections", "show", NAME]).await;
    assert_eq!((&shown["name"], &shown["generation"]), (&json!(NAME), &json!(2)));
    assert!(run("show").await.succeeded().contains(text(&shown["id"])));
    cluster.api().list_of(1, "/v1/connections").await;
    assert!(shell.run(&["connections", "list"]).await.succeeded().contains(NAME));
    assert!(run_json(&shell, &["connections", "list"]).await.to_string().contains(NAME));

    run("revoke").await.succeeded();
    shell.run(&["token", NAME]).await.failed_naming(&["reauthorization_required"]);
    run("delete").await.succeeded();
    run("show").await.failed_naming(&["not_found"]);
}

#[tokio::test]
async fn keys_makes_lists_and_removes_a_key() {
    let (cluster, shell) = start().await;

    let key = run_json(&shell, &["keys", "create", "--name", "billing", "--role", "service"]).await;
    let (id, client) = (text(&key["id"]), cluster.api().with_key(text(&key["key"])));
    client.get("/v1/connections").await.expect(200);

    let table = shell.run(&["keys", "list"]).await.succeeded();
    assert!(table.contains(id) && table.contains("billing") && !table.contains(text(&key["key"])), "{table}");

    shell.run(&["keys", "remove", id]).await.succeeded();
    client.get("/v1/connections").await.problem(401, "unauthorized");

    shell
        .run(&["keys", "create", "--name", "audit", "--role", "auditor", "--tenant", "north"])
        .await
        .succeeded();
    assert_eq!(cluster.api().for_tenant("north").list("/v1/keys").await[0]["role"], "auditor");
}

#[tokio::test]
async fn a_failure_is_a_message_and_a_non_zero_exit() {
    let (mut cluster, mut shell) = start().await;

    let missing = shell.run(&["token", "nobody"]).await;
    assert_eq!(missing.stdout, "", "a script would take this for the token");
    missing.failed_naming(&["not_found"]);

    shell.set("TOKEN_LEDGER_API_KEY", "wrong");
    shell.run(&["connections", "list"]).await.failed_naming(&["unauthorized"]);

    cluster.nodes[0].terminate().await;
    shell.run(&["connections", "list"]).await.failed_naming(&[&cluster.nodes[0].url()]);
}

#[tokio::test]
async fn no_key_goes_to_another_machine_unencrypted_by_default() {
    let (cluster, mut home) = (Cluster::start(Store::Sqlite).await, Home::empty());
    home.set("TOKEN_LEDGER_API_KEY", ADMIN_KEY);
    // This reaches the node, and is no loopback address by its spelling.
    home.set("TOKEN_LEDGER_URL", &cluster.nodes[0].url().replace("127.0.0.1", "0.0.0.0"));

    home.run(&["connections", "list"]).await.failed_naming(&["--allow-plain-http"]);
    home.run(&["connections", "list", "--allow-plain-http"]).await.succeeded();
}
