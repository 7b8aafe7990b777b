//! npm's `oidc-provider`, and a user who signs in to it.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::{Process, http_client};

const CLIENT_ID: &str = "token-ledger";
const CLIENT_SECRET: &str = "secret-at-oidc-provider";
/// Never fetched: the code is read from the redirect itself.
const REDIRECT_URI: &str = "http://127.0.0.1/callback";
const PKCE_VERIFIER: &str = "a-verifier-that-is-at-least-forty-three-characters-long";

pub struct OidcProvider {
    address: Url,
    client: Client,
    _process: Process,
}

impl OidcProvider {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// `options` are those of `server.js`.
    pub async fn start_with(options: &[&str]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oidc-provider/server.js");
        let mut process = Process::spawn(
            Command::new("node").args([script, CLIENT_ID, CLIENT_SECRET, REDIRECT_URI]).args(options),
        );
        let address = process.announced("oidc-provider listening on ").await.parse().unwrap();
        Self { address, client: http_client(), _process: process }
    }

    /// The config keys of the client that has a secret.
    pub fn credentials() -> String {
        format!("client_id = '{CLIENT_ID}'\nclient_secret = '{CLIENT_SECRET}'\n")
    }

    /// One of the routes that `server.js` adds for tests.
    pub async fn ask(&self, path: &str) -> Value {
        self.client.get(self.url(path)).send().await.unwrap().json().await.unwrap()
    }

    /// Its table in the config, as provider `oidc`.
    pub fn config(&self) -> String {
        format!(
            "[providers.oidc]
            token_url = '{}'
            revocation_url = '{}'
            {}",
            self.url("/token"),
            self.url("/token/revocation"),
            Self::credentials(),
        )
    }

    /// Runs the authorization-code flow, and gives the token reply.
    pub async fn authorize(&self) -> Value {
        let mut request = self.url("/auth");
        request.query_pairs_mut().extend_pairs([
            ("client_id", CLIENT_ID),
            ("redirect_uri", REDIRECT_URI),
            ("response_type", "code"),
            ("scope", "openid offline_access"),
            ("prompt", "consent"),
            ("code_challenge_method", "S256"),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(PKCE_VERIFIER))),
        ]);
        let mut browser = Browser { client: self.client.clone(), cookies: BTreeMap::new() };
        let login = browser.open(request).await;
        let consent = browser.submit(login, &[("prompt", "login"), ("login", "user")]).await;
        let callback = browser.submit(consent, &[("prompt", "consent")]).await;
        let (_, code) = callback.query_pairs().find(|(name, _)| name == "code").expect("a code");

        let exchange = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", REDIRECT_URI),
            ("code_verifier", PKCE_VERIFIER),
        ];
        self.call("/token", &exchange).await
    }

    /// Presents a refresh token as another program would.
    pub async fn refresh(&self, refresh_token: &str) -> Value {
        self.call("/token", &[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await
    }

    pub async fn is_active(&self, token: &str) -> bool {
        self.call("/token/introspection", &[("token", token)]).await["active"] == true
    }

    /// Its own count of `exchanges`, `refusals` and `revoked_grants`.
    pub async fn record(&self) -> Value {
        self.ask("/record").await
    }

    async fn call(&self, path: &str, fields: &[(&str, &str)]) -> Value {
        let request =
            post_form(&self.client, self.url(path), fields).basic_auth(CLIENT_ID, Some(CLIENT_SECRET));
        request.send().await.unwrap().json().await.unwrap()
    }

    pub fn url(&self, path: &str) -> Url {
        self.address.join(path).unwrap()
    }
}

/// Keeps cookies, and takes one redirect at a time.
struct Browser {
    client: Client,
    cookies: BTreeMap<String, String>,
}

impl Browser {
    /// Gives where `url` redirects to.
    async fn open(&mut self, url: Url) -> Url {
        self.redirect_of(self.client.get(url)).await
    }

    /// Submits a page's form, resumes the authorization, and gives where that leads.
    async fn submit(&mut self, page: Url, fields: &[(&str, &str)]) -> Url {
        let resumption = self.redirect_of(post_form(&self.client, page, fields)).await;
        self.open(resumption).await
    }

    async fn redirect_of(&mut self, request: RequestBuilder) -> Url {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let response = request.header(COOKIE, cookies.join("; ")).send().await.unwrap();
        assert!(response.status().is_redirection(), "{}", response.text().await.unwrap());
        for cookie in response.headers().get_all(SET_COOKIE) {
            let (name, rest) = cookie.to_str().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), rest.split(';').next().unwrap().into());
        }
        response.url().join(response.headers()[LOCATION].to_str().unwrap()).unwrap()
    }
}

pub(super) fn post_form(client: &Client, url: Url, fields: &[(&str, &str)]) -> RequestBuilder {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
}
