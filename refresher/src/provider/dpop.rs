//! Proofs that we hold the key to which a token is bound (RFC 9449).

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ledger::Token;
use parking_lot::Mutex;
use reqwest::{Method, Request, header::HeaderMap};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Origin, Url};

use super::jwt::{self, SigningKey, base64url};

const MAX_NONCE_BYTES: usize = 1024;
const MAX_ORIGINS: usize = 1024;

/// A proof for one request. Give the access token if the request carries one, and the server's latest nonce.
pub fn dpop_proof(
    proof_key: &Token,
    method: &str,
    url: &str,
    access_token: Option<&Token>,
    nonce: Option<&str>,
) -> Result<String, String> {
    let (key, public_jwk) = read_key(proof_key)?;
    let method: Method = method.parse().map_err(|_| "`method` must be an HTTP method, such as GET")?;
    let url = Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("`url` must be an absolute http or https URL")?;
    let mut claims = json!({
        "jti": jwt::unique_id(),
        "htm": method.as_str(),
        "htu": url.origin().ascii_serialization() + url.path(),
        "iat": jwt::now().timestamp(),
    });
    if let Some(token) = access_token {
        claims["ath"] = base64url(digest(&SHA256, token.expose().as_bytes())).into();
    }
    if let Some(nonce) = nonce {
        claims["nonce"] = nonce.into();
    }
    let header = json!({ "typ": "dpop+jwt", "jwk": public_jwk });
    key.sign(header, &claims).ok_or_else(|| "the proof could not be signed; try again".into())
}

/// A private P-256 JWK. Fails only if the system has no randomness.
pub fn generate_key() -> Option<Token> {
    let der = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new()).ok()?;
    // ring shows a new key only as PKCS #8, where the scalar follows a 36-byte prefix and the point is last.
    let (d, (x, y)) = (der.as_ref().get(36..68)?, der.as_ref().last_chunk::<64>()?.split_at(32));
    let jwk = json!({ "kty": "EC", "crv": "P-256", "x": base64url(x), "y": base64url(y), "d": base64url(d) });
    Some(jwk.to_string().into())
}

pub fn check_key(proof_key: &Token) -> Result<(), String> {
    read_key(proof_key).map(drop)
}

/// The key, and its public half as a JWK.
fn read_key(proof_key: &Token) -> Result<(SigningKey, Value), String> {
    #[derive(Deserialize)]
    struct Jwk {
        kty: String,
        crv: String,
        x: String,
        y: String,
        d: Token,
    }
    let read = || {
        let Jwk { kty, crv, x, y, d } = serde_json::from_str(proof_key.expose()).ok()?;
        let decode = |text: &str| BASE64_URL_SAFE_NO_PAD.decode(text).ok().filter(|bytes| bytes.len() == 32);
        let point = [vec![4], decode(&x)?, decode(&y)?].concat();
        let key = SigningKey::p256(&decode(d.expose())?, &point).filter(|_| kty == "EC" && crv == "P-256")?;
        Some((key, json!({ "kty": kty, "crv": crv, "x": x, "y": y })))
    };
    read().ok_or_else(|| {
        "`dpop_key` must be a private JWK with kty EC, crv P-256 and matching x, y and d".into()
    })
}

/// The latest nonce from each of a provider's servers.
#[derive(Default)]
pub struct Nonces(Mutex<HashMap<Origin, String>>);

impl Nonces {
    /// Whether the reply gave a nonce.
    pub fn remember(&self, origin: Origin, headers: &HeaderMap) -> bool {
        let nonce = headers.get("dpop-nonce").and_then(|value| value.to_str().ok());
        let Some(nonce) = nonce.filter(|nonce| (1..=MAX_NONCE_BYTES).contains(&nonce.len())) else {
            return false;
        };
        let mut nonces = self.0.lock();
        // A forgotten nonce costs one refused request.
        if nonces.len() >= MAX_ORIGINS {
            nonces.clear();
        }
        nonces.insert(origin, nonce.into());
        true
    }

    /// Adds a proof to a token request.
    pub fn prove(&self, request: &mut Request, key: &Token) -> Option<()> {
        let nonce = self.0.lock().get(&request.url().origin()).cloned();
        let proof =
            dpop_proof(key, request.method().as_str(), request.url().as_str(), None, nonce.as_deref());
        request.headers_mut().insert("dpop", proof.ok()?.try_into().ok()?);
        Some(())
    }
}
