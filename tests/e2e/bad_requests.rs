//! A malformed or oversized request gets a 4xx that names the cause, and changes nothing.

use serde_json::json;

use crate::support::{Cluster, Connection, Request, Store};

on_both_stores!(
    a_malformed_authorization_is_refused,
    a_malformed_command_or_query_is_refused,
    an_oversized_body_is_refused,
    the_longest_name_and_token_are_accepted,
    what_does_not_exist_is_a_problem_document,
);

const TOKEN_MAX_BYTES: usize = 16 * 1024;
const NAME_MAX_BYTES: usize = 512;
const BODY_MAX_BYTES: usize = 128 * 1024;

/// Reports every request that was not refused for its cause, and not just the first.
async fn assert_refused(requests: impl IntoIterator<Item = (Request, &'static str)>) {
    let mut wrong = Vec::new();
    for (case, (request, cause)) in requests.into_iter().enumerate() {
        let reply = request.await;
        if reply.status != 400 || !reply.problem(400, "invalid_request").contains(cause) {
            wrong.push(format!("case {case}, {cause}: {} {}", reply.status, reply.body));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Positions are gapless, so if the next event follows `mail`'s first, nothing was recorded between.
async fn assert_nothing_changed(cluster: &Cluster, mail: &Connection) {
    let position = async |connection: &Connection| connection.events().await[0]["position"].as_u64().unwrap();
    assert_eq!(position(&cluster.connect("next").await).await, position(mail).await + 1);
    assert_eq!(cluster.provider.totals().requests, 0);
}

async fn a_malformed_authorization_is_refused(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let too_long = "x".repeat(TOKEN_MAX_BYTES + 1);
    let fields = [
        ("provider", json!("unheard-of")),
        ("provider", json!(7)),
        ("refresh_token", json!("")),
        ("refresh_token", json!(["a"])),
        ("refresh_token", json!(too_long)),
        ("access_token", json!(too_long)),
        ("expires_in", json!("soon")),
        ("expires_at", json!("tomorrow")),
        ("scopes", json!({ "read": true })),
        ("owner", json!("nul\0byte")),
        ("owner", json!(too_long)),
        ("params", json!([1])),
        ("standby", json!("yes")),
        ("refresh_tokn", json!("misspelt")),
    ];
    let raw = |body: &'static [u8]| cluster.api().put(&mail.path("")).raw_json(body);

    assert_refused(fields.map(|(field, value)| (cluster.authorize("mail").with(field, value).put(), field)))
        .await;
    assert_refused([
        (raw(b""), "provider"),
        (raw(b"{\"provider\": "), "JSON"),
        (raw(b"\xff\xfe"), "JSON"),
        (raw(br#"{"refresh_token": "alone"}"#), "provider"),
        (raw(br#"{"provider": "sandbox"}"#), "refresh_token"),
        (cluster.authorize("mail").with("expires_at", "2040-01-01T00:00:00Z").put(), "expires_at"),
        (cluster.authorize(&"n".repeat(NAME_MAX_BYTES + 1)).put(), "name"),
        (cluster.authorize("nul%00byte").put(), "name"),
        (cluster.authorize("not-utf-8-%ff").put(), "UTF-8"),
    ])
    .await;

    assert_nothing_changed(&cluster, &mail).await;
}

async fn a_malformed_command_or_query_is_refused(store: Store) {
    let cluster = Cluster::start(store).await;
    let (api, mail) = (cluster.api(), cluster.connect("mail").await);

    assert_refused([
        (mail.refresh().json(&json!({ "generation": "one" })), "generation"),
        (mail.refresh().json(&json!({ "generation": -1 })), "generation"),
        (mail.refresh().json(&json!({ "force": true })), "force"),
        (mail.refresh().raw_json("{"), "JSON"),
        (mail.revoke().json(&json!({ "reason": "boredom" })), "reason"),
        (mail.revoke().json(&json!({ "reason": "replay" })), "reason"),
        (mail.delete("?revoke=perhaps"), "revoke"),
        (mail.get("/token?min_ttl=long"), "min_ttl"),
        (mail.get("/events?after=first"), "after"),
        (mail.get("/events?cursor=%21"), "cursor"),
        (api.get("/v1/connections?limit=-1"), "limit"),
        (api.get("/v1/connections?status=asleep"), "status"),
        (api.get("/v1/connections?prefix=%00"), "prefix"),
        (api.get("/v1/incidents?kind=mystery"), "kind"),
        (api.get("/v1/incidents?connection_id=mail"), "connection_id"),
        (api.make_key("default", "emperor"), "role"),
        // A tenant is part of NATS subjects, where these characters have meanings.
        (api.make_key("north.>", "service"), "tenant"),
        (api.for_tenant("north.*").get("/v1/connections"), "enant"),
    ])
    .await;

    assert_nothing_changed(&cluster, &mail).await;
}

async fn an_oversized_body_is_refused(store: Store) {
    let cluster = Cluster::start(store).await;
    let (api, mail) = (cluster.api(), cluster.connect("mail").await);
    let padded = format!("{{{}}}", " ".repeat(BODY_MAX_BYTES));

    for request in [api.put(&mail.path("")), mail.refresh(), mail.revoke(), api.post("/v1/keys")] {
        let detail = request.raw_json(padded.clone()).await.problem(413, "too_large");
        assert!(detail.contains("128") || detail.contains(&BODY_MAX_BYTES.to_string()), "{detail}");
    }

    assert_nothing_changed(&cluster, &mail).await;
}

async fn the_longest_name_and_token_are_accepted(store: Store) {
    let cluster = Cluster::start(store).await;
    let token = "t".repeat(TOKEN_MAX_BYTES);

    let long = cluster.authorize(&"n".repeat(NAME_MAX_BYTES)).with("access_token", &*token).create().await;

    assert_eq!(long.token().await.expect(200)["access_token"], token);
}

async fn what_does_not_exist_is_a_problem_document(store: Store) {
    let cluster = Cluster::start(store).await;

    for path in ["/v1/connections/nobody", "/v1/connections/nobody/token", "/v1/nothing"] {
        cluster.api().get(path).await.problem(404, "not_found");
    }
}
