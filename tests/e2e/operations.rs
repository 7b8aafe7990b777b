//! The routes for probes, Prometheus and client generators, none of which needs a key.

use crate::support::{Cluster, Store};

on_both_stores!(a_started_node_is_healthy_and_ready);

async fn a_started_node_is_healthy_and_ready(store: Store) {
    let cluster = Cluster::start(store).await;

    for probe in ["/healthz", "/readyz"] {
        cluster.api().without_key().get(probe).await.expect(200);
    }
}

#[tokio::test]
async fn metrics_count_exchanges_and_name_no_connection() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail:user@example.com").await;
    for generation in 1..=3 {
        mail.assert_survived(generation).await;
    }

    let metrics = cluster.api().without_key().get("/metrics").await;

    assert!(metrics.header("Content-Type").starts_with("text/plain"));
    let counts_them = |line: &str| line.contains(r#"provider="sandbox""#) && line.ends_with(" 3");
    assert!(metrics.body.lines().any(counts_them), "{}", metrics.body);
    assert!(!metrics.body.contains("example.com") && !metrics.body.contains(&mail.id), "{}", metrics.body);
}

#[tokio::test]
async fn the_openapi_document_has_every_route() {
    let cluster = Cluster::start(Store::Sqlite).await;

    let document = cluster.api().without_key().get("/openapi.json").await.expect(200);

    let anonymous = |part| if str::starts_with(part, '{') { "{}" } else { part };
    let mut documented = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path.split('/').map(anonymous).collect::<Vec<_>>().join("/");
        documented.extend(operations.as_object().unwrap().keys().map(|method| format!("{method} {path}")));
    }
    for route in [
        "get /v1/connections",
        "put /v1/connections/{}",
        "get /v1/connections/{}",
        "delete /v1/connections/{}",
        "get /v1/connections/{}/token",
        "post /v1/connections/{}/refresh",
        "post /v1/connections/{}/revoke",
        "post /v1/connections/{}/activate",
        "get /v1/connections/{}/events",
        "get /v1/incidents",
        "get /v1/keys",
        "post /v1/keys",
        "delete /v1/keys/{}",
    ] {
        assert!(documented.contains(&route.into()), "{route} is not in {documented:#?}");
    }
}
