use serde_json::{Value, json};

use super::{assert_has, run_json, service, shell};
use crate::support::{Cluster, Setup, Store, column, text, until};

on_both_stores!(the_timeline_says_who_asked_and_which_node_sent, any_past_state_can_be_had);

async fn the_timeline_says_who_asked_and_which_node_sent(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    let (key, api) = service(&cluster, 1).await;
    mail.via(&api).refresh().await.expect(200);

    let events: Vec<Value> = run_json(&cluster, &["replay", "mail"]).await;

    assert_eq!(column(&events, "status"), json!(["active", "active", "refreshing", "active"]));
    let time = |index: usize| text(&events[index]["at"]).parse::<ledger::Timestamp>().unwrap().ms();
    let exchange = json!({ "asked_by": key, "node": events[2]["node"], "took_ms": time(3) - time(2) });
    assert_eq!(events[3]["exchange"], exchange);
    assert_eq!(cluster.api().list(&mail.path("/events?limit=1")).await, events, "pages change nothing");
    let printed = shell(&cluster).run(&["replay", "mail"]).await.succeeded();
    for words in [
        "The admin key stored an authorization for sandbox.",
        &format!("{key} asked for a refresh"),
        &format!("{} sent the refresh token", text(&events[2]["node"])),
        "The provider answered after ",
    ] {
        assert!(printed.contains(words), "{words} is not in:\n{printed}");
    }
}

async fn any_past_state_can_be_had(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);
    let (before, events) = (mail.show().await, mail.events().await);
    let refreshed_at = text(&events[3]["at"]);
    let server_time = async || mail.get("?at=9999-01-01T00:00:00Z").await.expect(200)["as_of"].take();
    until("the next millisecond", async || server_time().await != refreshed_at).await;
    mail.delete("").await.expect(204);

    let then: Value = run_json(&cluster, &["replay", &mail.id, "--at", refreshed_at]).await;
    let sending: Value = run_json(&cluster, &["replay", &mail.id, "--version", "3"]).await;

    for field in ["status", "generation", "version", "expires_at", "last_success_at", "lease", "exposure"] {
        assert_eq!(then[field], before[field], "{field}");
    }
    assert_has(&sending, json!({ "status": "refreshing", "generation": 1, "name": null }));
    assert_has(&sending["lease"], json!({ "node": events[2]["node"], "deadline": events[2]["deadline"] }));
    let mail = mail.by_id();
    for query in ["", "?at=2020-01-01T00:00:00Z", "?version=0", "?version=99"] {
        mail.get(query).await.problem(404, "not_found");
    }
    for query in ["?at=yesterday", "?version=last", "?version=1&at=2020-01-01T00:00:00Z"] {
        mail.get(query).await.problem(400, "invalid_request");
    }
}
