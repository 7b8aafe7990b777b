//! A spent token turning up, at the provider or in a caller's hands.

use sandbox::{Behaviour, Reuse};
use serde_json::json;

use crate::support::{Cluster, Setup, Store, column};

on_both_stores!(
    reuse_signalled_by_the_provider_revokes_and_shows_that_we_sent_it_once,
    a_spent_token_from_a_caller_is_refused_and_the_connection_lives,
    repeating_the_first_put_changes_nothing_even_after_rotations,
    one_token_cannot_be_held_under_two_names,
    incidents_are_filtered_and_paged,
);

async fn reuse_signalled_by_the_provider_revokes_and_shows_that_we_sent_it_once(store: Store) {
    let telling = Behaviour { reuse: Reuse::RevokesAndTells, ..Behaviour::default() };
    let cluster = Setup::on(store).behaviour(telling).start().await;
    let mail = cluster.authorize("mail").with("owner", "payments").create().await;
    mail.grant.spend_elsewhere();

    mail.refresh().await.problem(409, "reauthorization_required");
    mail.token().await.problem(409, "reauthorization_required");

    assert_eq!(mail.history().await[..5], ["Connected", "Requested", "Sent", "ReplayDetected", "Revoked"]);
    let replay = mail.await_event("ReplayDetected").await;
    assert_eq!((&replay["source"], &replay["sends"]), (&json!("provider"), &json!(1)));
    assert_eq!(mail.await_event("Revoked").await["reason"], "replay");
    let incident = mail.await_incident("replay_detected").await;
    assert_eq!((&incident["status"], &incident["owner"]), (&json!("open"), &json!("payments")));
    for field in ["id", "severity", "opened_at", "evidence"] {
        assert!(!incident[field].is_null(), "no {field} in {incident}");
    }
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_spent_token_from_a_caller_is_refused_and_the_connection_lives(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);
    let stale = mail.clone().with("refresh_token", mail.grant.tokens().refresh_token);
    mail.refresh().await.expect(200);

    stale.put().await.problem(409, "token_already_spent");

    assert_eq!(mail.await_event("ReplayDetected").await["source"], "caller");
    mail.await_incident("replay_detected").await;
    mail.assert_survived(3).await;
}

async fn repeating_the_first_put_changes_nothing_even_after_rotations(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;

    for generation in 1..=3 {
        let before = mail.show().await;
        mail.put().await.expect(200);
        assert_eq!(mail.show().await, before);
        mail.assert_survived(generation).await;
    }
}

async fn one_token_cannot_be_held_under_two_names(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let copy = cluster.authorize("copy").with("refresh_token", mail.grant.tokens().refresh_token);

    copy.put().await.problem(409, "token_in_use");
    mail.refresh().await.expect(200);
    copy.put().await.problem(409, "token_already_spent");

    copy.get("").await.problem(404, "not_found");
    mail.assert_survived(2).await;
}

async fn incidents_are_filtered_and_paged(store: Store) {
    let cluster = Cluster::start(store).await;
    let mut ids = Vec::new();
    for (name, owner) in [("a", "payments"), ("b", "payments"), ("c", "search")] {
        let connection = cluster.authorize(name).with("owner", owner).create().await;
        connection.grant.revoke();
        connection.refresh().await.expect(409);
        ids.push(connection.id);
    }
    let api = cluster.api();

    let all = api.list_of(3, "/v1/incidents").await;

    assert_eq!(api.list("/v1/incidents?limit=1").await, all);
    assert_eq!(api.list("/v1/incidents?kind=grant_revoked&status=open").await, all);
    assert_eq!(column(&api.list("/v1/incidents?owner=search").await, "connection_id"), json!([ids[2]]));
    assert!(api.list("/v1/incidents?kind=replay_detected").await.is_empty());
    assert!(api.list("/v1/incidents?status=resolved").await.is_empty());
}
