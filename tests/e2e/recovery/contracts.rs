//! The recovery table, row by row. Once a reply is lost, no caller asks for anything.

use sandbox::{Behaviour, Fault, Reuse};

use super::{bad_gateway, held, reasons};
use crate::support::{Cluster, Connection, Setup, Store, until};

on_both_stores!(
    harmless_reuse_is_resent_until_it_is_answered,
    a_refusing_provider_is_asked_again_for_a_token_that_it_never_saw,
    a_refusal_after_a_lost_reply_is_a_lost_rotation,
    a_token_that_is_still_active_is_resent_once,
    a_token_that_is_no_longer_active_is_held,
    a_held_token_is_resent_once_after_expiry_if_that_was_decided_in_advance,
);

async fn with_reuse(store: Store, reuse: Reuse, word: &str) -> Cluster {
    let behaviour = Behaviour { reuse, ..Behaviour::default() };
    Setup::on(store).nodes(2).behaviour(behaviour).contract(&format!("reuse = '{word}'")).start().await
}

async fn with_introspection(store: Store) -> Cluster {
    let mut cluster = Setup::on(store).short_deadline().contract("late_answer_wait = '500ms'").start().await;
    let url = cluster.provider.introspection_url();
    cluster.nodes[0].reload(|config| format!("{config}introspection_url = '{url}'")).await;
    cluster
}

/// Starts a refresh that meets these faults in turn, and leaves as soon as the first has cast doubt.
async fn abandon(connection: Connection, faults: impl IntoIterator<Item = Fault>) -> Connection {
    faults.into_iter().for_each(|fault| connection.grant.fail_once(fault));
    let caller = connection.refresh().spawn();
    connection.await_event("Uncertain").await;
    caller.leave();
    connection
}

async fn harmless_reuse_is_resent_until_it_is_answered(store: Store) {
    let cluster = with_reuse(store, Reuse::Harmless, "harmless").await;
    let mail = abandon(cluster.connect("mail").await, [Fault::RotateThenReset, bad_gateway()]).await;

    mail.await_field("generation", 2).await;

    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "reuse_harmless", "reuse_harmless"]);
    mail.assert_live(&mail.refresh().await, 3);
}

async fn a_refusing_provider_is_asked_again_for_a_token_that_it_never_saw(store: Store) {
    let cluster = with_reuse(store, Reuse::Refused, "refused").await;
    let mail = abandon(cluster.connect("mail").await, [bad_gateway()]).await;

    mail.await_field("generation", 2).await;

    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "reuse_refused"]);
    mail.assert_live(&mail.token().await, 2);
}

async fn a_refusal_after_a_lost_reply_is_a_lost_rotation(store: Store) {
    let cluster = with_reuse(store, Reuse::Refused, "refused").await;
    let mail = abandon(cluster.connect("mail").await, [Fault::RotateThenReset]).await;

    mail.await_field("revoked_reason", "lost_rotation").await;

    assert_eq!(mail.await_incident("grant_revoked").await["evidence"]["finding"], "rotation_lost");
    assert_eq!(mail.grant.record().presented, [2, 0]);
}

#[tokio::test]
async fn resends_to_a_refusing_provider_are_bounded() {
    let cluster = with_reuse(Store::Sqlite, Reuse::Refused, "refused").await;
    let mail = abandon(cluster.connect("mail").await, vec![bad_gateway(); 10]).await;

    mail.await_field("held", true).await;

    assert_eq!(mail.grant.record().presented, [5]);
}

async fn a_token_that_is_still_active_is_resent_once(store: Store) {
    let cluster = with_introspection(store).await;
    let mail = abandon(cluster.connect("mail").await, [bad_gateway()]).await;

    mail.await_field("generation", 2).await;

    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "still_active"]);
    assert_eq!(mail.grant.record().replays, 0);
}

async fn a_token_that_is_no_longer_active_is_held(store: Store) {
    let cluster = with_introspection(store).await;
    let mail = abandon(cluster.connect("mail").await, [Fault::RotateThenReset]).await;

    assert_eq!(mail.await_event("Introspected").await["active"], false);

    assert_eq!(mail.show().await["held"], true);
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_held_token_is_resent_once_after_expiry_if_that_was_decided_in_advance(store: Store) {
    let cluster = Setup::on(store).contract("on_hold = 'resend_after_expiry'").start().await;
    let unexpired = held(&cluster, "unexpired", bad_gateway()).await;
    let expired = async |name| cluster.authorize(name).expired().create().await;

    let lucky = abandon(expired("lucky").await, [bad_gateway()]).await;
    lucky.await_field("generation", 2).await;
    let unlucky = abandon(expired("unlucky").await, vec![bad_gateway(); 3]).await;
    let has_lost_twice =
        async || unlucky.history().await.iter().filter(|kind| *kind == "Uncertain").count() == 2;
    until("the resend", has_lost_twice).await;

    assert_eq!(reasons(cluster.api(), "lucky").await, ["forced", "after_expiry"]);
    unlucky.token().await.problem(409, "outcome_uncertain");
    assert_eq!(unlucky.grant.record().presented, [2]);
    assert_eq!(unexpired.grant.record().presented, [1]);
}
