use serde::{Deserialize, Serialize};

use crate::{Aggregate, Event, Fingerprint, KeyId, Name, Secrets, Timestamp, Version, words};

words!(Role {
    /// Connections and their tokens.
    Service = "service",
    /// History and incidents, and never a token.
    Auditor = "auditor",
    Admin = "admin",
});

/// An API key's state. The key itself is stored nowhere.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiKey {
    /// `None` once the key is removed.
    pub role: Option<Role>,
    pub fingerprint: Fingerprint,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl ApiKey {
    pub fn expired_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.expires_at.filter(|at| *at <= now)
    }
}

impl Aggregate for ApiKey {
    const KIND: &'static str = "key";
    const HAS_DERIVED_ID: bool = false;
    type Id = KeyId;

    fn apply(&mut self, event: &Event, _: Version, at: Timestamp) {
        match *event {
            Event::KeyCreated { role, fingerprint, expires_at, .. } => {
                *self = Self { role: Some(role), fingerprint, created_at: at, expires_at };
            }
            Event::KeyRemoved { .. } => self.role = None,
            _ => {}
        }
    }

    fn needs_its_row(&self) -> bool {
        self.role.is_some()
    }

    fn forget(&self, _: &mut Option<Name>, secrets: &mut Secrets) {
        if self.role.is_none() {
            *secrets = Secrets::default();
        }
    }
}
