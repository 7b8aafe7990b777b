//! Storing, reading and listing connections and their events.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Cluster, Setup, Store, column, text};

on_both_stores!(
    a_stored_token_is_served_by_name_and_by_id_without_an_exchange,
    a_refresh_token_alone_is_exchanged_on_the_first_read,
    tokens_survive_sigkill,
    preconditions_guard_a_put,
    simultaneous_puts_of_one_name_make_one_connection,
    nothing_is_sent_in_standby,
    standby_is_begun_by_a_put_but_not_by_its_repeat,
    connections_are_filtered_and_paged,
    the_status_filter_follows_a_refresh_that_outlasts_a_pass,
    events_are_paged_oldest_first,
    positions_are_gapless_across_connections_and_nodes,
);

async fn a_stored_token_is_served_by_name_and_by_id_without_an_exchange(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail:user@example.com").with("owner", "payments");
    let mail = mail.with("scopes", json!(["read", "send"])).create().await;

    let connection = mail.show().await;
    let reply = mail.token().await;

    assert!(mail.id.starts_with("conn_"), "{}", mail.id);
    let expected = json!({
        "name": "mail:user@example.com", "provider": "sandbox", "owner": "payments", "status": "active",
        "generation": 1, "version": 1, "scopes": ["read", "send"],
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&connection[field], value, "{field}");
    }
    mail.assert_live(&reply, 1);
    assert_eq!(reply.header("Cache-Control"), "no-store");
    let token = reply.expect(200);
    assert_eq!((&token["token_type"], &token["connection_id"]), (&json!("Bearer"), &json!(mail.id)));
    assert_eq!((&token["scopes"], &token["expires_at"]), (&connection["scopes"], &connection["expires_at"]));
    let details = mail.by_id().show().await;
    assert!(
        connection.as_object().unwrap().iter().all(|(field, value)| details[field] == *value),
        "{details}"
    );
    assert_eq!(mail.by_id().token().await.expect(200), token);
    assert_eq!(cluster.provider.totals().requests, 0);
}

async fn a_refresh_token_alone_is_exchanged_on_the_first_read(store: Store) {
    let cluster = Cluster::start(store).await;
    let mut mail = cluster.authorize("mail");
    mail.authorization = json!({ "provider": "sandbox", "refresh_token": mail.grant.tokens().refresh_token });
    mail.put().await.expect(201);

    mail.assert_live(&mail.token().await, 2);

    assert!(mail.show().await["last_success_at"].is_string());
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

async fn tokens_survive_sigkill(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);

    cluster.nodes[0].restart().await;

    mail.assert_live(&mail.token().await, 2);
    mail.assert_survived(2).await;
}

async fn preconditions_guard_a_put(store: Store) {
    let cluster = Cluster::start(store).await;
    let (first, second) = (cluster.authorize("mail"), cluster.authorize("mail"));

    first.put().header("If-Match", "\"1\"").await.problem(412, "precondition_failed");
    first.put().header("If-None-Match", "*").await.expect(201);
    second.put().header("If-None-Match", "*").await.problem(412, "precondition_failed");
    assert_eq!(first.get("").await.header("ETag"), "\"1\"");

    first.refresh().await.expect(200);
    second.put().header("If-Match", "\"1\"").await.problem(412, "precondition_failed");
    second.put().header("If-Match", "no entity tag").await.problem(412, "precondition_failed");
    second.put().header("If-Match", first.get("").await.header("ETag")).await.expect(200);

    second.assert_live(&second.token().await, 3);
}

async fn simultaneous_puts_of_one_name_make_one_connection(store: Store) {
    let cluster = Setup::on(store).nodes(3).start().await;
    let mail = cluster.authorize("mail");

    let replies = join_all((0..12).map(|turn| mail.via(cluster.api_at(turn)).put().into_future())).await;

    let (created, repeated): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 201);
    assert_eq!(created.len(), 1);
    for reply in repeated {
        assert_eq!(reply.expect(200), created[0].expect(201));
    }
    assert_eq!(mail.history().await, ["Connected"]);
}

async fn nothing_is_sent_in_standby(store: Store) {
    let cluster = Cluster::start(store).await;
    let valid = cluster.authorize("valid").with("standby", true).create().await;
    let expired = cluster.authorize("expired").expired().with("standby", true).create().await;

    assert_eq!(valid.show().await["status"], "standby");
    valid.assert_live(&valid.token().await, 1);
    valid.refresh().await.problem(409, "standby");
    expired.token().await.problem(409, "standby");
    assert_eq!(cluster.provider.totals().requests, 0);

    assert_eq!(expired.post("/activate").await.expect(200)["status"], "active");
    expired.assert_live(&expired.token().await, 2);
    assert_eq!(expired.history().await[..2], ["Connected", "Activated"]);
}

