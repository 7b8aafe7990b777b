//! Accepting connections, bounding each request, and stopping without cutting one off.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::timeout};

use crate::{App, problem::Code, routes};

/// No caller waits longer than this, whatever is stuck.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than common clients and proxies keep an idle connection, so that they close it and we do not.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// Serves until `app.stopping` is cancelled, then finishes the requests in hand.
pub async fn serve(listener: TcpListener, app: App) {
    let stopping = app.stopping.clone();
    let router = TowerToHyperService::new(routes::all(Arc::new(app)));
    let service = service_fn(move |request| {
        let response = timeout(REQUEST_TIMEOUT, router.call(request));
        async {
            Ok::<_, Infallible>(finish(
                response.await.map_or_else(|_| timed_out(), IntoResponse::into_response),
            ))
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);

    let connections = GracefulShutdown::new();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service.clone())));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    let _ = timeout(REQUEST_TIMEOUT, connections.shutdown()).await;
}

/// Waits for providers have shorter limits of their own, so this is the database.
fn timed_out() -> Response {
    let detail =
        "The database did not answer in time. A change may still take effect; repeating the request is safe.";
    Code::StoreUnavailable.because(detail).into_response()
}

fn finish(mut response: Response) -> Response {
    metrics::counter!("token_ledger_http_requests_total", "status" => response.status().as_str().to_owned())
        .increment(1);
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
