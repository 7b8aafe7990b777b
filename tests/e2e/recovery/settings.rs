//! What a provider's table and a connection's own settings do.

use serde_json::{Value, json};

use crate::support::{Cluster, Home, Setup, Store, text};

#[tokio::test]
async fn refresh_params_go_with_every_refresh_and_a_connections_own_win() {
    let defaults = "refresh_params = { resource = 'https://default.example', scope = 'read' }";
    let mut cluster = Setup::on(Store::Sqlite).contract(defaults).start().await;
    let own = json!({ "resource": "https://mail.example/?a=b&c" });
    let mail = cluster.authorize("mail").with("refresh_params", own).create().await;

    for generation in 1..=2 {
        mail.assert_survived(generation).await;
        let sent: Value = mail.grant.record().fields.into_iter().collect();
        assert_eq!(sent, json!({ "resource": "https://mail.example/?a=b&c", "scope": "read" }));
        cluster.nodes[0].restart().await;
    }

    let overriding = cluster.authorize("other").with("refresh_params", json!({ "grant_type": "password" }));
    assert!(overriding.put().await.problem(400, "invalid_request").contains("grant_type"));
}

#[tokio::test]
async fn params_fill_the_token_url_with_one_label_each() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    cluster.nodes[0].reload(|config| config.replace("/token", "/{endpoint}")).await;
    let mail = cluster.authorize("mail");

    for params in [json!({}), json!({ "endpoint": "../revoke" }), json!({ "endpoint": "token?x" })] {
        let detail = mail.clone().with("params", params).put().await.problem(400, "invalid_request");
        assert!(detail.contains("params"), "{detail}");
    }

    mail.with("params", json!({ "endpoint": "token" })).create().await.assert_survived(1).await;
}

#[tokio::test]
async fn an_access_token_alone_is_served_until_it_expires_and_can_be_revoked() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let alone = |name| cluster.authorize(name).with("refresh_token", Value::Null);
    let lasting = alone("lasting").with("expires_in", Value::Null).create().await;
    let expired = alone("expired").expired().create().await;

    lasting.assert_live(&lasting.token().await, 1);
    assert_eq!(lasting.show().await["expires_at"], Value::Null);
    lasting.refresh().await.problem(409, "reauthorization_required");
    expired.token().await.problem(409, "reauthorization_required");
    assert_eq!(cluster.provider.totals().requests, 0);

    lasting.revoke().await.expect(200);
    lasting.await_field("provider_revocation", "confirmed").await;
    assert!(lasting.grant.record().revoked);
}

#[tokio::test]
async fn the_providers_command_says_what_follows_a_lost_reply() {
    let home = Home::empty();
    let listed = async || -> Vec<Value> {
        serde_json::from_str(&home.run(&["providers", "--json"]).await.succeeded()).unwrap()
    };
    assert!(listed().await.len() >= 30, "with no config, it lists the presets");

    let table = |name, contract| {
        format!(
            "[providers.{name}]
            preset = 'auth0'
            base_url = 'https://acme.example'
            client_id = 'abc'
            client_secret = 'hush-hush'
            {contract}\n"
        )
    };
    home.write("token-ledger.toml", &(table("forgiving", "grace = '30s'") + &table("strict", "")));

    let providers = listed().await;
    assert!(text(&providers[0]["after_lost_reply"]).starts_with("Resent promptly"), "{providers:?}");
    assert!(text(&providers[1]["after_lost_reply"]).starts_with("Held"), "{providers:?}");
    let printed = home.run(&["providers"]).await.succeeded();
    assert!(printed.contains("forgiving") && !printed.contains("hush-hush"), "{printed}");
}
