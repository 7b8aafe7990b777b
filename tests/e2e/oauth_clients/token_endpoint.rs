use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use sandbox::{Canned, Fault};
use serde_json::json;

use super::credentials;
use crate::support::{ADMIN_KEY, Api, Cluster, Reply, Request, Setup, Store, eventually};

on_both_stores!(many_libraries_share_one_exchange);

fn post(api: &Api, form: &str) -> Request {
    let request = api.without_key().post("/oauth/token");
    request.header("Content-Type", "application/x-www-form-urlencoded").raw_json(form.to_owned())
}

fn ask(api: &Api, (id, key): &(String, String), name: &str) -> Request {
    let basic = BASE64_STANDARD.encode(format!("{id}:{}", key.replace('.', "%2E")));
    post(api, &format!("grant_type=refresh_token&refresh_token={name}"))
        .header("Authorization", &format!("Basic {basic}"))
}

#[track_caller]
fn assert_error(reply: &Reply, status: u16, error: &str) {
    assert_eq!(reply.expect(status)["error"], error, "{reply:?}");
    match status {
        401 => assert!(reply.header("WWW-Authenticate").starts_with("Basic")),
        503 => assert!(reply.header("Retry-After").parse::<u32>().unwrap() > 0),
        _ => {}
    }
}

async fn many_libraries_share_one_exchange(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let extra = json!({ "instance_url": "https://eu.example", "error": "not the reply's" });
    let mail = cluster
        .authorize("mail:ada")
        .expired()
        .with("scopes", "read write")
        .with("extra", extra)
        .create()
        .await;
    let client = credentials(&cluster, "default", "service").await;

    let asked = (0..20).map(|turn| ask(cluster.api_at(turn), &client, "mail%3Aada").into_future());
    let mut replies = join_all(asked).await;
    let form = format!(
        "grant_type=refresh_token&refresh_token=mail:ada&client_id={}&client_secret={}",
        client.0, client.1
    );
    replies.push(post(cluster.api(), &form).await);

    let expected = json!({
        "access_token": mail.grant.tokens().access_token,
        "token_type": "Bearer",
        "refresh_token": "mail:ada",
        "scope": "read write",
        "instance_url": "https://eu.example",
    });
    for reply in replies {
        let mut token = reply.expect(200);
        let expires_in = token.as_object_mut().unwrap().remove("expires_in").unwrap();
        assert!((1..=3600).contains(&expires_in.as_u64().unwrap()));
        assert_eq!((&token, reply.header("Cache-Control")), (&expected, "no-store"));
    }
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

#[tokio::test]
async fn asking_again_replaces_a_settled_token_once() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let client = credentials(&cluster, "default", "service").await;
    let mail = cluster.authorize("mail").with("expires_in", 36).create().await;
    let rejected = mail.grant.tokens().access_token;
    let token = async || ask(cluster.api(), &client, "mail").await.expect(200)["access_token"].take();

    let newer =
        eventually("a newer token", async || Some(token().await).filter(|token| *token != rejected)).await;

    assert_eq!(mail.await_event("Requested").await["why"], "forced");
    assert!(join_all((0..20).map(|_| token())).await.iter().all(|token| *token == newer));
    assert_eq!(mail.grant.record().presented, [1, 0]);
}

#[tokio::test]
async fn only_an_ended_authorization_is_an_invalid_grant() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let client = credentials(&cluster, "default", "service").await;
    let expired = async |name| cluster.authorize(name).expired().create().await;
    expired("revoked").await.grant.revoke();
    expired("held").await.grant.fail_once(Fault::RotateThenReset);
    expired("limited").await.grant.fail_always(Fault::Answer(Canned::status(429)));
    expired("misconfigured").await.grant.fail_always(Fault::Answer(Canned::error(401, "invalid_client", "")));
    cluster.authorize("standby").expired().with("standby", true).create().await;

    for name in ["revoked", "unknown"] {
        assert_error(&ask(cluster.api(), &client, name).await, 400, "invalid_grant");
    }
    for name in ["held", "standby", "misconfigured", "limited"] {
        assert_error(&ask(cluster.api(), &client, name).await, 503, "temporarily_unavailable");
    }
}

#[tokio::test]
async fn a_wrong_client_or_request_gets_no_token() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let (api, mail) = (cluster.api(), cluster.connect("mail").await);
    let (id, key) = credentials(&cluster, "default", "service").await;
    let auditor = credentials(&cluster, "default", "auditor").await;
    let stranger = credentials(&cluster, "other", "service").await;

    for wrong in [(id.clone(), format!("{key}x")), (auditor.0.clone(), key), (id, ADMIN_KEY.to_owned())] {
        assert_error(&ask(api, &wrong, "mail").await, 401, "invalid_client");
    }
    assert_error(&post(api, "grant_type=refresh_token&refresh_token=mail").await, 401, "invalid_client");
    assert_error(&ask(api, &auditor, "mail").await, 400, "unauthorized_client");
    assert_error(&ask(api, &stranger, &mail.id).await, 400, "invalid_grant");
    assert_error(&ask(api, &stranger, "a&refresh_token=b").await, 400, "invalid_request");
    assert_error(&ask(api, &stranger, "").await, 400, "invalid_request");
    assert_error(&post(api, "grant_type=client_credentials").await, 400, "unsupported_grant_type");
}
