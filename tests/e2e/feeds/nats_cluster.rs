//! Publishing in order on each release of nats-server, alone and in a cluster.

use async_nats::jetstream::stream::Config;

use super::{assert_all_published, import};
use crate::support::{Cluster, Mishap, Nats, NatsRelay, NatsRelease, Setup, Store, eventually, until};

const STREAM: &str = "token-ledger.default.status.";
const BUCKET: &str = "$KV.";

/// Gives the ledger, which has then published all.
async fn assert_order_through_mishaps(nats: &Nats) -> (Cluster, NatsRelay) {
    let relay = NatsRelay::to(nats).await;
    let table = format!("nats = {{ url = '{}', replicas = {} }}", relay.url, nats.urls().len());
    let cluster = Setup::on(Store::Sqlite).setting(&table).start().await;
    cluster.connect("first").await;
    assert_all_published(&cluster, nats).await;

    let jetstream = nats.jetstream().await;
    for name in ["TOKEN_LEDGER", "KV_token-ledger-view"] {
        let stream = eventually(name, async || jetstream.get_stream(name).await.ok()).await;
        assert_eq!(stream.cached_info().config.num_replicas, nats.urls().len(), "{name}");
    }

    let mishaps = [
        (Mishap::Lost, STREAM),
        (Mishap::Overtaken, STREAM),
        (Mishap::Replaced, STREAM),
        (Mishap::Lost, BUCKET),
    ];
    for (round, (mishap, subjects)) in (0..).zip(mishaps) {
        relay.plan(mishap, subjects, 5);
        import(&cluster, round * 20..(round + 1) * 20).await;
        assert_all_published(&cluster, nats).await;
        assert!(relay.has_struck(), "{mishap:?}");
    }
    (cluster, relay)
}

#[tokio::test]
async fn one_old_server_gets_every_message_once_and_in_order() {
    assert_order_through_mishaps(&Nats::start().await).await;
}

#[tokio::test]
async fn one_current_server_gets_every_message_once_and_in_order() {
    assert_order_through_mishaps(&Nats::single(NatsRelease::Current, "").await).await;
}

#[tokio::test]
async fn the_oldest_cluster_gets_every_message_once_and_in_order() {
    assert_order_through_mishaps(&Nats::cluster(NatsRelease::Oldest).await).await;
}

#[tokio::test]
async fn a_cluster_that_remembers_rejected_ids_gets_every_message_once_and_in_order() {
    assert_order_through_mishaps(&Nats::cluster(NatsRelease::Older).await).await;
}

#[tokio::test]
async fn a_current_cluster_gets_every_message_once_and_in_order_also_without_its_leader() {
    let mut nats = Nats::cluster(NatsRelease::Current).await;
    let (mut cluster, _relay) = assert_order_through_mishaps(&nats).await;
    let node = &mut cluster.nodes[0];
    assert!(!node.home.run(&["doctor"]).await.succeeded().contains("allow_atomic"));
    node.home.set("TOKEN_LEDGER_NATS_URL", &nats.url());
    node.restart().await;

    nats.leader().await.kill().await;
    import(&cluster, 100..120).await;

    assert_all_published(&cluster, &nats).await;
}

/// As after an upgrade of NATS, or of a ledger that made its stream in 0.2.1.
#[tokio::test]
async fn a_current_cluster_s_stream_without_batches_is_written_one_by_one_and_doctor_says_so() {
    let nats = Nats::cluster(NatsRelease::Current).await;
    let subjects = vec!["token-ledger.>".into()];
    let config = Config { name: "TOKEN_LEDGER".into(), subjects, num_replicas: 3, ..Config::default() };
    let jetstream = nats.jetstream().await;
    until("the stream", async || jetstream.create_stream(&config).await.is_ok()).await;

    let (cluster, _relay) = assert_order_through_mishaps(&nats).await;

    assert!(cluster.nodes[0].home.run(&["doctor"]).await.succeeded().contains("allow_atomic"));
}
