//! How the provider is asked, and what is made of each kind of answer.

use sandbox::{Behaviour, Canned, Fault, Rotation};
use serde_json::json;

use crate::support::{Cluster, Connection, Setup, Store, until};

on_both_stores!(
    a_refused_connection_spends_nothing,
    retry_after_is_honoured,
    a_rate_limited_token_is_sent_again_later,
    a_wrong_client_secret_revokes_nothing,
    an_unchanged_refresh_token_is_kept_and_is_no_replay,
    a_refresh_token_is_saved_from_a_reply_that_is_otherwise_useless,
);

async fn await_refresh(connection: &Connection) {
    until("the back-off to end", async || connection.refresh().await.status == 200).await;
}

fn rate_limited(seconds: &str) -> Fault {
    Fault::Answer(Canned::status(429).header("retry-after", seconds))
}

async fn a_refused_connection_spends_nothing(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    cluster.provider.stop().await.unwrap();

    mail.refresh().await.problem(503, "provider_unavailable");
    assert_eq!(mail.history().await[..4], ["Connected", "Requested", "Sent", "Failed"]);
    mail.assert_live(&mail.token().await, 1);
    cluster.provider.resume().await.unwrap();

    await_refresh(&mail).await;
    assert_eq!(mail.grant.record().replays, 0);
}

async fn retry_after_is_honoured(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    mail.grant.fail_once(rate_limited("300"));

    for turn in 0..10 {
        let reply = mail.via(cluster.api_at(turn)).token().await;
        reply.problem(503, "provider_unavailable");
        assert!(reply.header("Retry-After").parse::<u32>().unwrap() > 200, "{reply:?}");
    }

    assert_eq!(mail.grant.record().presented, [1]);
    assert_eq!(mail.show().await["status"], "active");
}

async fn a_rate_limited_token_is_sent_again_later(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.grant.fail_once(rate_limited("1"));

    mail.refresh().await.problem(503, "provider_unavailable");
    await_refresh(&mail).await;

    let record = mail.grant.record();
    assert_eq!((record.presented[0], record.replays), (2, 0));
}

async fn a_wrong_client_secret_revokes_nothing(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let configured = cluster.provider.behaviour();
    cluster.provider.behave(|provider| provider.client_secret = "another".into());

    mail.refresh().await.problem(503, "provider_misconfigured");
    assert_eq!(mail.show().await["status"], "active");
    cluster.provider.behave(|provider| *provider = configured);

    await_refresh(&mail).await;
    assert_eq!(mail.grant.record().replays, 0);
}

async fn an_unchanged_refresh_token_is_kept_and_is_no_replay(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;

    for (generation, rotation) in
        (2..).zip([Rotation::Repeat, Rotation::Repeat, Rotation::Omit, Rotation::On])
    {
        cluster.provider.behave(|provider| provider.rotation = rotation);
        mail.assert_live(&mail.refresh().await, generation);
    }
    cluster.nodes[0].restart().await;

    mail.assert_live(&mail.refresh().await, 6);
    assert_eq!(mail.grant.record().presented, [4, 1, 0]);
    assert!(!mail.history().await.contains(&"ReplayDetected".into()));
}

async fn a_refresh_token_is_saved_from_a_reply_that_is_otherwise_useless(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.grant.fail_once(Fault::EditReply(|reply| {
        *reply = json!({ "refresh_token": reply["refresh_token"], "expires_in": "soon" });
    }));

    mail.refresh().await;
    assert_eq!(mail.grant.record().presented, [1, 0], "one request causes one exchange at most");
    await_refresh(&mail).await;

    assert_eq!(mail.grant.record().presented[..2], [1, 1]);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    mail.grant
        .fail_once(Fault::RotateThen(Canned::status(307).header("location", cluster.provider.token_url())));

    mail.refresh().await.problem(409, "outcome_uncertain");

    assert_eq!(mail.grant.record().presented, [1, 0]);
}

#[tokio::test]
async fn client_credentials_are_form_encoded_in_the_header_or_the_body_as_configured() {
    let awkward =
        Behaviour { client_id: "id:1".into(), client_secret: "a+b:c%41 d&e=".into(), ..Behaviour::default() };
    for (client_auth, secret_in_body) in [("basic", false), ("post", true)] {
        let contract = format!("client_auth = '{client_auth}'");
        let cluster = Setup::on(Store::Sqlite).behaviour(awkward.clone()).contract(&contract).start().await;
        let mail = cluster.connect("mail").await;

        mail.assert_survived(1).await;

        let fields = mail.grant.record().fields;
        assert_eq!(fields.iter().any(|(name, _)| name == "client_secret"), secret_in_body, "{fields:?}");
    }
}
