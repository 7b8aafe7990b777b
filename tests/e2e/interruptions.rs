//! Whatever breaks during an exchange, no token is sent twice (G1) and the newest survives (G3).

use nix::sys::signal::Signal;
use sandbox::{Canned, Fault};

use crate::support::{Cluster, Connection, Postgres, Setup, Store, until};

on_both_stores!(
    sigkill_before_the_save_is_held_and_not_resent,
    sigterm_during_an_exchange_saves_the_token_first,
    a_caller_who_hangs_up_does_not_cancel_the_exchange,
    a_reply_after_the_deadline_is_kept,
    a_request_that_the_provider_takes_up_after_the_deadline_is_not_resent,
    a_reply_that_never_comes_is_held,
    a_lost_reply_is_held_however_it_was_lost,
    a_held_connection_without_a_valid_access_token_says_so,
    a_new_authorization_ends_a_hold,
);

/// The token went out once, nobody will send it again, and the first access token is still served.
async fn assert_held(connection: &Connection) {
    connection.await_field("status", "uncertain").await;
    connection.refresh().await.problem(409, "outcome_uncertain");
    assert_eq!(
        connection.token().await.expect(200)["access_token"],
        connection.authorization["access_token"]
    );
    assert_eq!(connection.history().await[..4], ["Connected", "Requested", "Sent", "Uncertain"]);
    connection.await_incident("outcome_uncertain").await;
    assert_eq!(connection.grant.record().presented[0], 1);
}

/// The late reply became the current token, and closed the incident.
async fn assert_recovered(connection: &Connection) {
    assert_eq!(connection.await_event("Succeeded").await["late"], true);
    assert_eq!(connection.show().await["status"], "active");
    let resolved = async || connection.await_incident("outcome_uncertain").await["status"] == "resolved";
    until("the incident to be resolved", resolved).await;
    connection.assert_survived(2).await;
}

async fn sigkill_before_the_save_is_held_and_not_resent(store: Store) {
    let mut cluster = Setup::on(store).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    cluster.nodes[0].kill().await;
    gate.release();
    cluster.nodes[0].restart().await;

    assert_held(&mail).await;
}

#[tokio::test]
async fn another_node_concludes_the_attempt_of_a_killed_one() {
    let mut cluster = Setup::on(Store::Postgres).nodes(2).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, _gate) = mail.refresh_in_flight().await;

    cluster.nodes[0].kill().await;

    // Asking only for incidents shows that the sweep needs no caller.
    let mail = mail.via(cluster.api_at(1));
    mail.await_incident("outcome_uncertain").await;
    assert_held(&mail).await;
}

async fn sigterm_during_an_exchange_saves_the_token_first(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let (caller, gate) = mail.refresh_in_flight().await;
    // With no caller left, only the attempt itself can keep the node up.
    caller.hang_up().await;

    cluster.nodes[0].process.signal(Signal::SIGTERM);
    let ready = async || cluster.api().get("/readyz").send().await.is_ok_and(|reply| reply.status == 200);
    until("the node to start draining", async || !ready().await).await;
    gate.release();
    cluster.nodes[0].process.exit().await.succeeded();
    cluster.nodes[0].restart().await;

    assert_eq!(mail.history().await, ["Connected", "Requested", "Sent", "Succeeded"]);
    mail.assert_survived(2).await;
}

async fn a_caller_who_hangs_up_does_not_cancel_the_exchange(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let (caller, gate) = mail.refresh_in_flight().await;

    caller.hang_up().await;
    assert_eq!(mail.show().await["status"], "refreshing");
    gate.release();

    mail.await_field("generation", 2).await;
    mail.assert_survived(2).await;
}

async fn a_reply_after_the_deadline_is_kept(store: Store) {
    let cluster = Setup::on(store).nodes(2).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    assert_held(&mail.via(cluster.api_at(1))).await;
    gate.release();

    assert_recovered(&mail).await;
}

