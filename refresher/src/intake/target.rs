//! The connection that something is brought to.

use std::sync::Arc;

use ledger::{Connection, ConnectionId, Fingerprint, Keyring, Name, Record, Tenant, Token};

use crate::decide::Situation;

pub struct Target<'a> {
    pub record: &'a Record<Connection>,
    pub situation: Situation<'a>,
    pub keyring: &'a Keyring,
}

impl Target<'_> {
    pub(super) fn fingerprint(&self, token: &Option<Token>) -> Option<Fingerprint> {
        token.as_ref().map(|token| self.keyring.fingerprint(&self.record.tenant, token.expose()))
    }
}

/// A connection with no events, for a name that is free.
pub fn blank(tenant: &Tenant, name: &Name) -> Arc<Record<Connection>> {
    Arc::new(Record::new(ConnectionId::generate(), tenant.clone(), Some(name.clone())))
}
