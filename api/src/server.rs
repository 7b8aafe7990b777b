//! Accepting connections up to a limit, and stopping without cutting a request off.

use std::{sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::task::TaskTracker;

use crate::{
    app::App,
    http::{Admission, HttpConnections, REQUEST_TIMEOUT},
    tls::Tls,
};

pub const DEFAULT_MAX_CONNECTIONS: usize = 10_000;
/// Connections past the limit that are being told so. Any more wait in the kernel's backlog.
const REFUSALS_AT_ONCE: usize = 64;
/// A client that reads nothing for this long has gone.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<Arc<Tls>>,
    /// The operator says that a proxy ends TLS.
    pub is_behind_tls_proxy: bool,
    pub max_connections: usize,
}

impl From<TcpListener> for Listener {
    fn from(socket: TcpListener) -> Self {
        Self { socket, tls: None, is_behind_tls_proxy: false, max_connections: DEFAULT_MAX_CONNECTIONS }
    }
}

/// Serves until `app.stopping` is cancelled, then finishes the requests in flight.
pub async fn serve(Listener { socket, tls, max_connections, .. }: Listener, app: Arc<App>) {
    let stopping = app.stopping.clone();
    // A quarter of the connections is left for callers whom no provider holds up, and who hold no event stream.
    app.refresher.limit_waiting_callers(max_connections.div_ceil(4));
    let connections = Arc::new(HttpConnections::new(app, max_connections / 2));
    let open = Arc::new(Semaphore::new(max_connections + REFUSALS_AT_ONCE));
    let served = Arc::new(Semaphore::new(max_connections));
    let tasks = TaskTracker::new();

    let next = async || (open.clone().acquire_owned().await, accept(&socket).await);
    while let Some((descriptor, stream)) = stopping.run_until_cancelled(next()).await {
        let permit = served.clone().try_acquire_owned();
        let admission = if permit.is_ok() { Admission::Served } else { Admission::Refused };
        let (connections, tls) = (connections.clone(), tls.as_deref().map(Tls::acceptor));
        tasks.spawn(async move {
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(WRITE_TIMEOUT));
            connections.serve(Box::pin(stream), tls, admission).await;
            drop((descriptor, permit));
        });
    }
    drop(socket);
    tasks.close();
    let _ = timeout(REQUEST_TIMEOUT, tasks.wait()).await;
}

async fn accept(socket: &TcpListener) -> TcpStream {
    loop {
        match socket.accept().await {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                return stream;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
