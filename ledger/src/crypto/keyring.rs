//! The working keys, which are stored wrapped by the master key. They seal, fingerprint, chain and sign.
//!
//! A rotation wraps them anew and adds a sealing key. The others never change, so fingerprints, chains and
//! signatures stay valid.

use std::collections::HashMap;

use aes_gcm::{
    Aes256Gcm,
    aead::{Aead, KeyInit, Payload},
};
use hmac::{Hmac, Mac as _};
use parking_lot::RwLock;
use ring::signature::{Ed25519KeyPair, KeyPair};
use secrecy::{ExposeSecret, SecretSlice};
use sha2::Sha256;

use crate::{Database, Fingerprint, MasterKey, Secrets, Sql, StoreError, Tenant, Token, Value, values};

/// Chains an event to the one before it in its stream.
pub(crate) type Mac = [u8; 16];

const SEALING: &str = "sealing";
const FINGERPRINTS: &str = "fingerprints";
const CHAIN: &str = "chain";
const SIGNING: &str = "signing";
/// The keys that a ledger is made with. Their ids count from 1.
const FIRST_KEYS: [&str; 4] = [FINGERPRINTS, CHAIN, SIGNING, SEALING];

pub struct Keyring {
    master: MasterKey,
    sealing: RwLock<SealingKeys>,
    fingerprints: HashKey,
    chain: HashKey,
    signing: Ed25519KeyPair,
}

/// Old ones are kept, for rows that have not been sealed anew and for spool files.
#[derive(Default)]
struct SealingKeys {
    by_id: HashMap<u32, HashKey>,
    newest: u32,
}

/// A row of `keyring`.
struct Wrapped {
    id: u32,
    purpose: String,
    bytes: Vec<u8>,
}

/// The values of the row that holds a working key under the first master key.
fn wrap(id: u32, purpose: &str, key: &[u8], master: &MasterKey) -> [Value; 3] {
    values![id, purpose, encrypt(master.first(), format!("{purpose} {id}").as_bytes(), key)]
}

impl Wrapped {
    async fn all(database: &Database) -> Result<Vec<Self>, StoreError> {
        let sql = Sql::new("SELECT id, purpose, wrapped FROM keyring ORDER BY id");
        let rows = database.all::<(i64, _, _)>(sql).await?.into_iter();
        Ok(rows.map(|(id, purpose, bytes)| Self { id: id as u32, purpose, bytes }).collect())
    }

    fn open_with(&self, master: &[u8; 32]) -> Option<SecretSlice<u8>> {
        decrypt(master, format!("{} {}", self.purpose, self.id).as_bytes(), &self.bytes)
    }

    fn open(&self, master: &MasterKey) -> Result<SecretSlice<u8>, StoreError> {
        master.find_map(|key| self.open_with(key)).ok_or(StoreError::WrongMasterKey)
    }
}

impl Keyring {
    /// Whether the ledger is already tied to a master key.
    pub async fn exists(database: &Database) -> Result<bool, StoreError> {
        let sql = Sql::new("SELECT id FROM keyring UNION ALL SELECT position FROM head WHERE position > 0");
        database.exists(sql).await
    }

    /// One statement, so that of several nodes starting together one supplies all the keys.
    pub(crate) async fn create(
        database: &Database,
        master: &MasterKey,
        key: fn(u32) -> [u8; 32],
    ) -> Result<(), StoreError> {
        let keys = (1..).zip(FIRST_KEYS).map(|(id, purpose)| wrap(id, purpose, &key(id), master));
        let insert = Sql::new("INSERT INTO keyring").values(keys).push("ON CONFLICT DO NOTHING");
        database.write(insert).await.map(drop)
    }

    pub(crate) async fn open(database: &Database, master: &MasterKey) -> Result<Self, StoreError> {
        if !Self::exists(database).await? {
            Self::create(database, master, |_| rand::random()).await?;
        }
        let rows = Wrapped::all(database).await?;
        // They are only ever wrapped together, so if one opens, any other that does not has been altered.
        let opens = |row: &&Wrapped| row.open(master).is_ok();
        if let (Some(_), Some(row)) = (rows.iter().find(opens), rows.iter().find(|row| !opens(row))) {
            return Err(StoreError::Damaged(format!("key {} of the keyring fails its check", row.id)));
        }
        let damaged = |purpose| StoreError::Damaged(format!("the {purpose} key is missing"));
        let key = |purpose| {
            rows.iter().find(|row| row.purpose == purpose).ok_or_else(|| damaged(purpose))?.open(master)
        };
        key(SEALING)?;
        let keyring = Self {
            master: master.clone(),
            sealing: RwLock::default(),
            fingerprints: HashKey::new(key(FINGERPRINTS)?.expose_secret()),
            chain: HashKey::new(key(CHAIN)?.expose_secret()),
            signing: Ed25519KeyPair::from_seed_unchecked(key(SIGNING)?.expose_secret())
                .map_err(|_| damaged(SIGNING))?,
        };
        keyring.reload(database).await?;
        Ok(keyring)
    }

