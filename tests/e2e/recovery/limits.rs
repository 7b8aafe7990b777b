//! How hard a node presses a provider.

use futures_util::future::join_all;
use sandbox::{Fault, Gate, Grace};

use super::{await_token, expired_crowd, with_grace};
use crate::support::{Setup, Store, until};

#[tokio::test]
async fn no_more_exchanges_are_in_flight_than_allowed() {
    let cluster = Setup::on(Store::Sqlite).short_caller_wait().contract("max_concurrency = 2").start().await;
    let (crowd, gate) = (expired_crowd(&cluster, 8).await, Gate::default());
    cluster.provider.fail_always(Fault::HoldRequest(gate.clone()));

    for reply in join_all(crowd.iter().map(|connection| connection.token().into_future())).await {
        reply.problem(503, "refresh_in_progress");
    }
    until("the places to fill", async || gate.arrivals() >= 2).await;
    assert_eq!(gate.arrivals(), 2);
    gate.release();

    join_all(crowd.iter().map(await_token)).await;
    assert_eq!(cluster.provider.totals().requests, 8);
}

#[tokio::test]
async fn past_the_rate_limit_callers_are_told_when_to_return() {
    let cluster = Setup::on(Store::Sqlite).contract("rate_limit = '3/1h'").start().await;
    let crowd = expired_crowd(&cluster, 8).await;

    let replies = join_all(crowd.iter().map(|connection| connection.token().into_future())).await;

    for reply in replies.iter().filter(|reply| reply.status != 200) {
        reply.problem(503, "provider_unavailable");
        assert!(reply.header("Retry-After").parse::<u32>().unwrap() > 3000, "{reply:?}");
    }
    assert_eq!(cluster.provider.totals().requests, 3);
}

#[tokio::test]
async fn a_resend_inside_grace_does_not_queue_behind_its_own_stalled_attempt() {
    let setup = with_grace(Store::Sqlite, 30, Grace::SamePair).short_deadline();
    let cluster = setup.contract("max_concurrency = 1").contract("rate_limit = '1/1h'").start().await;
    let mail = cluster.connect("mail").await;

    let (caller, _gate) = mail.refresh_in_flight().await;

    mail.assert_live(&caller.reply().await, 2);
}

#[tokio::test]
async fn a_new_rate_limit_counts_what_was_sent_under_the_old() {
    let mut cluster = Setup::on(Store::Sqlite).contract("rate_limit = '2/1h'").start().await;
    let mail = cluster.connect("mail").await;
    mail.assert_survived(1).await;
    mail.assert_survived(2).await;

    cluster.nodes[0].reload(|config| config.replace("2/1h", "3/1h")).await;

    mail.assert_survived(3).await;
    mail.refresh().await.problem(503, "provider_unavailable");
}
