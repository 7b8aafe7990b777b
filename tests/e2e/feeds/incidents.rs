//! Working an incident, the incidents that stand for many, and their metrics.

use sandbox::{Canned, Fault};
use serde_json::{Value, json};

use super::{await_metric, kill_many_grants, lose_a_reply, shell, steal, telling};
use crate::support::{Cluster, Store, column, text, until};

on_both_stores!(
    each_step_is_an_event_with_its_note,
    a_burst_of_dead_grants_is_one_incident,
    a_wrong_client_secret_is_one_incident_that_resolves_itself,
    a_held_connection_is_counted_until_it_recovers,
);

fn path(incident: &Value, rest: &str) -> String {
    format!("/v1/incidents/{}{rest}", text(&incident["id"]))
}

async fn each_step_is_an_event_with_its_note(store: Store) {
    let cluster = telling(store).nodes(2).start().await;
    let (api, mail) = (cluster.api_at(1), cluster.connect("mail").await);
    let incident = steal(&mail).await;
    let auditor = api.as_role("default", "auditor").await;
    let step = |verb, note| auditor.post(&path(&incident, verb)).json(&json!({ "note": note }));
    api.as_role("default", "service")
        .await
        .post(&path(&incident, "/resolve"))
        .await
        .problem(403, "forbidden");
    api.as_role("north", "admin").await.post(&path(&incident, "/resolve")).await.problem(404, "not_found");

    let acknowledged = step("/acknowledge", "looking").await.expect(200);
    assert_eq!(step("/acknowledge", "looking").await.expect(200), acknowledged, "a repeat changes nothing");
    step("/acknowledge", "another note").await.problem(409, "incident_step_taken");
    let resolved = step("/resolve", "an old worker had a copy").await.expect(200);

    assert_eq!((&acknowledged["status"], &resolved["status"]), (&json!("acknowledged"), &json!("resolved")));
    assert_eq!(resolved["acknowledged_note"], "looking");
    assert_eq!(resolved["resolved_note"], "an old worker had a copy");
    assert!(text(&resolved["resolved"]["by"]).starts_with("key_"));
    assert_eq!(cluster.api().get(&path(&incident, "")).await.expect(200), resolved);
    assert!(mail.history().await.ends_with(&["IncidentAcknowledged".into(), "IncidentResolved".into()]));
    assert!(!api.get("/v1/feed").await.body.contains("looking"), "a note may be personal data");

    mail.delete("").await.expect(204);
    let erased = auditor.get(&path(&incident, "")).await.expect(200);
    assert_eq!([&erased["connection_name"], &erased["resolved_note"]], [&Value::Null; 2]);
}

async fn a_burst_of_dead_grants_is_one_incident(store: Store) {
    let cluster = Cluster::start(store).await;

    kill_many_grants(&cluster).await;

    let api = cluster.api();
    assert_eq!(api.list("/v1/incidents?kind=grant_revoked").await.len(), 9);
    let bursts = api.list("/v1/incidents?kind=dead_grant_burst").await;
    assert_eq!(column(&bursts, "occurrences"), json!([12]));
    let resolved =
        api.post(&path(&bursts[0], "/resolve")).json(&json!({ "note": "reset" })).await.expect(200);
    assert_eq!((&resolved["status"], &resolved["resolved_note"]), (&json!("resolved"), &json!("reset")));
    api.post(&path(&bursts[0], "/acknowledge")).await.problem(409, "incident_step_taken");
}

async fn a_wrong_client_secret_is_one_incident_that_resolves_itself(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    cluster.provider.fail_always(Fault::Answer(Canned::error(401, "invalid_client", "")));

    for number in 0..6 {
        cluster.connect(&format!("user-{number}")).await.refresh().await.expect(503);
    }

    let incidents = cluster.api().list_of(1, "/v1/incidents").await;
    assert_eq!(incidents[0]["kind"], "provider_misconfigured");
    await_metric(&cluster, r#"token_ledger_breaker_open{provider="sandbox"} 1"#).await;
    cluster.provider.heal();
    until("the breaker to close", async || mail.refresh().await.status == 200).await;
    assert_eq!(
        cluster.api().list_of(1, "/v1/incidents?status=resolved").await[0]["resolved"]["by"],
        "system"
    );
    await_metric(&cluster, r#"token_ledger_breaker_open{provider="sandbox"} 0"#).await;
}

async fn a_held_connection_is_counted_until_it_recovers(store: Store) {
    let cluster = Cluster::start(store).await;
    let await_counts = async |count| {
        await_metric(&cluster, &format!(r#"token_ledger_connections_held{{provider="sandbox"}} {count}"#))
            .await;
        let labels = r#"kind="outcome_uncertain",severity="high",status="open""#;
        await_metric(&cluster, &format!("token_ledger_incidents_unresolved{{{labels}}} {count}")).await;
    };

    lose_a_reply(&cluster.connect("mail").await).await;
    await_counts(1).await;
    cluster.authorize("mail").put().await.expect(200);

    await_counts(0).await;
    await_metric(&cluster, r#"token_ledger_projection_lag_seconds{projection="view"} 0"#).await;
}

#[tokio::test]
async fn the_command_lists_shows_acknowledges_and_resolves() {
    let cluster = telling(Store::Sqlite).start().await;
    let incident = steal(&cluster.connect("mail").await).await;
    let (shell, id) = (shell(&cluster.nodes[0]), text(&incident["id"]));
    let run = async |arguments: &[&str]| shell.run(&[&["incidents"], arguments].concat()).await;

    assert!(run(&["--status", "open"]).await.succeeded().contains(id));
    run(&["acknowledge", id, "--note", "on \u{1b}[2Jit"]).await.succeeded();
    let shown = run(&["show", id]).await.succeeded();
    assert!(shown.contains("finding=used_elsewhere") && shown.contains("on  [2Jit"), "{shown}");
    run(&["resolve", id]).await.succeeded();
    assert_eq!(run(&["list", "--status", "open", "--json"]).await.succeeded().trim(), "[]");
    run(&["show", "inc_1"]).await.failed_naming(&["no such incident"]);
}
