use serde_json::{Value, json};

use super::{assert_has, run_json};
use crate::support::{Cluster, Setup, Store, column, text, until};

on_both_stores!(a_key_stops_working_on_every_node_when_it_expires);

async fn a_key_stops_working_on_every_node_when_it_expires(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let create = ["keys", "create", "--name", "job", "--role", "service", "--expires-in"];
    let lasting: Value = run_json(&cluster, &[&create[..], &["90d"]].concat()).await;
    let brief: Value = run_json(&cluster, &[&create[..], &["1s"]].concat()).await;
    let ask = |node, key: &Value| cluster.api_at(node).with_key(text(&key["key"])).get("/v1/providers");

    for node in 0..2 {
        until("the key to expire", async || ask(node, &brief).await.status != 200).await;
        assert!(ask(node, &brief).await.problem(401, "unauthorized").contains(text(&brief["expires_at"])));
        ask(node, &lasting).await.expect(200);
    }

    let time = |field| text(&lasting[field]).parse::<ledger::Timestamp>().unwrap();
    assert_eq!(time("expires_at").since(time("created_at")).as_secs(), 90 * 86_400);
    assert_eq!(column(&cluster.api().list("/v1/keys").await, "expired"), json!([false, true]));
    let events = cluster.api().get("/v1/events").await.body;
    assert!(events.contains(text(&brief["expires_at"])) && !events.contains(text(&brief["key"])), "{events}");
    cluster.api().delete(&format!("/v1/keys/{}", text(&brief["id"]))).await.expect(204);
}

#[tokio::test]
async fn an_expiry_must_be_one_time_in_the_future() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let create = |mut body: Value| {
        (body["name"], body["role"]) = (json!("job"), json!("service"));
        cluster.api().post("/v1/keys").json(&body)
    };
    let far = "2999-01-01T00:00:00.000Z";

    for body in [
        json!({ "expires_in": 0 }),
        json!({ "expires_in": -5 }),
        json!({ "expires_in": u64::MAX }),
        json!({ "expires_at": "2020-01-01T00:00:00Z" }),
        json!({ "expires_in": 60, "expires_at": far }),
    ] {
        assert!(create(body).await.problem(400, "invalid_request").contains("expires_"));
    }

    assert!(cluster.api().list("/v1/keys").await.is_empty());
    assert_has(&create(json!({ "expires_at": far })).await.expect(201), json!({ "expires_at": far }));
}
