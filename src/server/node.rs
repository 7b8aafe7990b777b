//! One node: its parts started in order, and stopped so that nothing in flight is lost.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use api::{App, Listener};
use ledger::{Ledger, Token, audit::Checkpointer};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use projector::{NatsSettings, Projector};
use refresher::Refresher;
use tokio::{sync::watch, task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::config::Config;

/// Signing the last events and handing projections over can be left to others, if Postgres does not answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Server {
    /// As reached from this machine.
    pub url: String,
    listening_at: String,
    app: Arc<App>,
    checkpointer: Checkpointer,
    http: JoinHandle<()>,
    shutdown_wait: Duration,
}

pub struct Parts<'a> {
    pub listener: Listener,
    pub ledger: Ledger,
    pub data_dir: &'a Path,
    pub config: Config,
    pub admin_key: Token,
}

impl Server {
    pub async fn start(Parts { listener, ledger, data_dir, config, admin_key }: Parts<'_>) -> Result<Self> {
        // Events name their senders by this id.
        tracing::info!("this node is {}", ledger.node());
        let metrics = record_metrics()?;
        let nats = Some(config.nats).filter(NatsSettings::is_set);
        let projector = Projector::start(ledger.clone(), nats, config.recipients).await?;

        let refresher = Refresher::start(ledger.clone(), config.providers, data_dir).await;
        let refresher =
            refresher.with_context(|| format!("cannot use the spool in {}", data_dir.display()))?;

        let scheme = if listener.tls.is_some() { "https" } else { "http" };
        let address = listener.socket.local_addr()?;
        let (url, listening_at) =
            (format!("{scheme}://{}", reachable(address)), format!("{scheme}://{address}"));
        let app = Arc::new(App {
            ledger,
            refresher,
            projector,
            worker: api::WorkerThread::start()?,
            admin_key,
            caller_wait: config.caller_wait,
            consent: watch::Sender::new(config.consent.or_listening_at(&listening_at)),
            is_https: listener.tls.is_some() || listener.is_behind_tls_proxy,
            metrics,
            stopping: CancellationToken::new(),
        });
        Ok(Self {
            url,
            listening_at,
            checkpointer: Checkpointer::start(app.ledger.clone()),
            http: tokio::spawn(api::serve(listener, app.clone())),
            app,
            shutdown_wait: config.shutdown_wait,
        })
    }

    pub fn reload(&mut self, config: Config) {
        self.shutdown_wait = config.shutdown_wait;
        self.app.refresher.set_providers(config.providers);
        self.app.consent.send_replace(config.consent.or_listening_at(&self.listening_at));
        self.app.projector.set_recipients(config.recipients);
    }

    /// Requests in flight finish first, since they may begin attempts; then every attempt is saved. The database is
    /// waited for until `shutdown_wait` has passed. Fails if replies stay in the spool.
    pub async fn stop(self) -> Result<()> {
        self.app.stopping.cancel();
        let (refresher, wait) = (self.app.refresher.clone(), self.shutdown_wait);
        let timer = tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            refresher.stop_waiting_for_the_database();
        });
        let _ = self.http.await;
        let unsaved = self.app.refresher.drain().await;
        timer.abort();

        let close = async {
            self.checkpointer.stop().await;
            self.app.projector.stop().await;
            self.app.ledger.close().await;
        };
        if !self.app.ledger.is_on_postgres() {
            close.await;
        } else if timeout(CLOSE_TIMEOUT, close).await.is_err() {
            tracing::warn!("stopping without the database's answer");
        }
        ensure!(
            unsaved == 0,
            "replies that the database has not taken stay in the spool: {unsaved}. Keep this node's data \
             directory, and start it again to save them"
        );
        Ok(())
    }
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}

fn record_metrics() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new()
        .set_buckets(&[0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 150.0])?
        .set_buckets_for_metric(Matcher::Suffix("_size".to_owned()), &[1.0, 4.0, 16.0, 64.0, 256.0])?
        .install_recorder()?;
    let upkeep = handle.clone();
    // Samples pile up until they are scraped or this is run.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}
