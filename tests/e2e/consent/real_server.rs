//! Consent at npm's `oidc-provider`, in headless Chromium.

use std::process::Command;

use serde_json::{Value, json};

use super::stage::{CODE, Visitor};
use crate::support::{Cluster, Process, Setup, Store, text};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const CLIENT: &str = "client_id = 'consent'\nclient_secret = 'secret-of-consent'";

/// Starts the provider, and gives it to every node as `oidc`, as a newcomer would: by its issuer alone.
async fn add_provider(cluster: &mut Cluster, public_url: Option<&str>, client: &str) -> Process {
    let redirect_uri = format!("{}/callback/oidc", public_url.unwrap_or(&cluster.nodes[0].url()));
    let script = format!("{ROOT}/tests/oidc-provider/server.js");
    let mut server =
        Process::spawn(Command::new("node").args([&script, "consent", "secret-of-consent", &redirect_uri]));
    let issuer = server.announced("oidc-provider listening on ").await;
    let setting = public_url.map(|url| format!("public_url = '{url}'")).unwrap_or_default();
    let config =
        format!("{setting}\n[providers.oidc]\npreset = 'oidc-provider'\nissuer = '{issuer}'\n{client}");
    for node in &mut cluster.nodes {
        node.reload(|_| config.clone()).await;
    }
    server
}

/// The heading of the page at which the user ends, and of the link's when it is opened again.
async fn in_chromium(link: &str, choice: &str) -> Value {
    let script = format!("{ROOT}/tests/browser/consent.js");
    let output = Process::spawn(Command::new("node").args([&script, link, choice])).exit().await;
    serde_json::from_str(&output.succeeded()).unwrap()
}

#[tokio::test]
async fn from_a_terminal_to_a_token_and_a_refresh() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let _provider = add_provider(&mut cluster, None, CLIENT).await;
    let node = &cluster.nodes[0];
    let connect =
        || Process::spawn(&mut node.home.command(&["connect", "ada", "--provider", "oidc", "--json"]));

    // Its metadata promises an `iss`, so an answer without one is not its own.
    let mut command = connect();
    let user = Visitor::open(node, &command.announced("in a browser: ").await).await;
    user.come_back(node, &[("code", CODE)]).await.expect(400, "does not name");
    command.exit().await.failed_naming(&["wrong_issuer", &format!("{}/callback/oidc", node.url())]);

    let mut command = connect();
    let headings = in_chromium(&command.announced("in a browser: ").await, "allow").await;
    assert_eq!(headings, json!(["Connected", "This link no longer works"]));
    let connection: Value = serde_json::from_str(&command.exit().await.succeeded()).unwrap();
    assert_eq!(connection["scopes"], json!(["openid", "offline_access"]));

    let first = node.home.run(&["token", "ada"]).await.succeeded();
    let second = cluster.api().post("/v1/connections/ada/refresh").await.expect(200);
    assert_eq!(second["generation"], 2);
    assert_ne!(text(&second["access_token"]), first.trim());
}

#[tokio::test]
async fn across_sites_and_nodes_with_a_key_for_each_connection() {
    let mut cluster = Setup::on(Store::Postgres).nodes(2).start().await;
    // To a browser this is another site than the provider's, so the cookie must survive the way back.
    let public_url = cluster.nodes[1].url().replace("127.0.0.1", "localhost");
    let client = "client_id = 'bound'\nclient_auth = 'none'\ndpop = true";
    let _provider = add_provider(&mut cluster, Some(&public_url), client).await;
    let api = cluster.api();
    let link = api.post("/v1/connections/ada/link").json(&json!({ "provider": "oidc" })).await.expect(201);

    assert_eq!(in_chromium(text(&link["url"]), "deny").await, json!(["Not connected", "Sign-in"]));
    assert_eq!(in_chromium(text(&link["url"]), "allow").await[0], "Connected");
    assert_eq!(api.get("/v1/connections/ada/token").await.expect(200)["token_type"], "DPoP");
    assert_eq!(api.post("/v1/connections/ada/refresh").await.expect(200)["generation"], 2);
}
