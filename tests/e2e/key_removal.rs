//! A key's removal that loses the race to commit.

use serde_json::json;

use crate::support::{Postgres, Setup, column, text, until};

#[tokio::test]
async fn two_removals_that_race_both_succeed_and_record_one_event() {
    let postgres = Postgres::start().await;
    let cluster = Setup::on_server(&postgres).nodes(2).start().await;
    let key = cluster.api().make_key("default", "auditor").await.expect(201);
    let path = format!("/v1/keys/{}", text(&key["id"]));
    let lock = postgres.lock("events").await;

    // Both have read the key by the time that their commits wait.
    let removals = [0, 1].map(|node| cluster.api_at(node).delete(&path).spawn());
    let waiting =
        "SELECT pid::text FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%append%'";
    until("both commits to wait", async || postgres.column(waiting).await.len() == 2).await;
    drop(lock);

    for removal in removals {
        removal.reply().await.expect(204);
    }
    let recorded = cluster.api().list("/v1/events?type=KeyRemoved").await;
    assert_eq!(column(&recorded, "key_id"), json!([key["id"]]));
    cluster.api().with_key(text(&key["key"])).get("/v1/incidents").await.expect(401);
}
