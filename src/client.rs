//! How the commands find a server and speak to it.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, builder::BoolishValueParser};
use ledger::{Tenant, Token};
use refresher::provider::is_loopback;
use reqwest::{Certificate, Method, RequestBuilder, Response, redirect::Policy};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{credentials, listening::DEFAULT_ADDRESS, settings::DataDir};

/// Far beyond the server's own limit on a request.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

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
            Err(_) if is_loopback(&url) => credentials::ADMIN.existing()?.map(|(key, _)| key),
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
        Ok(Client { tenant: self.tenant, ..Client::new(url, key, roots.transpose()?)? })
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
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Problem {
    pub code: String,
    detail: String,
}

impl Problem {
    /// Whether the server refused only because it cannot take the request just now.
    pub fn is_transient(error: &anyhow::Error) -> bool {
        let code = error.downcast_ref::<Self>().map(|problem| problem.code.as_str());
        matches!(code, Some("overloaded" | "store_unavailable" | "too_many_streams"))
    }
}

impl Client {
    /// Without `roots`, it trusts the system's certificate authorities.
    pub fn new(url: Url, key: Token, roots: Option<Vec<Certificate>>) -> Result<Self> {
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "the server's URL must begin with http:// or https://"
        );
        let mut http = reqwest::Client::builder().redirect(Policy::none()).read_timeout(READ_TIMEOUT);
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
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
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

    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    /// Repeats a bulk request, with each reply's `next` as its `cursor`, until there is none.
    pub async fn post_pages(
        &self,
        path: &[&str],
        mut body: Value,
        mut visit: impl FnMut(Value),
    ) -> Result<()> {
        loop {
            let mut page = self.post(path, &body).await?;
            body["cursor"] = page["next"].take();
            visit(page);
            if body["cursor"].is_null() {
                return Ok(());
            }
        }
    }

    /// A list's items, from as many pages as it takes.
    pub async fn list(
        &self,
        path: &[&str],
        query: impl Serialize,
        limit: Option<usize>,
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let keep = |item| {
            items.push(item);
            Ok(())
        };
        self.each(path, query, limit, keep).await?;
        Ok(items)
    }

    /// Holds one page at a time, and carries on past short and empty ones.
    pub async fn each(
        &self,
        path: &[&str],
        query: impl Serialize,
        limit: Option<usize>,
        mut visit: impl FnMut(Value) -> Result<()>,
    ) -> Result<()> {
        let (mut limit, mut cursor) = (limit.unwrap_or(usize::MAX), None);
        while limit > 0 {
            let paging = (("limit", limit.min(1000)), ("cursor", cursor));
            let request = self.request(Method::GET, path).query(&query).query(&paging);
            let page: Page = self.send(request).await?.json().await?;
            limit = if page.next.is_some() { limit.saturating_sub(page.items.len()) } else { 0 };
            page.items.into_iter().try_for_each(&mut visit)?;
            cursor = page.next;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Value>,
    next: Option<String>,
}

/// Moves a list out of a reply. A field that is missing gives an empty one.
pub fn take_list(item: &mut Value, field: &str) -> Vec<Value> {
    item.get_mut(field).and_then(|list| serde_json::from_value(list.take()).ok()).unwrap_or_default()
}
