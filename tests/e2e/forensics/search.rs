use sandbox::{Behaviour, Provider};
use serde_json::{Value, json};

use super::{run_json, service, shell};
use crate::support::{Cluster, Connection, Setup, Store, column, text};

on_both_stores!(events_are_found_by_type_provider_and_key_inside_the_tenant);

async fn events_are_found_by_type_provider_and_key_inside_the_tenant(store: Store) {
    let other = Provider::start(Behaviour::default()).await.unwrap();
    let cluster = Setup::on(store).provider(&other.config("sand")).start().await;
    let (api, south) = (cluster.api(), cluster.api().for_tenant("south"));
    let mail = cluster.connect("mail").await;
    let files = Connection::new(api.clone(), "files", other.grant()).with("provider", "sand").create().await;
    cluster.authorize("theirs").via(&south).create().await;
    let (key, keyed) = service(&cluster, 0).await;
    mail.via(&keyed).token().await.expect(200);
    files.via(&keyed).refresh().await.expect(200);
    let find =
        async |query: &str, field| column(&api.list(&format!("/v1/events?limit=1&{query}")).await, field);

    assert_eq!(find("type=Connected", "name").await, json!(["mail", "files"]));
    assert_eq!(find("provider=sand", "type").await, json!(["Connected", "Requested", "Sent", "Succeeded"]));
    assert_eq!(find(&format!("key={key}"), "type").await, json!(["KeyCreated", "Delivered", "Requested"]));
    assert_eq!(find("key=admin&provider=sandbox", "connection_id").await, json!([mail.id]));
    assert_eq!(column(&south.list("/v1/events").await, "name"), json!(["theirs"]));
    assert!(south.list(&format!("/v1/events?key={key}")).await.is_empty());

    let found: Vec<Value> = run_json(&cluster, &["replay", "--search", "--type", "Succeeded"]).await;
    assert_eq!(text(&found[0]["exchange"]["asked_by"]), key);
    let printed =
        shell(&cluster).run(&["replay", "--search", "--key", &key, "--limit", "2"]).await.succeeded();
    assert!(printed.contains("mail") && !printed.contains("files"), "{printed}");
}

#[tokio::test]
async fn a_mistaken_search_is_refused_and_not_answered_with_nothing() {
    let cluster = Cluster::start(Store::Sqlite).await;
    for (query, hint) in [
        ("type=revoked", "`Revoked`"),
        ("type=%00", "type"),
        ("key=billing", "key_"),
        ("since=today", "RFC 3339"),
        ("since=2021-01-01T00:00:00Z&until=2020-01-01T00:00:00Z", "until"),
        ("cursor=x", "cursor"),
    ] {
        let detail = cluster.api().get(&format!("/v1/events?{query}")).await.problem(400, "invalid_request");
        assert!(detail.contains(hint), "{query}: {detail}");
    }
    assert!(cluster.api().list(&format!("/v1/events?cursor={}", i64::MAX)).await.is_empty());
    shell(&cluster).run(&["replay", "mail", "--type", "Sent"]).await.failed_naming(&["--type"]);
    shell(&cluster).run(&["replay"]).await.failed_naming(&["--search"]);
}
