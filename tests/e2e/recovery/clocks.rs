//! A node whose wall clock is ten minutes off goes by the database's.

use chrono::DateTime;

use super::await_token;
use crate::support::{Api, Cluster, Setup, Store};

/// Two nodes, of which the second is this many minutes ahead.
async fn skewed(minutes: i64) -> Cluster {
    let mut cluster = Setup::on(Store::Postgres).nodes(2).short_caller_wait().start().await;
    cluster.nodes[1].home.shift_clock(minutes).await;
    cluster.nodes[1].restart().await;

    let skew = wall_clock(cluster.api_at(1)).await - wall_clock(cluster.api()).await;
    assert!((skew - minutes * 60).abs() < 60, "the clocks are {skew} s apart");
    cluster
}

async fn wall_clock(api: &Api) -> i64 {
    DateTime::parse_from_rfc2822(api.get("/healthz").await.header("Date")).unwrap().timestamp()
}

#[tokio::test]
async fn a_node_that_is_behind_serves_no_expired_token() {
    let cluster = skewed(-10).await;
    let mail = cluster.authorize("mail").with("expires_in", 0).create().await;

    await_token(&mail.via(cluster.api_at(1))).await;

    assert_eq!(mail.grant.record().presented, [1, 0]);
    mail.assert_live(&mail.token().await, 2);
}

#[tokio::test]
async fn no_live_lease_is_taken_over_in_either_direction() {
    let cluster = skewed(10).await;
    for (name, sender, other) in [("first", 0, 1), ("second", 1, 0)] {
        let mail = cluster.connect(name).await;
        let (_caller, gate) = mail.via(cluster.api_at(sender)).refresh_in_flight().await;

        // This waits for a second, in which the other node sweeps ten times.
        mail.via(cluster.api_at(other)).refresh().await.problem(503, "refresh_in_progress");
        gate.release();

        mail.await_field("generation", 2).await;
        assert_eq!(mail.history().await, ["Connected", "Requested", "Sent", "Succeeded"]);
    }
}
