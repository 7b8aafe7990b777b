//! `docs/asyncapi.yml`, against the messages that a real server sends.

use serde_json::{Value, json};

use super::{kill_many_grants, lose_a_reply, script, steal, telling};
use crate::support::{Nats, Output, Process, Store, text};

async fn check(samples: &[Value]) -> Output {
    Process::spawn_with_input(&mut script("tests/e2e/feeds/check-asyncapi.js"), &json!(samples).to_string())
        .exit()
        .await
}

#[tokio::test]
async fn real_messages_match_the_asyncapi_document() {
    let nats = Nats::start().await;
    let mut cluster = telling(Store::Sqlite).nats(&nats).start().await;
    let mail = cluster.authorize("mail").with("owner", "payments").with("standby", true).create().await;
    mail.post("/activate").await.expect(200);
    mail.assert_survived(1).await;
    let incident = steal(&mail).await;
    cluster.api().post(&format!("/v1/incidents/{}/acknowledge", text(&incident["id"]))).await.expect(200);
    kill_many_grants(&cluster).await;
    let held = cluster.connect("held").await;
    lose_a_reply(&held).await;
    held.revoke().json(&json!({ "reason": "compromised" })).await.expect(200);
    // Stopping signs a checkpoint.
    cluster.nodes[0].terminate().await;
    cluster.nodes[0].restart().await;
    held.delete("").await.expect(204);

    let messages = nats.messages_through(|message| message.body["data"]["change"] == "erased").await;
    let mut samples: Vec<_> = messages.iter().map(|message| json!([message.subject, message.body])).collect();
    samples.extend(
        cluster.api().list("/v1/feed").await.iter().map(|message| json!([message["subject"], message])),
    );
    let entry = nats.entry(&mail.id, |entry| entry["status"] == "revoked").await;
    samples.push(json!([format!("$KV.token-ledger-view.default.{}", mail.id), entry]));
    check(&samples).await.succeeded();

    samples[0][1]["data"]["undocumented"] = true.into();
    check(&samples).await.failed_naming(&["additional properties"]);
}
