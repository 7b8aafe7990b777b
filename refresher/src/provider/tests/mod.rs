//! The provider as a whole, against scripted servers on loopback.

mod accounts;
mod compression;
mod conformance;
mod consent;
mod discovery;
mod presets;
mod requests;
mod server;
mod signatures;
mod sockets;

use std::{path::Path, time::Duration};

use ledger::{Cause, Details, Token};

use super::{address::Params, *};
use crate::{
    Answer, Contract, Exchanged, RevocationAnswer, Socket,
    consent::{Callback, Terms},
};

/// Adds a client id, and a secret, unless the settings have their own.
pub fn configure(settings: &str) -> Result<Provider, SettingError> {
    let mut table: toml::Table = settings.parse().unwrap();
    table.entry("client_id").or_insert("app".into());
    if !settings.contains("client_secret_") {
        table.entry("client_secret").or_insert("hush-hush".into());
    }
    Provider::new("acme".parse().unwrap(), table, Path::new(env!("CARGO_MANIFEST_DIR")))
}

#[track_caller]
pub fn provider(settings: &str) -> Provider {
    configure(settings).unwrap()
}

pub fn params(pairs: &[(&str, &str)]) -> Params {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

const TOKENS: &str = r#"{"access_token":"at-two","refresh_token":"rt-two"}"#;

/// A connection's side of a request, owned.
struct Held {
    token: Token,
    details: Details,
    scopes: ledger::Scopes,
    proof_key: Option<Token>,
}

impl Held {
    fn new() -> Self {
        Self {
            token: "rt/1+".into(),
            details: Details::default(),
            scopes: Default::default(),
            proof_key: None,
        }
    }

    fn grant(&self) -> Grant<'_> {
        Grant {
            token: &self.token,
            details: &self.details,
            scopes: Some(&self.scopes),
            proof_key: self.proof_key.as_ref(),
        }
    }

    /// The answer, with only the successor in place of the tokens.
    async fn refresh(&self, provider: &Provider) -> Answer<String> {
        provider
            .refresh(self.grant(), Socket::Pooled)
            .await
            .map(|issued| issued.refresh_token.unwrap().expose().into())
    }
}

fn rotated() -> Answer<String> {
    Answer::Tokens("rt-two".into())
}

const REDIRECT_URI: &str = "https://ledger.example/callback/acme";
const CODE: &str = "the-authorization-code";
const VERIFIER: &str = "the-verifier";

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// From the form in which a link is stored, where optional fields may be left out.
fn terms(scopes: &[String], params: &Params) -> Terms {
    let stored = serde_json::json!({
        "name": "ada", "provider": "acme", "scopes": scopes, "params": params, "authorize_params": {},
        "redirect_uri": REDIRECT_URI, "expires_at": ledger::Timestamp::default(), "by": ledger::Actor::Admin,
    });
    serde_json::from_value(stored).unwrap()
}

/// Exchanges [`CODE`], which came back with these other fields.
async fn redeem(provider: &Provider, terms: &Terms, fields: &Params) -> Result<Exchanged, Cause> {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let callback = Callback::parse(provider.name().clone(), &query).unwrap();
    provider.exchange_code(terms, &CODE.into(), &VERIFIER.into(), None, &callback).await
}

fn id_token(claims: &serde_json::Value) -> String {
    format!("e30.{}.c2ln", jwt::base64url(claims.to_string()))
}

/// The id, and the label if there is one.
fn account_of(issued: &crate::Issued) -> Vec<String> {
    issued
        .account
        .iter()
        .flat_map(|account| [Some(account.id.clone()), account.label.clone()])
        .flatten()
        .collect()
}

/// Keys and certificates are made afresh, by the tool that users make theirs with.
fn openssl(dir: &Path, arguments: &str) -> Vec<u8> {
    let output = std::process::Command::new("openssl").args(arguments.split(' ')).current_dir(dir).output();
    let output = output.expect("these tests need the openssl command");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
