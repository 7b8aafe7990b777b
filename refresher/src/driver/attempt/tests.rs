//! A panic in a metric must not cost the reply that it counts.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use ledger::{Database, Generation, Ledger, Location, MasterKey, Tenant};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use sandbox::Behaviour;

use super::*;
use crate::{Connected, Offer, Precondition, provider::Provider};

#[derive(Default)]
struct PanicsOnce(AtomicBool);

impl Recorder for PanicsOnce {
    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        if key.name() == "token_ledger_exchange_seconds" && !self.0.swap(true, Ordering::Relaxed) {
            panic!("a bug in the attempt's task");
        }
        Histogram::noop()
    }

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}

/// What five callers get when their shared attempt panics, and how often the provider saw their token.
async fn after_a_panic() -> (Vec<Result<Stored, Refusal>>, u32) {
    let recorder = PanicsOnce::default();
    let _on_this_thread = metrics::set_default_local_recorder(&recorder);
    let dir = tempfile::TempDir::new().unwrap();
    let sandbox = sandbox::Provider::start(Behaviour::default()).await.unwrap();
    let grant = sandbox.grant();

    let config = sandbox.config("acme") + "timeout = '2s'\n";
    let table = config.parse::<toml::Table>().unwrap()["providers"]["acme"].as_table().unwrap().clone();
    let provider = Provider::new("acme".parse().unwrap(), table, dir.path()).unwrap();
    let offer = Offer {
        provider: provider.name().clone(),
        refresh_token: Some(grant.tokens().refresh_token.into()),
        ..Offer::default()
    };
    let database = Database::open(&Location::Sqlite(dir.path().join("ledger.db"))).await.unwrap();
    let ledger = Ledger::open(database, &MasterKey::generate()).await.unwrap();
    let refresher = Refresher::start(ledger, vec![provider], dir.path()).await.unwrap();
    let (tenant, name) = (Tenant::default(), "mail".parse().unwrap());
    let connected = refresher.connect(&tenant, &name, &offer, &Precondition::None, Actor::Admin).await;
    let Ok(Connected::Created(record)) = connected else { panic!("the connection is new") };

    let patience = Duration::from_secs(45);
    let replies =
        join_all((0..5).map(|_| refresher.refresh(record.clone(), None, Actor::Admin, patience))).await;
    refresher.drain().await;
    assert!(recorder.0.load(Ordering::Relaxed), "the metric was never recorded");
    (replies, grant.record().presented[0])
}

#[tokio::test]
async fn a_panic_in_a_metric_loses_no_token() {
    let (replies, sends) = after_a_panic().await;

    assert!(replies.into_iter().all(|reply| reply.unwrap().state.generation == Generation(2)));
    assert_eq!(sends, 1);
}
