//! The three NATS subjects.

use sandbox::{Behaviour, Reuse};
use serde_json::{Value, json};

use crate::support::{Message, Nats, Setup, Store};

on_both_stores!(
    a_connections_life_is_published_in_ledger_order,
    a_replay_is_published_as_an_incident_of_its_tenant,
    rotations_go_on_without_nats_and_are_published_when_it_returns,
);

/// What a JSON pointer finds in the data of each message on `subject`.
fn published(messages: &[Message], subject: &str, pointer: &str) -> Value {
    let on_subject = messages.iter().filter(|message| message.subject == subject);
    on_subject.map(|message| message.body["data"].pointer(pointer).cloned()).collect()
}

async fn a_connections_life_is_published_in_ledger_order(store: Store) {
    let nats = Nats::start().await;
    let cluster = Setup::on(store).nodes(2).short_deadline().nats(&nats).start().await;
    let mail = cluster.connect("mail:user@example.com").await;

    mail.refresh().await.expect(200);
    let (_caller, gate) = mail.via(cluster.api_at(1)).refresh_in_flight().await;
    mail.await_field("status", "uncertain").await;
    gate.release();
    mail.await_field("generation", 3).await;
    mail.revoke().await.expect(200);
    mail.delete("").await.expect(204);

    let messages = nats.messages_through(|message| message.body["data"]["change"] == "erased").await;
    let subject = |kind| format!("token-ledger.default.{kind}.{}", mail.id);
    assert_eq!(published(&messages, &subject("rotated"), "/generation"), json!([2, 3]));
    assert_eq!(
        published(&messages, &subject("status"), "/change"),
        json!(["connected", "uncertain", "recovered", "revoked", "erased"]),
    );
    let incident = "token-ledger.default.incident.outcome_uncertain";
    assert_eq!(published(&messages, incident, "/incident/status"), json!(["open", "resolved"]));
    assert!(messages.is_sorted_by_key(|message| message.body["data"]["position"].as_u64().unwrap()));
    for Message { id, body, .. } in &messages {
        assert_eq!((&body["specversion"], &body["id"]), (&json!("1.0"), &json!(id)));
        assert!(body["source"].is_string() && body["type"].is_string(), "{body}");
        assert_eq!(body["data"]["connection_id"], mail.id);
        assert!(body["data"]["generation"].is_u64(), "{body}");
        assert!(!body.to_string().contains("example.com"), "a name is personal data: {body}");
    }
}

async fn a_replay_is_published_as_an_incident_of_its_tenant(store: Store) {
    let nats = Nats::start().await;
    let telling = Behaviour { reuse: Reuse::RevokesAndTells, ..Behaviour::default() };
    let cluster = Setup::on(store).behaviour(telling).nats(&nats).start().await;
    let mail = cluster.authorize("mail").via(&cluster.api().for_tenant("north")).create().await;
    mail.grant.spend_elsewhere();

    mail.refresh().await.expect(409);

    let subject = "token-ledger.north.incident.replay_detected";
    let messages = nats.messages_through(|message| message.subject == subject).await;
    assert_eq!(published(&messages, subject, "/connection_id")[0], mail.id);
}

async fn rotations_go_on_without_nats_and_are_published_when_it_returns(store: Store) {
    let mut nats = Nats::start().await;
    let mut cluster = Setup::on(store).nodes(2).nats(&nats).start().await;
    let mail = cluster.connect("mail").await;
    nats.messages_through(|message| message.body["data"]["change"] == "connected").await;

    nats.stop().await;
    for generation in 1..=5 {
        mail.assert_survived(generation).await;
    }
    cluster.nodes[0].restart().await;
    mail.assert_survived(6).await;
    nats.resume().await;

    let messages = nats.messages_through(|message| message.body["data"]["generation"] == 7).await;
    let rotated = format!("token-ledger.default.rotated.{}", mail.id);
    assert_eq!(published(&messages, &rotated, "/generation"), json!([2, 3, 4, 5, 6, 7]));
}
