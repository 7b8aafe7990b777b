//! The state that handlers share.

use std::{sync::Arc, time::Duration};

use ledger::{Ledger, Token};
use metrics_exporter_prometheus::PrometheusHandle;
use projector::Projector;
use refresher::Refresher;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{consent_settings::ConsentSettings, worker::WorkerThread};

pub struct App {
    pub ledger: Ledger,
    pub refresher: Arc<Refresher>,
    pub projector: Projector,
    pub worker: WorkerThread,
    pub admin_key: Token,
    /// How long a caller waits for a refresh.
    pub caller_wait: Duration,
    /// Replaced when the config is reloaded.
    pub consent: watch::Sender<ConsentSettings>,
    /// Whether clients reach this node by HTTPS, which ends here or at a proxy.
    pub is_https: bool,
    pub metrics: PrometheusHandle,
    pub stopping: CancellationToken,
}

pub(crate) type Shared = axum::extract::State<Arc<App>>;
