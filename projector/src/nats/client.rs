//! The settings for NATS, and the client's options that follow from them.

use std::{path::PathBuf, time::Duration};

use async_nats::{ConnectOptions, jetstream};
use ledger::Token;
use percent_encoding::percent_decode_str;
use url::Url;

use super::names::NatsNames;
use crate::error::Error;

/// Shorter than the cursor's lease, so that a stalled publisher gives up before another begins.
pub(super) const ACK_TIMEOUT: Duration = Duration::from_secs(2);

/// Replicas and retention apply only when the stream or the bucket has to be made.
pub struct NatsSettings {
    /// One or more, with commas between. They may hold a password.
    pub url: Token,
    /// In place of any in the URL.
    pub credentials: Option<NatsCredentials>,
    pub ca_file: Option<PathBuf>,
    /// The files of a certificate and of its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    pub names: NatsNames,
    pub replicas: usize,
    /// Zero keeps messages for good.
    pub retention: Duration,
    pub max_bytes: Option<i64>,
}

pub enum NatsCredentials {
    Password {
        user: String,
        password: Token,
    },
    Token(Token),
    /// The text of a `.creds` file: a user's JWT and seed.
    Jwt(Token),
}

impl NatsSettings {
    /// With no URL, the feeds are served over HTTP alone.
    pub fn is_set(&self) -> bool {
        !self.url.expose().is_empty()
    }
}

pub(super) fn context(client: async_nats::Client) -> jetstream::Context {
    jetstream::ContextBuilder::new().timeout(ACK_TIMEOUT).ack_timeout(ACK_TIMEOUT).build(client)
}

pub(super) fn options(settings: &mut NatsSettings) -> Result<(Vec<String>, ConnectOptions), Error> {
    let (servers, in_url) = split_credentials(settings.url.expose())?;
    let mut options = ConnectOptions::new()
        .name("token-ledger")
        .reconnect_delay_callback(|tries| Duration::from_millis((tries as u64 * 100).min(2000)))
        .ping_interval(Duration::from_secs(10))
        .require_tls(settings.ca_file.is_some() || settings.client_certificate.is_some());
    options = match settings.credentials.take().or(in_url) {
        None => options,
        Some(NatsCredentials::Token(token)) => options.token(token.expose().to_owned()),
        Some(NatsCredentials::Password { user, password }) => {
            options.user_and_password(user, password.expose().to_owned())
        }
        Some(NatsCredentials::Jwt(text)) => options.credentials(text.expose()).map_err(|_| {
            Error::nats("credentials_file: expected a user's JWT and seed, as `nsc` writes them")
        })?,
    };
    if let Some(file) = settings.ca_file.take() {
        options = options.add_root_certificates(file);
    }
    if let Some((certificate, key)) = settings.client_certificate.take() {
        options = options.add_client_certificate(certificate, key);
    }
    Ok((servers, options))
}

/// The client logs its URLs, so the credentials go to it apart.
fn split_credentials(urls: &str) -> Result<(Vec<String>, Option<NatsCredentials>), Error> {
    let (mut servers, mut credentials) = (Vec::new(), None);
    for text in urls.split(',') {
        let url =
            Url::parse(text).ok().filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host());
        let mut url =
            url.ok_or_else(|| Error::nats("expected a URL such as nats://host:4222 or tls://host:4222"))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        credentials = credentials.or(match (url.username(), url.password()) {
            ("", _) => None,
            (token, None) => Some(NatsCredentials::Token(decoded(token).into())),
            (user, Some(password)) => {
                Some(NatsCredentials::Password { user: decoded(user), password: decoded(password).into() })
            }
        });
        let _ = (url.set_username(""), url.set_password(None));
        servers.push(url.into());
    }
    Ok((servers, credentials))
}
