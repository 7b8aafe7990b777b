//! Requests generated from the OpenAPI document, and their replies checked against it.

use std::process::Command;

use crate::support::{ADMIN_KEY, Cluster, Store};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/schemathesis/bin/schemathesis");
const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schemathesis/schemathesis.toml");

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let node = &cluster.nodes[0];
    // The config names these three.
    cluster.connect("doomed").await;
    cluster.connect("known").await.assert_survived(1).await;
    let revoked = cluster.connect("revoked").await;
    revoked.grant.revoke();
    revoked.refresh().await.expect(409);
    revoked.await_incident("grant_revoked").await;

    let mut command = Command::new(PROGRAM);
    command.args(["--config-file", CONFIG, "run", &(node.url() + "/openapi.json")]);
    command.env_clear().env("API_KEY", ADMIN_KEY).current_dir(node.home.path(""));
    // The provider lives on this thread, which so must not block.
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await;

    let output = output.expect("`tests/run` installs schemathesis");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
