//! The ends of a grant: logout, deletion, death at the provider, and a new authorization.

use std::fs;

use sandbox::{Behaviour, Canned, Fault, Gate, Provider};
use serde_json::json;

use crate::support::{Cluster, Connection, Setup, Store, column, until};

on_both_stores!(
    logout_takes_effect_here_and_then_at_the_provider,
    a_revocation_outlasts_a_provider_outage_and_a_restart,
    a_provider_without_a_revocation_endpoint_is_reported_as_such,
    a_grant_revoked_at_the_provider_is_sent_once_and_not_called_theft,
    logout_wins_over_a_refresh_in_flight,
    a_new_authorization_wins_over_a_refresh_in_flight,
    a_late_dead_grant_answer_does_not_touch_a_new_authorization,
    a_new_authorization_revives_a_revoked_connection,
    deletion_revokes_and_erases_the_name_but_keeps_the_history,
    deletion_can_leave_the_grant_alive,
    a_token_that_comes_late_to_a_deleted_connection_is_revoked,
);

async fn logout_takes_effect_here_and_then_at_the_provider(store: Store) {
    let cluster = Cluster::start(store).await;
    for reason in ["logout", "compromised"] {
        let mail = cluster.connect(reason).await;

        let revoked = mail.revoke().json(&json!({ "reason": reason })).await.expect(200);

        assert_eq!(revoked["status"], "revoked");
        mail.token().await.problem(409, "reauthorization_required");
        mail.refresh().await.problem(409, "reauthorization_required");
        mail.await_field("provider_revocation", "confirmed").await;
        mail.revoke().await.expect(200);
        assert_eq!(mail.history().await, ["Connected", "Revoked", "RevocationSent", "ProviderRevocation"]);
        assert_eq!(mail.await_event("Revoked").await["reason"], reason);
        let record = mail.grant.record();
        assert_eq!((record.presented, record.surrendered), (vec![0], vec![0]));
    }
}

async fn a_revocation_outlasts_a_provider_outage_and_a_restart(store: Store) {
    let mut cluster = Setup::on(store).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    cluster.provider.stop().await.unwrap();

    assert_eq!(mail.revoke().await.expect(200)["provider_revocation"], "pending");
    cluster.nodes[0].restart().await;
    cluster.provider.resume().await.unwrap();

    until("the revocation to reach the provider", async || mail.grant.record().revoked).await;
    mail.await_field("provider_revocation", "confirmed").await;
}

async fn a_provider_without_a_revocation_endpoint_is_reported_as_such(store: Store) {
    let plain = Provider::start(Behaviour::default()).await.unwrap();
    let config = plain.config("plain").replace("revocation_url", "# revocation_url");
    let cluster = Setup::on(store).provider(&config).start().await;
    let mail = Connection::new(cluster.api().clone(), "mail", plain.grant()).with("provider", "plain");
    let mail = mail.create().await;

    mail.revoke().await.expect(200);

    mail.await_field("provider_revocation", "unsupported").await;
    mail.token().await.problem(409, "reauthorization_required");
}

async fn a_grant_revoked_at_the_provider_is_sent_once_and_not_called_theft(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    mail.grant.revoke();

    for turn in 0..1000 {
        mail.via(cluster.api_at(turn)).token().await.problem(409, "reauthorization_required");
    }

    assert_eq!(mail.grant.record().presented, [1]);
    assert_eq!(mail.await_event("Revoked").await["reason"], "dead_grant");
    assert_eq!(column(&cluster.api().list_of(1, "/v1/incidents").await, "kind"), json!(["grant_revoked"]));
}

