//! An HTTP client that sends each request at most once, and knows when it sent nothing.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::future::BoxFuture;
use ledger::Cause;
use reqwest::{
    Client, ClientBuilder, Request, Response,
    header::{ACCEPT, CONNECTION, HeaderMap, HeaderValue},
    redirect, retry,
};
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider};
use tokio::time::{Instant, error::Elapsed, timeout, timeout_at};

use super::{
    address::is_loopback,
    compression::{MAX_ENCODED_BYTES, decompress},
    reply::Reply,
    settings::Settings,
};
use crate::{Contract, Socket};

/// A server that closes an idle connection as we write to it looks just like one that lost its reply.
const MAX_IDLE: Duration = Duration::from_millis(250);
const FINAL_POLL: Duration = Duration::from_millis(250);
/// Keep-alive probes stop a NAT from forgetting a connection while its reply is awaited.
const KEEPALIVE_AFTER: Duration = Duration::from_secs(15);
/// Linux allows 127 at most.
const KEEPALIVE_PROBES: u32 = 120;

/// Read once, however many providers there are, and not at all unless one needs them.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        tracing::warn!(
            "this system trusts no certificate authority: install its CA bundle, or set `ca_file`"
        );
    }
    Arc::new(roots)
});

/// Makes ring the process's TLS cryptography, unless one has been chosen already, and returns the choice.
pub fn install_crypto() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds without a second C library"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("one was just installed").clone()
}

/// Sends requests to one provider. The simulation has an implementation in memory.
pub trait Http: Send + Sync {
    /// Fails with [`Cause::Unreachable`] only if no byte of the request left. Once a reply has begun, it is
    /// returned as far as it came.
    fn send(&self, request: Request, socket: Socket, wait: Duration) -> BoxFuture<'_, Result<Reply, Cause>>;
}

pub struct Clients {
    pooled: Client,
    /// Has no pool, so it neither takes an idle connection nor leaves one.
    fresh: Client,
}

impl Http for Clients {
    fn send(
        &self,
        mut request: Request,
        socket: Socket,
        wait: Duration,
    ) -> BoxFuture<'_, Result<Reply, Cause>> {
        Box::pin(async move {
            let deadline = Instant::now() + wait;
            let client = match socket {
                Socket::Pooled => &self.pooled,
                Socket::Fresh => {
                    // The side that closes first keeps its port in TIME_WAIT. A server has only the one to keep.
                    request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                    &self.fresh
                }
            };
            // reqwest's errors print the URL, which can hold a connection's params, so they go no further.
            let mut response = match receive(deadline, client.execute(request)).await {
                Ok(Ok(response)) => response,
                Ok(Err(error)) if error.is_connect() => return Err(Cause::Unreachable),
                Ok(Err(_)) => return Err(Cause::ConnectionLost),
                Err(_) => return Err(Cause::NoAnswer),
            };
            let mut body = Vec::new();
            let read = receive(deadline, read_body(&mut response, &mut body)).await;
            Ok(decompress(Reply {
                status: response.status().as_u16(),
                headers: std::mem::take(response.headers_mut()),
                body,
                cut_by: read.unwrap_or(Err(Cause::NoAnswer)).err(),
            }))
        })
    }
}

impl Clients {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let endpoints = &settings.endpoints;
        let may_use_tls = endpoints.issuer.is_some() || endpoints.called().any(|url| url.scheme() == "https");
        let roots = match &settings.private_roots {
            Some(roots) => roots.clone(),
            None if may_use_tls => SYSTEM_ROOTS.clone(),
            None => Arc::new(RootCertStore::empty()),
        };
        let tls = ClientConfig::builder_with_provider(install_crypto())
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("TLS could not be set up: {error}"))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        // Clones of the TLS settings share one session cache, so a fresh connection resumes any session.
        let build = |builder: ClientBuilder| {
            let builder = builder.tls_backend_preconfigured(tls.clone());
            builder.build().map_err(|error| format!("no HTTP client could be made: {error}"))
        };
        Ok(Self {
            pooled: build(client(settings).pool_idle_timeout(MAX_IDLE))?,
            fresh: build(client(settings).pool_max_idle_per_host(0))?,
        })
    }
}

fn client(settings: &Settings) -> ClientBuilder {
    let builder = Client::builder()
        .retry(retry::never())
        .redirect(redirect::Policy::none())
        .http1_only()
        // A malformed header must not cost the token that follows it.
        .http1_ignore_invalid_headers_in_responses(true)
        .connect_timeout(settings.contract.lease() / 2)
        .user_agent(concat!("token-ledger/", env!("CARGO_PKG_VERSION")))
        .default_headers(HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]))
        .default_headers(settings.headers.clone());
    let builder = with_keepalive(builder, &settings.contract);
    if settings.endpoints.called().any(is_loopback) { builder.no_proxy() } else { builder }
}

/// By reqwest's defaults, the kernel drops a connection after 30 s of silence, and a late answer with it.
fn with_keepalive(builder: ClientBuilder, contract: &Contract) -> ClientBuilder {
    let silence = contract.timeout.max(contract.lease() + contract.late_answer_wait) + MAX_IDLE + FINAL_POLL;
    let interval = Duration::from_secs(silence.as_secs() / u64::from(KEEPALIVE_PROBES) + 1);
    // No longer than that: a closed socket keeps retransmitting, and could deliver a token after we gave up.
    #[cfg(any(target_os = "android", target_os = "fuchsia", target_os = "linux"))]
    let builder = builder.tcp_user_timeout(silence);
    builder
        .tcp_keepalive(KEEPALIVE_AFTER)
        .tcp_keepalive_interval(interval.max(KEEPALIVE_AFTER))
        .tcp_keepalive_retries(KEEPALIVE_PROBES)
}

/// A process that wakes from a long pause finds its deadline passed and the reply waiting in the socket, and the
/// timer is the quicker of the two. So the reply is always polled a little longer.
async fn receive<T>(deadline: Instant, reply: impl Future<Output = T>) -> Result<T, Elapsed> {
    let mut reply = std::pin::pin!(reply);
    match timeout_at(deadline, &mut reply).await {
        Err(_) => timeout(FINAL_POLL, reply).await,
        received => received,
    }
}

async fn read_body(response: &mut Response, body: &mut Vec<u8>) -> Result<(), Cause> {
    while let Some(chunk) = response.chunk().await.map_err(|_| Cause::ConnectionLost)? {
        let room = MAX_ENCODED_BYTES - body.len();
        body.extend_from_slice(chunk.get(..room).unwrap_or(&chunk));
        if chunk.len() > room {
            return Err(Cause::Unreadable);
        }
    }
    Ok(())
}
