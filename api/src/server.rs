//! Accepting connections, bounding each request, and stopping without cutting one off.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    http::{HeaderValue, Request, header},
    response::{IntoResponse, Response},
};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::{GracefulShutdown, Watcher},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Notify,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{App, problem::Code, routes};

/// No caller waits longer than this, whatever is stuck.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than common clients and proxies keep an idle connection, so that they close it and we do not.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// Serves until `app.stopping` is cancelled, then finishes the requests in hand.
pub async fn serve(listener: TcpListener, app: App) {
    let stopping = app.stopping.clone();
    let router = routes::all(Arc::new(app));
    let connections = GracefulShutdown::new();
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                tokio::spawn(converse(stream, router.clone(), connections.watcher(), stopping.clone()));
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

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    watcher: Watcher,
    stopping: CancellationToken,
) {
    let (router, streaming) = (TowerToHyperService::new(router), Notify::new());
    let service = service_fn(|request: Request<Incoming>| {
        let response = timeout(REQUEST_TIMEOUT, router.call(request.map(Body::new)));
        async {
            let response = finish(response.await.map_or_else(|_| timed_out(), IntoResponse::into_response));
            if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
                streaming.notify_one();
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    // An event stream whose reader is stuck would never end by itself.
    let is_cut_off = async {
        streaming.notified().await;
        stopping.cancelled().await;
    };
    tokio::select! {
        biased;
        _ = watcher.watch(http.serve_connection(TokioIo::new(stream), service)) => {}
        () = is_cut_off => {}
    }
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