async fn logout_wins_over_a_refresh_in_flight(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    let (caller, gate) = mail.refresh_in_flight().await;

    mail.via(cluster.api_at(1)).revoke().await.expect(200);
    gate.release();

    caller.reply().await.problem(409, "reauthorization_required");
    until("the new token to be revoked", async || mail.grant.record().surrendered.contains(&1)).await;
    mail.await_event("LateAnswer").await;
    mail.token().await.problem(409, "reauthorization_required");
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

/// Authorizes `old` again while its refresh waits at `gate`, and checks that the answer changes nothing.
async fn authorize_again_during_refresh(cluster: &Cluster, old: &Connection, gate: Gate) {
    let (caller, gate) = old.refresh_up_to(gate).await;
    let renewed = cluster.authorize("mail").via(cluster.api_at(1));

    assert_eq!(renewed.put().await.expect(200)["generation"], 2);
    gate.release();

    renewed.assert_live(&caller.reply().await, 2);
    old.await_event("LateAnswer").await;
    renewed.assert_live(&renewed.token().await, 2);
    renewed.assert_survived(2).await;
    assert!(old.grant.record().surrendered.is_empty(), "at some providers that would end the new grant");
}

async fn a_new_authorization_wins_over_a_refresh_in_flight(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;

    authorize_again_during_refresh(&cluster, &mail, mail.grant.hold_reply()).await;

    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_late_dead_grant_answer_does_not_touch_a_new_authorization(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    mail.grant.revoke();

    authorize_again_during_refresh(&cluster, &mail, mail.grant.hold_reply()).await;

    assert!(!mail.history().await.contains(&"Revoked".into()));
}

async fn a_new_authorization_revives_a_revoked_connection(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);
    mail.grant.fail_once(Fault::Answer(Canned::error(400, "invalid_grant", "expired")));
    mail.refresh().await.problem(409, "reauthorization_required");

    let renewed = cluster.authorize("mail");
    let connection = renewed.put().await.expect(200);

    assert_eq!((&connection["id"], &connection["status"]), (&json!(mail.id), &json!("active")));
    renewed.assert_survived(3).await;
}

async fn deletion_revokes_and_erases_the_name_but_keeps_the_history(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail:user@example.com").await;

    mail.delete("").await.expect(204);

    mail.get("").await.problem(404, "not_found");
    mail.token().await.problem(404, "not_found");
    until("the revocation to reach the provider", async || mail.grant.record().revoked).await;
    let erased = mail.by_id();
    erased.await_event("Erased").await;
    assert_eq!(erased.await_event("Revoked").await["reason"], "deleted");
    assert!(!json!(erased.events().await).to_string().contains("example.com"));
    assert_ne!(erased.token().await.status, 200);
    assert_ne!(cluster.connect("mail:user@example.com").await.id, mail.id);
}

#[tokio::test]
async fn an_erased_name_leaves_the_files_of_a_running_sqlite_server() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let is_on_disk = |name: &str| {
        // The log first, since what leaves it goes to the database file.
        ["-wal", ""].iter().any(|suffix| {
            let file = fs::read(cluster.nodes[0].home.sqlite_file(suffix)).unwrap();
            file.windows(name.len()).any(|bytes| bytes == name.as_bytes())
        })
    };
    let (_, erased) =
        (cluster.connect("kept@example.com").await, cluster.connect("erased@example.com").await);
    assert!(is_on_disk("erased@example.com"));

    erased.delete("").await.expect(204);

    until("the name to leave the disk", async || !is_on_disk("erased@example.com")).await;
    assert!(is_on_disk("kept@example.com"));
}

async fn deletion_can_leave_the_grant_alive(store: Store) {
    let cluster = Cluster::start(store).await;
    let (kept, ended) = (cluster.connect("kept").await, cluster.connect("ended").await);

    kept.delete("?revoke=false").await.expect(204);
    ended.delete("").await.expect(204);

    until("the later deletion to reach the provider", async || ended.grant.record().revoked).await;
    kept.by_id().await_event("Erased").await;
    kept.get("").await.problem(404, "not_found");
    assert!(!kept.grant.record().revoked);
}

async fn a_token_that_comes_late_to_a_deleted_connection_is_revoked(store: Store) {
    let mut cluster = Setup::on(store).short_deadline().start().await;
    // Only the connection's own `params`, which deletion erases, say where to revoke.
    cluster.nodes[0].reload(|config| config.replace("/revoke", "/{route}")).await;
    let mail = cluster.authorize("mail").with("params", json!({ "route": "revoke" })).create().await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    mail.delete("").await.expect(204);
    mail.by_id().await_event("ProviderRevocation").await;
    mail.by_id().await_event("Uncertain").await;
    gate.release();

    until("the late token to be revoked", async || mail.grant.record().surrendered == [0, 1]).await;
}

#[tokio::test]
async fn a_deleted_connection_stops_waiting_for_the_answer_to_a_killed_node() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    let (_caller, _gate) = mail.refresh_in_flight().await;
    mail.delete("").await.expect(204);
    let erased = mail.by_id();
    erased.await_event("ProviderRevocation").await;

    cluster.nodes[0].home.shift_clock(10).await;
    cluster.nodes[0].restart().await;

    assert_eq!(erased.await_event("LateAnswer").await["cause"], "no_answer");
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

#[tokio::test]
async fn a_revocation_waits_for_the_client_id_that_the_grant_was_issued_to() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    let issued_to = cluster.provider.behaviour().client_id;
    // A provider may confirm another client's revocation, and revoke nothing.
    let mut switch = async |from: &str, to: &str| {
        cluster.provider.behave(|provider| provider.client_id = to.into());
        cluster.nodes[0].reload(|config| config.replace(&format!("{from:?}"), &format!("{to:?}"))).await;
    };
    switch(&issued_to, "another").await;

    mail.revoke().await.expect(200);

    assert_eq!(mail.await_event("ProviderRevocation").await["outcome"], "pending");
    assert!(mail.grant.record().surrendered.is_empty());
    switch("another", &issued_to).await;
    mail.await_field("provider_revocation", "confirmed").await;
    assert_eq!(mail.grant.record().surrendered, [0]);
}
