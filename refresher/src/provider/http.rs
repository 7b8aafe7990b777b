//! An HTTP client that sends each request at most once, and knows when it sent nothing.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use ledger::Cause;
use reqwest::{
    Client, Request, Response,
    header::{ACCEPT, HeaderMap, HeaderValue},
    redirect, retry,
};
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider};
use tokio::time::{Instant, error::Elapsed, timeout, timeout_at};

use super::{address::is_loopback, reply::Reply, settings::Settings};

pub const MAX_REPLY_BYTES: usize = 1 << 20;
/// A server that closes an idle connection as we write to it looks just like one that lost its reply.
const MAX_IDLE: Duration = Duration::from_millis(250);
const LAST_LOOK: Duration = Duration::from_millis(250);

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

pub struct Http(Client);

impl Http {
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
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .retry(retry::never())
            .redirect(redirect::Policy::none())
            .http1_only()
            // A malformed header must not cost the token that follows it.
            .http1_ignore_invalid_headers_in_responses(true)
            .pool_idle_timeout(MAX_IDLE)
            .connect_timeout(settings.contract.lease() / 2)
            .user_agent(concat!("token-ledger/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]))
            .default_headers(settings.headers.clone());
        if endpoints.called().any(is_loopback) {
            builder = builder.no_proxy();
        }
        builder.build().map(Self).map_err(|error| format!("no HTTP client could be made: {error}"))
    }

    /// Fails with [`Cause::Unreachable`] only if no byte of the request left. Once a reply has begun, it is
    /// returned as far as it came.
    pub async fn send(&self, request: Request, patience: Duration) -> Result<Reply, Cause> {
        let deadline = Instant::now() + patience;
        // reqwest's errors print the URL, which can hold a connection's params, so they go no further.
        let mut response = match listen(deadline, self.0.execute(request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if error.is_connect() => return Err(Cause::Unreachable),
            Ok(Err(_)) => return Err(Cause::ConnectionLost),
            Err(_) => return Err(Cause::NoAnswer),
        };
        let mut body = Vec::new();
        let read = listen(deadline, read_body(&mut response, &mut body)).await;
        Ok(Reply {
            status: response.status().as_u16(),
            headers: std::mem::take(response.headers_mut()),
            body,
            cut_by: read.unwrap_or(Err(Cause::NoAnswer)).err(),
        })
    }
}

/// A process that wakes from a long pause finds its deadline passed and the reply waiting in the socket, and the
/// timer is the quicker of the two. So the reply always gets a last look.
async fn listen<T>(deadline: Instant, reply: impl Future<Output = T>) -> Result<T, Elapsed> {
    let mut reply = std::pin::pin!(reply);
    match timeout_at(deadline, &mut reply).await {
        Err(_) => timeout(LAST_LOOK, reply).await,
        heard => heard,
    }
}

async fn read_body(response: &mut Response, body: &mut Vec<u8>) -> Result<(), Cause> {
    while let Some(chunk) = response.chunk().await.map_err(|_| Cause::ConnectionLost)? {
        let room = MAX_REPLY_BYTES - body.len();
        body.extend_from_slice(chunk.get(..room).unwrap_or(&chunk));
        if chunk.len() > room {
            return Err(Cause::Unreadable);
        }
    }
    Ok(())
}