async fn a_request_that_the_provider_takes_up_after_the_deadline_is_not_resent(store: Store) {
    let cluster = Setup::on(store).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_up_to(mail.grant.hold_request()).await;

    assert_held(&mail).await;
    gate.release();

    assert_recovered(&mail).await;
}

async fn a_reply_that_never_comes_is_held(store: Store) {
    let mut cluster = Setup::on(store).short_deadline().contract("late_answer_wait = '500ms'").start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, _gate) = mail.refresh_in_flight().await;

    // The node drains, so its exit shows that it has stopped listening for the answer.
    cluster.nodes[0].terminate().await;
    cluster.nodes[0].restart().await;

    assert_held(&mail).await;
}

#[tokio::test]
async fn a_node_paused_past_its_lease_is_not_overtaken_and_saves_its_token_on_waking() {
    let mut cluster = Setup::on(Store::Postgres).nodes(2).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    cluster.nodes[0].pause();
    gate.release();
    let mail = mail.via(cluster.api_at(1));
    assert_held(&mail).await;
    cluster.nodes[0].wake();

    assert_recovered(&mail).await;
}

#[tokio::test]
async fn a_node_paused_past_its_listening_time_still_reads_the_reply_that_waits_for_it() {
    let setup = Setup::on(Store::Postgres).nodes(2).short_deadline().contract("late_answer_wait = '100ms'");
    let mut cluster = setup.start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    cluster.nodes[0].pause();
    gate.release();
    let mail = mail.via(cluster.api_at(1));
    assert_held(&mail).await;
    // Another attempt's whole lease, as a way of waiting that long.
    let other = cluster.authorize("other").via(cluster.api_at(1)).create().await;
    let _stalled = other.refresh_in_flight().await;
    other.await_field("status", "uncertain").await;
    cluster.nodes[0].wake();

    assert_recovered(&mail).await;
}

#[tokio::test]
async fn when_postgres_crashes_before_the_save_the_save_is_retried_and_not_the_exchange() {
    let mut postgres = Postgres::start().await;
    let cluster = Setup::on_server(&postgres).nodes(2).short_caller_wait().start().await;
    let mail = cluster.connect("mail").await;
    let (caller, gate) = mail.refresh_in_flight().await;

    postgres.crash().await;
    gate.release();
    assert_eq!(caller.reply().await.status, 503, "a token is served only once it is saved");
    mail.token().await.problem(503, "store_unavailable");
    postgres.recover().await;

    let mail = mail.via(cluster.api_at(1));
    let saved = async || {
        let reply = mail.token().await;
        reply.status == 200 && reply.expect(200)["generation"] == 2
    };
    until("the save", saved).await;
    assert_eq!(mail.grant.record().presented, [1, 0]);
    mail.assert_survived(2).await;
}

async fn a_lost_reply_is_held_however_it_was_lost(store: Store) {
    let losses = [
        Fault::RotateThenReset,
        Fault::RotateThen(Canned::status(504)),
        Fault::RotateThen(Canned::status(408)),
        Fault::RotateThen(Canned::status(200).body("<html>Down for maintenance</html>")),
    ];
    for loss in losses {
        let cluster = Cluster::start(store).await;
        let mail = cluster.connect("mail").await;
        mail.grant.fail_once(loss);

        mail.refresh().await.problem(409, "outcome_uncertain");

        assert_held(&mail).await;
    }
}

async fn a_held_connection_without_a_valid_access_token_says_so(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail").expired().create().await;
    mail.grant.fail_once(Fault::RotateThenReset);

    for _ in 0..10 {
        mail.token().await.problem(409, "outcome_uncertain");
    }

    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_new_authorization_ends_a_hold(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.grant.fail_once(Fault::RotateThenReset);
    mail.refresh().await.problem(409, "outcome_uncertain");

    let renewed = cluster.authorize("mail");
    assert_eq!(renewed.put().await.expect(200)["status"], "active");

    renewed.assert_survived(2).await;
    cluster.api().list_of(1, "/v1/incidents?kind=outcome_uncertain&status=resolved").await;
    assert_eq!(mail.grant.record().presented, [1, 0]);
}
