//! How the commands find a server and speak to it.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, builder::BoolishValueParser};
use ledger::{Tenant, Token};
use refresher::provider::is_loopback;
use reqwest::{Certificate, Method, RequestBuilder, Response, redirect::Policy};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::{credentials, listening::DEFAULT_ADDRESS, settings::DataDir};

/// Far beyond the server's own limit on a request.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Remote {
    /// The server; its key is read from TOKEN_LEDGER_API_KEY [default: the local server and its admin key]
    #[arg(long, env = "TOKEN_LEDGER_URL", global = true)]
    url: Option<Url>,
    /// The tenant for the server's admin key to act on
    #[arg(long, env = "TOKEN_LEDGER_TENANT", global = true)]
    tenant: Option<Tenant>,
    /// Trust the certificate authorities in this PEM file, in place of the system's
    #[arg(long, env = "TOKEN_LEDGER_CA_FILE", value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
    /// Send the key and any tokens unencrypted to another machine
    #[arg(long, env = "TOKEN_LEDGER_ALLOW_PLAIN_HTTP", global = true, value_parser = BoolishValueParser::new())]
    allow_plain_http: bool,
    #[command(flatten)]
    data_dir: DataDir,
}

impl Remote {
    pub fn client(self) -> Result<Client> {
        let url = match self.url {
            Some(url) => url,
            None => {
                let announced = self.data_dir.url_file().ok().and_then(|file| fs::read_to_string(file).ok());
                announced.unwrap_or_else(|| format!("http://{DEFAULT_ADDRESS}")).parse()?
            }
        };
        let key = match std::env::var("TOKEN_LEDGER_API_KEY") {
            Ok(key) => Some(key.trim().into()),
            // This machine's admin key is not for other machines to see.
            Err(_) if is_loopback(&url) => credentials::existing_admin_key()?.map(|(key, _)| key),
            Err(_) => None,
        };
        let key = key.context(
            "no API key: set TOKEN_LEDGER_API_KEY, or start a local server with `token-ledger serve`",
        )?;
        ensure!(
            url.scheme() != "http" || is_loopback(&url) || self.allow_plain_http,
            "http:// would send the key unencrypted; use https://, or pass --allow-plain-http on a network that you trust"
        );
        let roots = self.ca_file.as_deref().map(|file| {
            read_roots(file).with_context(|| format!("cannot use {} as --ca-file", file.display()))
        });
        Ok(Client { tenant: self.tenant, ..Client::trusting(roots.transpose()?, url, key)? })
    }
}

fn read_roots(file: &Path) -> Result<Vec<Certificate>> {
    let roots = Certificate::from_pem_bundle(&fs::read(file)?)?;
    ensure!(!roots.is_empty(), "it holds no certificate in PEM");
    Ok(roots)
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: Token,
    tenant: Option<Tenant>,
}

/// The server's refusal.
#[derive(Debug, Deserialize)]
pub struct Problem {
    pub code: String,
    detail: String,
}

impl Problem {
    /// Whether the server refused only because it cannot take the request just now.
    pub fn may_pass(error: &anyhow::Error) -> bool {
        let code = error.downcast_ref::<Self>().map(|problem| problem.code.as_str());
        matches!(code, Some("overloaded" | "store_unavailable" | "too_many_streams"))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.detail)
    }
}

impl std::error::Error for Problem {}

impl Client {
    pub fn new(url: Url, key: Token) -> Result<Self> {
        Self::trusting(None, url, key)
    }

    fn trusting(roots: Option<Vec<Certificate>>, url: Url, key: Token) -> Result<Self> {
        if !matches!(url.scheme(), "http" | "https") {
            bail!("the server's URL must begin with http:// or https://");
        }
        let mut http = reqwest::Client::builder().redirect(Policy::none()).read_timeout(SILENCE);
        if is_loopback(&url) {
            http = http.no_proxy();
        }
        // Plain HTTP needs no roots, and loading the system's is most of a command's running time.
        if let Some(roots) = roots.or_else(|| (url.scheme() == "http").then(Vec::new)) {
            http = http.tls_certs_only(roots);
        }
        Ok(Self { http: http.build()?, url, key, tenant: None })
    }

    /// A request for `/v1/` and these path segments, each of them escaped.
    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, Option<&str>)]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        for (key, value) in query.iter().filter_map(|(key, value)| Some((key, (*value)?))) {
            url.query_pairs_mut().append_pair(key, value);
        }
        let request = self.http.request(method, url).bearer_auth(self.key.expose());
        match &self.tenant {
            Some(tenant) => request.header("Token-Ledger-Tenant", tenant.as_str()),
            None => request,
        }
    }

    /// Any answer but a success is an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let unreachable = || format!("no answer from {}; is `token-ledger serve` running there?", self.url);
        let response = request.send().await.map_err(reqwest::Error::without_url).with_context(unreachable)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(response
                .json::<Problem>()
                .await
                .map_or_else(|_| anyhow!("{} answered {status}", self.url), Into::into)),
        }
    }

    pub async fn json(&self, request: RequestBuilder) -> Result<Value> {
        Ok(self.send(request).await?.json().await?)
    }

    pub async fn get(&self, path: &[&str], query: &[(&str, Option<&str>)]) -> Result<Value> {
        self.json(self.request(Method::GET, path, query)).await
    }

    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value> {
        self.json(self.request(Method::POST, path, &[]).json(body)).await
    }

    /// A list's items, from as many pages as it takes.
    pub async fn list(
        &self,
        path: &[&str],
        query: &[(&str, Option<&str>)],
        limit: Option<usize>,
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let keep = |item| {
            items.push(item);
            Ok(())
        };
        self.each(path, query, limit.unwrap_or(usize::MAX), keep).await?;
        Ok(items)
    }

    /// Holds one page at a time, and carries on past short and empty ones.
    pub async fn each(
        &self,
        path: &[&str],
        query: &[(&str, Option<&str>)],
        mut limit: usize,
        mut visit: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        while limit > 0 {
            let size = limit.min(1000).to_string();
            let query = [query, &[("limit", Some(&size)), ("cursor", cursor.as_deref())]].concat();
            let page: Page = serde_json::from_value(self.get(path, &query).await?)?;
            limit = if page.next.is_some() { limit.saturating_sub(page.items.len()) } else { 0 };
            page.items.into_iter().try_for_each(&mut visit)?;
            cursor = page.next;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Page {
    pub items: Vec<Value>,
    pub next: Option<String>,
}
