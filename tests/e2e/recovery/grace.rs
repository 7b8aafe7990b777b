//! Grace windows: every lost reply is recovered inside one, and none is resent outside.

use futures_util::future::join_all;
use sandbox::{Fault, Gate, Grace, Reuse};

use super::{await_token, bad_gateway, expired_crowd, held, reasons, with_grace};
use crate::support::{Cluster, Connection, Setup, Store, until};

on_both_stores!(
    a_caller_gets_the_token_of_the_resend,
    a_hundred_lost_replies_all_recover,
    a_hundred_replies_to_a_killed_node_all_recover,
    a_spare_takes_over_when_the_current_token_proves_dead,
);

const CROWD: usize = 100;

async fn assert_all_recovered(cluster: &Cluster, crowd: &[Connection]) {
    for connection in crowd {
        connection.await_field("generation", 2).await;
        assert_eq!(connection.grant.record().presented[0], 2);
    }
    for connection in crowd {
        connection.assert_live(&connection.refresh().await, 3);
    }
    assert_eq!(cluster.provider.totals().revoked_grants, 0);
}

/// The first node sends every token, and is killed when the provider has spent them all.
async fn kill_the_sender(setup: Setup) -> (Cluster, Vec<Connection>) {
    let mut cluster =
        setup.nodes(2).contract("max_concurrency = 100").contract("timeout = '10s'").start().await;
    let (crowd, gate) = (expired_crowd(&cluster, CROWD).await, Gate::default());
    for connection in &crowd {
        connection.grant.fail_once(Fault::HoldReply(gate.clone()));
        connection.via(cluster.api()).token().spawn();
    }
    until("every token to be spent", async || gate.arrivals() == CROWD).await;
    cluster.nodes[0].kill().await;
    if cluster.nodes.len() == 1 {
        cluster.nodes[0].restart().await;
    }
    let crowd = crowd.iter().map(|connection| connection.via(cluster.api_at(1))).collect();
    (cluster, crowd)
}

async fn a_caller_gets_the_token_of_the_resend(store: Store) {
    let cluster = with_grace(store, 30, Grace::NewPair).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    mail.grant.fail_once(Fault::RotateThenReset);

    mail.assert_live(&mail.refresh().await, 2);

    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "inside_grace"]);
    cluster.api().list_of(1, "/v1/incidents?kind=outcome_uncertain&status=resolved").await;
    mail.assert_live(&mail.refresh().await, 3);
}

async fn a_hundred_lost_replies_all_recover(store: Store) {
    let cluster = with_grace(store, 30, Grace::SamePair).nodes(3).start().await;
    let crowd = expired_crowd(&cluster, CROWD).await;
    crowd.iter().for_each(|connection| connection.grant.fail_once(Fault::RotateThenReset));

    join_all(crowd.iter().map(await_token)).await;

    assert_all_recovered(&cluster, &crowd).await;
}

async fn a_hundred_replies_to_a_killed_node_all_recover(store: Store) {
    let (cluster, crowd) = kill_the_sender(with_grace(store, 30, Grace::NewPair)).await;

    assert_all_recovered(&cluster, &crowd).await;
}

#[tokio::test]
async fn without_a_window_none_of_a_hundred_is_resent() {
    let (cluster, crowd) = kill_the_sender(Setup::on(Store::Postgres)).await;

    for connection in &crowd {
        connection.await_field("held", true).await;
        connection.token().await.problem(409, "outcome_uncertain");
    }

    assert_eq!(cluster.provider.totals().requests, CROWD as u64);
}

#[tokio::test]
async fn no_more_resends_are_made_than_the_window_allows() {
    let cluster = with_grace(Store::Sqlite, 30, Grace::SamePair).contract("grace_resends = 2").start().await;
    cluster.provider.fail_always(bad_gateway());

    let mail = held(&cluster, "mail", Fault::RotateThenReset).await;

    assert_eq!(mail.grant.record().presented, [3, 0]);
}

#[tokio::test]
async fn a_window_that_closes_while_the_provider_is_unreachable_is_not_used_afterwards() {
    let mut cluster = with_grace(Store::Sqlite, 6, Grace::SamePair).start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, _gate) = mail.refresh_in_flight().await;

    cluster.provider.stop().await.unwrap();
    mail.await_field("held", true).await;
    // The window's last resend may still be on its way, which a clean stop waits for.
    cluster.nodes[0].terminate().await;
    cluster.nodes[0].restart().await;
    cluster.provider.resume().await.unwrap();

    mail.refresh().await.problem(409, "outcome_uncertain");
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_spare_takes_over_when_the_current_token_proves_dead(store: Store) {
    let cluster = with_grace(store, 30, Grace::NewPair).nodes(2).short_deadline().start().await;
    cluster.provider.behave(|provider| provider.reuse = Reuse::Refused);
    let mail = cluster.connect("mail").await;

    // The resend overtakes the first request, whose pair then replaces the resend's at the provider.
    let (_caller, gate) = mail.refresh_up_to(mail.grant.hold_request()).await;
    mail.await_field("generation", 2).await;
    gate.release();
    assert_eq!(mail.await_event("LateAnswer").await["fate"], "spare");

    mail.assert_live(&mail.refresh().await, 3);
    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "inside_grace", "forced", "spare"]);
    assert_eq!(mail.grant.record().presented, [2, 1, 1, 0]);
}
