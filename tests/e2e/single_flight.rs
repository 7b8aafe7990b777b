//! However many callers ask, on however many nodes, the provider sees one exchange (G2).

use futures_util::future::join_all;
use sandbox::{Behaviour, Fault, Gate, Provider};

use crate::support::{Cluster, Connection, Setup, Store, in_time, until};

on_both_stores!(
    two_simultaneous_refreshes_share_one_exchange,
    two_hundred_callers_of_an_expired_token_share_one_exchange,
    callers_who_give_up_waiting_change_nothing,
    a_report_on_an_old_generation_causes_no_exchange,
    a_token_without_a_lifetime_is_refreshed_once_for_fifty_reports,
    min_ttl_refreshes_early_but_cannot_cause_a_storm,
    a_stalled_provider_delays_no_other,
);

async fn two_simultaneous_refreshes_share_one_exchange(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;

    let replies =
        join_all((0..2).map(|node| mail.via(cluster.api_at(node)).refresh_from(1).into_future())).await;

    replies.iter().for_each(|reply| mail.assert_live(reply, 2));
    assert_eq!(mail.grant.record().presented, [1, 0]);
    assert_eq!(mail.history().await, ["Connected", "Requested", "Sent", "Succeeded"]);
}

async fn two_hundred_callers_of_an_expired_token_share_one_exchange(store: Store) {
    let cluster = Setup::on(store).nodes(3).start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    let gate = mail.grant.hold_reply();

    let callers: Vec<_> = (0..200).map(|turn| mail.via(cluster.api_at(turn)).token().spawn()).collect();
    in_time("the exchange", gate.arrived()).await;
    for node in 0..3 {
        assert_eq!(mail.via(cluster.api_at(node)).show().await["status"], "refreshing");
    }
    gate.release();

    for caller in callers {
        mail.assert_live(&caller.reply().await, 2);
    }
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn callers_who_give_up_waiting_change_nothing(store: Store) {
    let cluster = Setup::on(store).nodes(2).short_caller_wait().start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    let (first, gate) = mail.refresh_in_flight().await;

    mail.via(cluster.api_at(1)).refresh().await.problem(503, "refresh_in_progress");
    first.reply().await.problem(503, "refresh_in_progress");
    gate.release();

    mail.await_field("generation", 2).await;
    assert_eq!(mail.history().await, ["Connected", "Requested", "Sent", "Succeeded"]);
    assert_eq!(mail.grant.record().presented, [1, 0]);
    assert!(cluster.api().list("/v1/incidents").await.is_empty());
}

async fn a_report_on_an_old_generation_causes_no_exchange(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    let elsewhere = mail.via(cluster.api_at(1));
    elsewhere.assert_live(&elsewhere.token().await, 1);

    mail.assert_live(&mail.refresh_from(1).await, 2);
    elsewhere.assert_live(&elsewhere.refresh_from(1).await, 2);

    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_token_without_a_lifetime_is_refreshed_once_for_fifty_reports(store: Store) {
    let cluster = Setup::on(store).nodes(2).behaviour(Behaviour { lifetime: None, ..Behaviour::default() });
    let cluster = cluster.start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    mail.assert_live(&mail.token().await, 2);
    mail.assert_live(&mail.token().await, 2);

    let reports = (0..50).map(|turn| mail.via(cluster.api_at(turn)).refresh_from(2).into_future());

    join_all(reports).await.iter().for_each(|reply| mail.assert_live(reply, 3));
    assert_eq!(mail.grant.record().presented, [1, 1, 0]);
}

async fn min_ttl_refreshes_early_but_cannot_cause_a_storm(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail").with("expires_in", 4).create().await;

    // Half of the first token's life passes, and then the wish for a day's life is worth an exchange.
    until("a refresh", async || mail.get("/token?min_ttl=86400").await.expect(200)["generation"] == 2).await;
    for _ in 0..10 {
        mail.assert_live(&mail.get("/token?min_ttl=86400").await, 2);
    }

    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn a_stalled_provider_delays_no_other(store: Store) {
    let other = Provider::start(Behaviour::default()).await.unwrap();
    let cluster =
        Setup::on(store).contract("max_concurrency = 1").provider(&other.config("other")).start().await;
    let healthy = Connection::new(cluster.api().clone(), "healthy", other.grant());
    let healthy = healthy.with("provider", "other").create().await;
    let stalled = [cluster.connect("first").await, cluster.connect("second").await];
    let gate = Gate::default();
    cluster.provider.fail_always(Fault::HoldRequest(gate.clone()));

    let callers = stalled.each_ref().map(|connection| connection.refresh().spawn());
    in_time("the stall", gate.arrived()).await;
    healthy.assert_survived(1).await;
    assert_eq!(gate.arrivals(), 1, "max_concurrency admits one exchange at a time");
    gate.release();

    for (connection, caller) in stalled.iter().zip(callers) {
        connection.assert_live(&caller.reply().await, 2);
    }
}
