use std::{fs, path::PathBuf, str::FromStr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretBox};

use crate::{InvalidValue, Token};

/// The key that is never in the database. During a rotation it is a list, with the new key first.
#[derive(Clone)]
pub struct MasterKey {
    /// Never empty.
    keys: Vec<Arc<SecretBox<[u8; 32]>>>,
    file: Option<PathBuf>,
}

impl MasterKey {
    pub fn generate() -> Self {
        Self { keys: vec![Arc::new(SecretBox::new(Box::new(rand::random())))], file: None }
    }

    pub fn to_base64(&self) -> Token {
        BASE64_STANDARD.encode(self.first()).into()
    }

    /// The file is read again when the ledger turns out to need another key, so a rotation needs no restart.
    pub fn kept_in(self, file: Option<PathBuf>) -> Self {
        Self { file, ..self }
    }

    pub(crate) fn first(&self) -> &[u8; 32] {
        self.keys[0].expose_secret()
    }

    /// What `open` gives for the first key with which it gives anything.
    pub(crate) fn find_map<T>(&self, open: impl Fn(&[u8; 32]) -> Option<T>) -> Option<T> {
        let among = |master: &Self| master.keys.iter().find_map(|key| open(key.expose_secret()));
        among(self).or_else(|| among(&fs::read_to_string(self.file.as_ref()?).ok()?.parse().ok()?))
    }
}

impl FromStr for MasterKey {
    type Err = InvalidValue;

    /// One key, or several with commas or white space between them.
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let keys = text.split(',').flat_map(str::split_whitespace).map(|key| {
            let bytes: [u8; 32] = BASE64_STANDARD.decode(key).ok()?.try_into().ok()?;
            Some(Arc::new(SecretBox::new(Box::new(bytes))))
        });
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty());
        keys.map(|keys| Self { keys, file: None }).ok_or(InvalidValue(
            "a master key is 32 bytes in base64; make one with `openssl rand -base64 32`",
        ))
    }
}
