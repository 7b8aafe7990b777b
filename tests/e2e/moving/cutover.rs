use super::{assert_tally, connections, import, row};
use crate::support::{Cluster, Store};

on_both_stores!(a_system_that_is_still_refreshing_is_taken_over_with_no_token_sent_twice);

async fn a_system_that_is_still_refreshing_is_taken_over_with_no_token_sent_twice(store: Store) {
    let cluster = Cluster::start(store).await;
    let [busy, idle, late] = ["busy", "idle", "late"].map(|name| cluster.authorize(name));
    let early_export = row("busy", &busy) + &row("idle", &idle);
    assert_tally(&import(&cluster, &["--standby"], &early_export).await, [2, 0, 0], &[]);

    busy.grant.spend_elsewhere();
    busy.refresh().await.problem(409, "standby");

    // The old system has stopped.
    let last_export = row("busy", &busy) + &row("idle", &idle) + &row("late", &late);
    let rehearsal = import(&cluster, &["--standby", "--dry-run"], &last_export).await;
    assert_tally(&rehearsal, [1, 0, 1], &[(1, "precondition_failed")]);
    assert_tally(&import(&cluster, &["--standby", "--update-standby"], &last_export).await, [1, 1, 1], &[]);
    assert_tally(&import(&cluster, &["--update-standby"], &early_export).await, [0, 0, 2], &[]);
    busy.assert_live(&busy.token().await, 2);
    assert_eq!(cluster.provider.totals().requests, 0);

    assert_eq!(connections(&cluster, &["activate", "--owner", "nobody"]).await["activated"], 0);
    assert_eq!(connections(&cluster, &["activate", "--all", "--dry-run"]).await["would_activate"], 3);
    assert_eq!(connections(&cluster, &["activate", "--provider", "sandbox"]).await["activated"], 3);
    busy.assert_survived(2).await;
    idle.assert_survived(1).await;
    late.assert_survived(1).await;

    let stranger = row("busy", &cluster.authorize("-"));
    assert_tally(
        &import(&cluster, &["--update-standby"], &stranger).await,
        [0, 0, 0],
        &[(1, "precondition_failed")],
    );
}