async fn standby_is_begun_by_a_put_but_not_by_its_repeat(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await.with("standby", true);

    assert_eq!(mail.put().await.expect(200)["status"], "standby");
    mail.post("/activate").await.expect(200);
    assert_eq!(mail.put().await.expect(200)["status"], "active");

    mail.assert_survived(2).await;
    let current = mail.clone().with("refresh_token", mail.grant.tokens().refresh_token);
    assert_eq!(current.put().await.expect(200)["status"], "standby");
}

async fn connections_are_filtered_and_paged(store: Store) {
    let cluster = Cluster::start(store).await;
    for (name, owner) in [("mail:a", "payments"), ("mail:b", "search"), ("mai_:c", "search")] {
        cluster.authorize(name).with("owner", owner).create().await;
    }
    cluster.connect("deleted").await.delete("").await.expect(204);
    cluster.connect("revoked").await.revoke().await.expect(200);
    let api = cluster.api();
    api.list_of(1, "/v1/connections?status=revoked").await;

    let filters: [(&str, &[&str]); 8] = [
        ("provider=sandbox", &["mai_:c", "mail:a", "mail:b", "revoked"]),
        ("limit=1", &["mai_:c", "mail:a", "mail:b", "revoked"]),
        ("provider=other", &[]),
        ("owner=search", &["mai_:c", "mail:b"]),
        ("status=revoked", &["revoked"]),
        ("prefix=mail:", &["mail:a", "mail:b"]),
        ("prefix=mai_", &["mai_:c"]),
        ("prefix=mail:&owner=search&status=active&limit=1", &["mail:b"]),
    ];
    for (filter, expected) in filters {
        let items = api.list(&format!("/v1/connections?{filter}")).await;
        let mut names: Vec<_> = items.iter().map(|item| text(&item["name"])).collect();
        names.sort_unstable();
        assert_eq!(names, expected, "{filter}");
    }
    assert_eq!(api.get("/v1/connections?limit=3").await.expect(200)["items"].as_array().unwrap().len(), 3);
}

async fn the_status_filter_follows_a_refresh_that_outlasts_a_pass(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let count = async |status| cluster.api().list(&format!("/v1/connections?status={status}")).await.len();

    for _ in 0..2 {
        mail.refresh().await.expect(200);
        let (caller, gate) = mail.refresh_in_flight().await;
        assert_eq!((count("active").await, count("refreshing").await), (0, 1));
        gate.release();
        caller.reply().await.expect(200);
        mail.refresh().await.expect(200);
        assert_eq!((count("active").await, count("refreshing").await), (1, 0));
    }
}

async fn events_are_paged_oldest_first(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.assert_survived(1).await;
    mail.assert_survived(2).await;

    let events = mail.events().await;

    assert_eq!(column(&events, "version"), json!([1, 2, 3, 4, 5, 6, 7]));
    assert!(events.is_sorted_by_key(|event| event["position"].as_u64().unwrap()));
    assert!(events.iter().all(|event| event["at"].is_string()));
    assert_eq!(mail.get("/events?limit=2").await.expect(200)["items"], json!(events[..2]));
    assert_eq!(cluster.api().list(&mail.path("/events?limit=2")).await, events);
    assert_eq!(cluster.api().list(&mail.path("/events?after=4")).await, events[4..]);
}

async fn positions_are_gapless_across_connections_and_nodes(store: Store) {
    let cluster = Setup::on(store).nodes(3).start().await;

    let histories = join_all((0..30).map(async |turn| {
        let connection = cluster.authorize(&format!("user-{turn}")).via(cluster.api_at(turn)).create().await;
        // The loser of this race must not use up a position.
        let race =
            [1, 2].map(|ahead| connection.via(cluster.api_at(turn + ahead)).refresh_from(1).into_future());
        join_all(race).await.iter().for_each(|reply| connection.assert_live(reply, 2));
        connection.events().await
    }))
    .await;

    let position = |event: &Value| event["position"].as_u64().unwrap();
    let mut positions: Vec<_> = histories.iter().flatten().map(position).collect();
    positions.sort_unstable();
    assert_eq!(positions, Vec::from_iter(positions[0]..positions[0] + 30 * 4));
}
