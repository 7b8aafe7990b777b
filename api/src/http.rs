//! One HTTP connection's requests, each bounded in time and in memory.

use std::{
    convert::Infallible,
    future::pending,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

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
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{
    app::App,
    bodies::Bodies,
    input::header_text,
    problem::{Code, Problem},
    routes,
};

/// No caller waits longer than this, whatever is stuck.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than common clients and proxies keep an idle connection, so that they close it and we do not.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_HEADER_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Admission {
    Served,
    /// Past the limit on connections: its one request gets a 503.
    Refused,
}

impl Admission {
    /// For the TLS handshake and the first request's head.
    fn head_timeout(self) -> Duration {
        match self {
            Self::Served => REQUEST_TIMEOUT,
            Self::Refused => Duration::from_secs(1),
        }
    }
}

pub(crate) struct HttpConnections {
    router: TowerToHyperService<Router>,
    bodies: Bodies,
    stopping: CancellationToken,
}

impl HttpConnections {
    pub fn new(app: Arc<App>, max_streams: usize) -> Self {
        Self {
            stopping: app.stopping.clone(),
            router: TowerToHyperService::new(routes::all(app, max_streams)),
            bodies: Bodies::new(),
        }
    }

    pub async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        tls: Option<TlsAcceptor>,
        admission: Admission,
    ) {
        let begin_by = Instant::now() + admission.head_timeout();
        let Some(tls) = tls else { return self.serve_requests(stream, admission, begin_by).await };
        // Boxed, so that a plain connection does not pay for its size.
        Box::pin(async {
            let handshake = self.stopping.run_until_cancelled(timeout_at(begin_by, tls.accept(stream)));
            if let Some(Ok(Ok(stream))) = handshake.await {
                self.serve_requests(stream, admission, begin_by).await;
            }
        })
        .await;
    }

    async fn serve_requests(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        admission: Admission,
        begin_by: Instant,
    ) {
        let (has_begun, streaming) = (AtomicBool::new(false), Notify::new());
        let service = service_fn(|request| {
            has_begun.store(true, Relaxed);
            async {
                let response = finish(self.answer(request, admission).await.into_response());
                if header_text(response.headers(), header::CONTENT_TYPE) == Some("text/event-stream") {
                    streaming.notify_one();
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));

        let is_silent = async {
            sleep_until(begin_by).await;
            if has_begun.load(Relaxed) {
                pending::<()>().await;
            }
        };
        // A token of its own, since each poll of one takes its lock.
        let stopping = self.stopping.child_token();
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = is_silent => return,
            () = stopping.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        tokio::select! {
            biased;
            _ = connection => {}
            // An event stream whose reader is stuck would never end by itself.
            () = streaming.notified() => {}
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        admission: Admission,
    ) -> Result<Response, Problem> {
        if admission == Admission::Refused {
            return Err(Code::Overloaded
                .because("This node has all the connections that it takes. Try again shortly."));
        }
        let _permit = self.bodies.admit(&mut request)?;
        let response = timeout(REQUEST_TIMEOUT, self.router.call(request.map(Body::new))).await;
        Ok(response.map_err(|_| timed_out())?.into_response())
    }
}

/// Waits for providers have shorter limits of their own, so this is the database.
fn timed_out() -> Problem {
    Code::StoreUnavailable.because(
        "The database did not answer in time. A change may still take effect; repeating the request is safe.",
    )
}

fn finish(mut response: Response) -> Response {
    metrics::counter!("token_ledger_http_requests_total", "status" => response.status().as_str().to_owned())
        .increment(1);
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
