//! Signing JSON Web Tokens, for client assertions and DPoP proofs.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, Utc};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::Value;

pub enum SigningKey {
    Rsa(RsaKeyPair),
    P256(EcdsaKeyPair),
}

impl SigningKey {
    pub fn from_pem(pem: &str) -> Option<Self> {
        match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
            PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()).ok().map(Self::Rsa),
            PrivateKeyDer::Pkcs8(der) => {
                let der = der.secret_pkcs8_der();
                let p256 =
                    EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der, &SystemRandom::new());
                p256.map(Self::P256).or_else(|_| RsaKeyPair::from_pkcs8(der).map(Self::Rsa)).ok()
            }
            // ring does not read RFC 5915, but on P-256 the scalar follows a 7-byte prefix and the point is last.
            PrivateKeyDer::Sec1(der) => {
                let der = der.secret_sec1_der();
                Self::p256(der.get(7..39)?, der.last_chunk::<65>()?)
            }
            _ => None,
        }
    }

    /// `None` unless the uncompressed point belongs to the scalar.
    pub fn p256(scalar: &[u8], point: &[u8]) -> Option<Self> {
        let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
        let pair =
            EcdsaKeyPair::from_private_key_and_public_key(algorithm, scalar, point, &SystemRandom::new());
        pair.ok().map(Self::P256)
    }

    /// The compact serialization, with `alg` added to the header. Fails only if the system has no randomness.
    pub fn sign(&self, mut header: Value, claims: &Value) -> Option<String> {
        header["alg"] = match self {
            Self::Rsa(_) => "RS256".into(),
            Self::P256(_) => "ES256".into(),
        };
        let message = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
        let random = SystemRandom::new();
        let signature = match self {
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).ok()?;
                base64url(signature)
            }
            Self::P256(key) => base64url(key.sign(&random, message.as_bytes()).ok()?),
        };
        Some(format!("{message}.{signature}"))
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
