//! Signing JSON Web Tokens, for client assertions and DPoP proofs.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use biscuit::{
    jwa::SignatureAlgorithm,
    jws::{Compact, Header, RegisteredHeader, Secret},
};
use chrono::{DateTime, Utc};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::Value;

#[derive(Clone)]
pub struct SigningKey(SignatureAlgorithm, Secret);

impl SigningKey {
    pub fn from_pem(pem: &str) -> Option<Self> {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
        let der = key.secret_der();
        if let Ok(pair) = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der)) {
            return Some(Self(SignatureAlgorithm::RS256, Secret::RsaKeyPair(pair.into())));
        }
        if let Ok(pair) = EcdsaKeyPair::from_pkcs8(&ES256, der, &SystemRandom::new()) {
            return Some(Self(SignatureAlgorithm::ES256, Secret::EcdsaKeyPair(pair.into())));
        }
        // ring does not read RFC 5915, but on P-256 the scalar follows a 7-byte prefix and the point is last.
        Self::p256(der.get(7..39)?, der.last_chunk::<65>()?)
    }

    /// `None` unless the uncompressed point belongs to the scalar.
    pub fn p256(scalar: &[u8], point: &[u8]) -> Option<Self> {
        let pair = EcdsaKeyPair::from_private_key_and_public_key(&ES256, scalar, point, &SystemRandom::new());
        Some(Self(SignatureAlgorithm::ES256, Secret::EcdsaKeyPair(pair.ok()?.into())))
    }

    /// The compact serialization, with `alg` added to the header. Fails only if the system has no randomness.
    pub fn sign(&self, header: Value, claims: &Value) -> Option<String> {
        let Self(algorithm, secret) = self;
        let registered = RegisteredHeader { algorithm: *algorithm, media_type: None, ..Default::default() };
        let jwt =
            Compact::new_decoded(Header { registered, private: header }, claims.to_string().into_bytes());
        Some(jwt.encode(secret).ok()?.encoded().ok()?.encode())
    }
}

pub fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn unique_id() -> String {
    base64url(rand::random::<[u8; 16]>())
}

#[expect(clippy::disallowed_methods, reason = "compared with the provider's clock, never with the ledger's")]
pub fn now() -> DateTime<Utc> {
    Utc::now()
}
