//! The master key wraps three working keys: one seals, one fingerprints, one chains events.

use std::str::FromStr;

use aes_gcm::{
    Aes256Gcm,
    aead::{Aead, KeyInit, Payload},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, Mac as _};
use secrecy::{ExposeSecret, SecretBox, SecretSlice};
use sha2::Sha256;

use crate::{Database, Fingerprint, InvalidValue, Secrets, Sql, StoreError, Tenant, Token};

/// Chains an event to the one before it in its stream.
pub(crate) type Mac = [u8; 16];

const SEALING: &str = "sealing";
const FINGERPRINTS: &str = "fingerprints";
const CHAIN: &str = "chain";

/// The key that is never in the database.
pub struct MasterKey(SecretBox<[u8; 32]>);

impl MasterKey {
    pub fn generate() -> Self {
        Self(SecretBox::new(Box::new(rand::random())))
    }

    pub fn to_base64(&self) -> Token {
        BASE64_STANDARD.encode(self.0.expose_secret()).into()
    }
}

impl FromStr for MasterKey {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let bytes: Option<[u8; 32]> =
            BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(|bytes| Self(Box::new(bytes).into())).ok_or(InvalidValue(
            "a master key is 32 bytes in base64; make one with `openssl rand -base64 32`",
        ))
    }
}

pub struct Keyring {
    sealing_id: u32,
    sealing: HashKey,
    fingerprints: HashKey,
    chain: HashKey,
}

impl Keyring {
    /// Whether the ledger is already tied to a master key.
    pub async fn exists(database: &Database) -> Result<bool, StoreError> {
        let sql = Sql::new("SELECT id FROM keyring UNION ALL SELECT position FROM head WHERE position > 0");
        Ok(!database.fetch(sql).await?.is_empty())
    }

    pub(crate) async fn open(database: &Database, master: &MasterKey) -> Result<Self, StoreError> {
        let master = master.0.expose_secret();
        if !Self::exists(database).await? {
            // One statement, so that of several nodes starting together one supplies all the keys.
            let keys = [(1, SEALING), (2, FINGERPRINTS), (3, CHAIN)].map(|(id, purpose)| {
                let wrapped = encrypt(master, purpose.as_bytes(), &rand::random::<[u8; 32]>());
                [id.into(), purpose.into(), wrapped.into()]
            });
            database
                .write(Sql::new("INSERT INTO keyring").values(keys).push("ON CONFLICT DO NOTHING"))
                .await?;
        }
        let unwrap = async |purpose: &str| {
            let sql =
                Sql::new("SELECT id, wrapped FROM keyring WHERE purpose = ? ORDER BY id DESC").bind(purpose);
            let row = database.fetch_optional(sql).await?;
            let row = row.ok_or_else(|| StoreError::Damaged(format!("the {purpose} key is missing")))?;
            let key = decrypt(master, purpose.as_bytes(), row.get(1)?).ok_or(StoreError::WrongMasterKey)?;
            Ok::<_, StoreError>((row.get::<i64>(0)? as u32, HashKey::new(key.expose_secret())))
        };
        let (sealing_id, sealing) = unwrap(SEALING).await?;
        Ok(Self {
            sealing_id,
            sealing,
            fingerprints: unwrap(FINGERPRINTS).await?.1,
            chain: unwrap(CHAIN).await?.1,
        })
    }

    /// Differs between tenants, so that one cannot learn which tokens another holds.
    pub fn fingerprint(&self, tenant: &Tenant, token: &str) -> Fingerprint {
        Fingerprint(self.fingerprints.hash([tenant.as_str().as_bytes(), token.as_bytes()]))
    }

    pub(crate) fn chain<'a>(&self, fields: impl IntoIterator<Item = &'a [u8]>) -> Mac {
        self.chain.hash(fields)
    }

    /// Encrypts under a key that only `owner` has. The result opens only beside the same `context`, which it
    /// thereby authenticates. Layout: key id (4 bytes), nonce (12), ciphertext, tag (16).
    pub fn seal(&self, owner: &[u8], context: &[u8], secrets: &Secrets) -> Vec<u8> {
        let sealed = encrypt(&self.sealing.hash([owner]), context, secrets.to_plaintext().expose_secret());
        [&self.sealing_id.to_be_bytes()[..], &sealed].concat()
    }

    pub fn unseal(&self, owner: &[u8], context: &[u8], sealed: &[u8]) -> Option<Secrets> {
        let sealed = sealed.strip_prefix(&self.sealing_id.to_be_bytes())?;
        serde_json::from_slice(decrypt(&self.sealing.hash([owner]), context, sealed)?.expose_secret()).ok()
    }
}

struct HashKey(Hmac<Sha256>);

impl HashKey {
    fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    /// The first `N` bytes of the HMAC of the framed fields.
    fn hash<'a, const N: usize>(&self, fields: impl IntoIterator<Item = &'a [u8]>) -> [u8; N] {
        let hash = self.0.clone().chain_update(framed(fields)).finalize().into_bytes();
        std::array::from_fn(|index| hash[index])
    }
}

/// Puts its length before each field, so that no two lists of fields give the same bytes.
pub(crate) fn framed<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    for field in fields {
        bytes.extend((field.len() as u32).to_be_bytes());
        bytes.extend(field);
    }
    bytes
}

fn encrypt(key: &[u8; 32], aad: &[u8], msg: &[u8]) -> Vec<u8> {
    let nonce: [u8; 12] = rand::random();
    let ciphertext = Aes256Gcm::new(key.into()).encrypt(&nonce.into(), Payload { msg, aad });
    [&nonce[..], &ciphertext.expect("AES-GCM takes messages up to 64 GiB")].concat()
}

fn decrypt(key: &[u8; 32], aad: &[u8], sealed: &[u8]) -> Option<SecretSlice<u8>> {
    let (nonce, msg) = sealed.split_first_chunk::<12>()?;
    Aes256Gcm::new(key.into()).decrypt(nonce.into(), Payload { msg, aad }).ok().map(Into::into)
}
