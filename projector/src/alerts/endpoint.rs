//! One owner's webhook, signed by the Standard Webhooks scheme.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use ledger::{InvalidValue, Tenant, Timestamp, Token};
use reqwest::{Certificate, Client, header::CONTENT_TYPE, redirect};
use ring::hmac;
use url::Url;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
const SHORTEST_KEY_BYTES: usize = 16;

pub struct EndpointSettings {
    /// It may hold a secret, so it is never logged.
    pub url: Url,
    pub secret: Token,
    /// PEM certificates to trust in place of the system's.
    pub private_roots: Option<String>,
    /// If given, it hears of these tenants only.
    pub tenants: Option<Vec<Tenant>>,
}

pub struct Endpoint {
    url: Url,
    key: hmac::Key,
    tenants: Option<Vec<Tenant>>,
    http: Client,
}

impl Endpoint {
    pub fn new(settings: EndpointSettings) -> Result<Self, InvalidValue> {
        let EndpointSettings { url, secret, private_roots, tenants } = settings;
        let mut http = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT)
            .user_agent(concat!("token-ledger/", env!("CARGO_PKG_VERSION")));
        if url.scheme() == "http" {
            http = http.no_proxy().tls_certs_only([]);
        } else if let Some(pem) = private_roots {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            http =
                http.tls_certs_only(roots.ok_or(InvalidValue("ca_file holds no certificate in PEM form"))?);
        }
        let http = http.build().map_err(|_| {
            InvalidValue("TLS cannot be set up; install the system's CA bundle, or set a valid ca_file")
        })?;
        Ok(Self { url, key: signing_key(&secret)?, tenants, http })
    }

    pub(super) fn serves(&self, tenant: &Tenant) -> bool {
        self.tenants.as_ref().is_none_or(|tenants| tenants.contains(tenant))
    }

    /// The error says what went wrong in our own words, since the client's would show the URL.
    pub(super) async fn deliver(&self, id: &str, body: &str, now: Timestamp) -> Result<(), String> {
        let seconds = now.ms() / 1000;
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", signature(&self.key, id, seconds, body))
            .body(body.to_owned());
        match request.send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("it answered {}", response.status())),
            Err(error) if error.is_timeout() => Err(format!("no answer in {TIMEOUT:?}")),
            Err(error) if error.is_connect() => {
                Err("cannot connect, or its certificate is not trusted".into())
            }
            Err(_) => Err("the connection broke".into()),
        }
    }
}

fn signing_key(secret: &Token) -> Result<hmac::Key, InvalidValue> {
    let encoded = secret.expose().strip_prefix("whsec_").unwrap_or(secret.expose());
    let bytes = BASE64_STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() >= SHORTEST_KEY_BYTES);
    bytes.map(|bytes| hmac::Key::new(hmac::HMAC_SHA256, &bytes)).ok_or(InvalidValue(
        "the webhook secret must be 16 bytes or more in base64, as from `echo whsec_$(openssl rand -base64 32)`",
    ))
}

fn signature(key: &hmac::Key, id: &str, seconds: i64, body: &str) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, format!("{id}.{seconds}.{body}").as_bytes())))
}
