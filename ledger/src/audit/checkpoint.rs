//! Signed statements of what the ledger held, and the key that checks them.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use super::stored_event::StoredEvent;
use crate::{Aggregate, Event, Keyring, Position, Timestamp, Version, crypto::encoding::in_base64};

/// A signed digest of every event up to a position. Keep it outside the database, for `verify --checkpoint`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = SignedCheckpoint)]
pub struct Checkpoint {
    pub through: Position,
    pub digest: String,
    pub signature: String,
}

impl Checkpoint {
    pub fn of(event: &Event) -> Option<Self> {
        let Event::Checkpointed { through, digest, signature } = event else { return None };
        Some(Self { through: *through, digest: digest.clone(), signature: signature.clone() })
    }

    pub(super) fn event(through: Position, digest: Digest, keyring: &Keyring) -> Event {
        let digest = digest.to_string();
        Event::Checkpointed { through, signature: sign(keyring, &statement(through, &digest)), digest }
    }

    pub(super) fn is_signed_by(&self, key: PublicKey) -> bool {
        key.verifies(&statement(self.through, &self.digest), &self.signature)
    }
}

fn statement(through: Position, digest: &str) -> String {
    format!("token-ledger checkpoint 1\n{through}\n{digest}")
}

/// The state of the checkpoints' own stream.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Checkpoints {
    pub through: Position,
    pub digest: Digest,
    pub at: Timestamp,
}

impl Checkpoints {
    pub const STREAM: Uuid = Uuid::from_u128(2);
}

impl Aggregate for Checkpoints {
    const KIND: &'static str = "checkpoints";
    type Id = Uuid;

    fn apply(&mut self, event: &Event, _: Version, at: Timestamp) {
        if let Event::Checkpointed { through, digest, .. } = event {
            *self = Self { through: *through, digest: digest.parse().unwrap_or_default(), at };
        }
    }
}

/// Stands for the events up to some position, in their order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digest([u8; 32]);

in_base64!(Digest, BASE64_STANDARD, "expected 32 bytes in base64");

impl Digest {
    pub(super) fn then(self, event: &StoredEvent) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(event.row.mac).finalize().into())
    }
}

/// A ledger's Ed25519 key, which never changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PublicKey([u8; 32]);

in_base64!(PublicKey, BASE64_STANDARD, "expected 32 bytes in base64");

impl PublicKey {
    pub(super) fn of(keyring: &Keyring) -> Self {
        Self(std::array::from_fn(|index| keyring.public_key()[index]))
    }

    pub(super) fn verifies(self, statement: &str, signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        BASE64_STANDARD.decode(signature).is_ok_and(|bytes| key.verify(statement.as_bytes(), &bytes).is_ok())
    }
}

pub(super) fn sign(keyring: &Keyring, statement: &str) -> String {
    BASE64_STANDARD.encode(keyring.sign(statement.as_bytes()))
}