    /// Takes up the newest sealing key that the database has. After a restore that may be an older one again.
    pub(crate) async fn reload(&self, database: &Database) -> Result<(), StoreError> {
        let rows = Wrapped::all(database).await?;
        for (age, row) in rows.iter().rev().filter(|row| row.purpose == SEALING).enumerate() {
            let opened = row.open(&self.master).map(|key| HashKey::new(key.expose_secret()));
            let mut sealing = self.sealing.write();
            match opened {
                Ok(key) => drop(sealing.by_id.insert(row.id, key)),
                Err(_) if sealing.by_id.contains_key(&row.id) => {}
                Err(error) => return Err(error),
            }
            if age == 0 {
                sealing.newest = row.id;
            }
        }
        Ok(())
    }

    /// Wraps every key with the first master key and adds a sealing key, unless that has been done.
    pub(crate) async fn rewrap(&self, database: &Database) -> Result<(), StoreError> {
        let rows = Wrapped::all(database).await?;
        if let Some(last) = rows.last().filter(|last| last.open_with(self.master.first()).is_none()) {
            let master = &self.master;
            let mut rewrapped = vec![wrap(last.id + 1, SEALING, &rand::random::<[u8; 32]>(), master)];
            for row in &rows {
                rewrapped.push(wrap(row.id, &row.purpose, row.open(master)?.expose_secret(), master));
            }
            let is_unchanged =
                Sql::new("UPDATE keyring SET id = id WHERE wrapped = ?").bind(last.bytes.clone());
            let replace = Sql::new("INSERT INTO keyring")
                .values(rewrapped)
                .push("ON CONFLICT (id) DO UPDATE SET wrapped = excluded.wrapped");
            database.write_guarded(is_unchanged, vec![replace]).await?;
        }
        self.reload(database).await
    }

    /// The id of the key that seals now.
    pub fn sealing_key(&self) -> u32 {
        self.sealing.read().newest
    }

    /// The id of the key that seals now, if a rotation added it.
    pub(crate) fn added_sealing_key(&self) -> Option<u32> {
        Some(self.sealing_key()).filter(|id| *id as usize > FIRST_KEYS.len())
    }

    /// Differs between tenants, so that one cannot learn which tokens another holds.
    pub fn fingerprint(&self, tenant: &Tenant, token: &str) -> Fingerprint {
        Fingerprint(self.fingerprints.hash([tenant.as_str().as_bytes(), token.as_bytes()]))
    }

    pub(crate) fn chain<'a>(&self, fields: impl IntoIterator<Item = &'a [u8]>) -> Mac {
        self.chain.hash(fields)
    }

    /// An Ed25519 signature, which anyone can check with [`Self::public_key`].
    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.signing.sign(message).as_ref().to_vec()
    }

    pub(crate) fn public_key(&self) -> &[u8] {
        self.signing.public_key().as_ref()
    }

    /// Encrypts under a key that only `owner` has. The result opens only beside the same `context`, which it
    /// thereby authenticates. Layout: key id (4 bytes), nonce (12), ciphertext, tag (16).
    pub fn seal(&self, owner: &[u8], context: &[u8], secrets: &Secrets) -> Vec<u8> {
        let (id, key) = {
            let sealing = self.sealing.read();
            (sealing.newest, sealing.by_id[&sealing.newest].hash([owner]))
        };
        [&id.to_be_bytes()[..], &encrypt(&key, context, secrets.to_plaintext().expose_secret())].concat()
    }

    pub fn unseal(&self, owner: &[u8], context: &[u8], sealed: &[u8]) -> Option<Secrets> {
        let (id, sealed) = sealed.split_first_chunk()?;
        let key = self.sealing.read().by_id.get(&u32::from_be_bytes(*id))?.hash([owner]);
        Secrets::from_plaintext(decrypt(&key, context, sealed)?.expose_secret())
    }

    /// Whether this was sealed under a key that another process has added since the last reload.
    pub(crate) fn is_behind(&self, sealed: &[u8]) -> bool {
        !self.sealing.read().by_id.contains_key(&sealing_key_of(sealed))
    }
}

impl Secrets {
    /// Fingerprints a token and holds it.
    pub fn hold_new(&mut self, keyring: &Keyring, tenant: &Tenant, token: Token) -> Fingerprint {
        let fingerprint = keyring.fingerprint(tenant, token.expose());
        self.hold(fingerprint, token);
        fingerprint
    }
}

pub(crate) fn sealing_key_of(sealed: &[u8]) -> u32 {
    sealed.first_chunk().map_or(0, |id| u32::from_be_bytes(*id))
}

struct HashKey(Hmac<Sha256>);

impl HashKey {
    fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    /// The first `N` bytes of the HMAC of the framed fields.
    fn hash<'a, const N: usize>(&self, fields: impl IntoIterator<Item = &'a [u8]>) -> [u8; N] {
        let mut hmac = self.0.clone();
        frame(fields, |bytes| hmac.update(bytes));
        let hash = hmac.finalize().into_bytes();
        std::array::from_fn(|index| hash[index])
    }
}

/// Puts its length before each field, so that no two lists of fields give the same bytes.
pub(crate) fn frame<'a>(fields: impl IntoIterator<Item = &'a [u8]>, mut write: impl FnMut(&[u8])) {
    for field in fields {
        write(&(field.len() as u32).to_be_bytes());
        write(field);
    }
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
