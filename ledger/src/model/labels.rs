//! An application's own labels on a connection, and the tags by which labels and accounts are searched.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Details, Fingerprint, InvalidValue, Keyring, Tenant};

const MAX_LABELS: usize = 32;
const MAX_KEY_BYTES: usize = 64;
const MAX_VALUE_BYTES: usize = 256;

/// Up to 32. A key has up to 64 letters, digits and `_ - . /`, and a value up to 256 bytes of text.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Labels(BTreeMap<String, String>);

impl Labels {
    pub fn as_map(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl TryFrom<BTreeMap<String, String>> for Labels {
    type Error = InvalidValue;

    fn try_from(labels: BTreeMap<String, String>) -> Result<Self, InvalidValue> {
        let is_key = |key: &String| {
            (1..=MAX_KEY_BYTES).contains(&key.len())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        };
        let is_value = |value: &String| value.len() <= MAX_VALUE_BYTES && !value.contains(char::is_control);
        if labels.len() > MAX_LABELS {
            Err(InvalidValue("a connection has 32 labels at most"))
        } else if !labels.keys().all(is_key) {
            Err(InvalidValue("a label's key is from 1 to 64 letters, digits and `_ - . /`"))
        } else if !labels.values().all(is_value) {
            Err(InvalidValue("a label's value is 256 bytes at most, with no control characters"))
        } else {
            Ok(Self(labels))
        }
    }
}

/// What a list can be filtered by without being stored in the clear.
#[derive(Clone, Copy)]
pub enum Tag<'a> {
    Account { id: &'a str },
    Label { key: &'a str, value: &'a str },
}

impl Tag<'_> {
    /// No token holds a line break, so this is no token's fingerprint.
    pub fn fingerprint(self, keyring: &Keyring, tenant: &Tenant) -> Fingerprint {
        let text = match self {
            Self::Account { id } => format!("account\n{id}"),
            Self::Label { key, value } => format!("label\n{key}\n{value}"),
        };
        keyring.fingerprint(tenant, &text)
    }
}

/// The fingerprints of the tags that an event gives a connection, and of those that it takes away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Retagging {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<Fingerprint>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Fingerprint>,
}

impl Retagging {
    pub fn between(old: &Details, new: &Details, keyring: &Keyring, tenant: &Tenant) -> Self {
        let tags = |details: &Details| -> BTreeSet<_> {
            let account = details.account.iter().map(|account| Tag::Account { id: &account.id });
            let labels = details.labels.0.iter().map(|(key, value)| Tag::Label { key, value });
            account.chain(labels).map(|tag| tag.fingerprint(keyring, tenant)).collect()
        };
        let (old, new) = (tags(old), tags(new));
        Self {
            added: new.difference(&old).copied().collect(),
            removed: old.difference(&new).copied().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}
