use uuid::Uuid;

use crate::{Keyring, Row, Secrets, StoreError, Version, keyring::frame};

/// A row of `streams`, of any kind.
///
/// Its secrets are sealed against the rest of it. That binds tokens to their tenant, connection and generation,
/// and means that someone who can write the database cannot edit a snapshot to, say, lift a doubt.
pub(crate) struct SealedRow<'a> {
    pub id: Uuid,
    pub kind: &'a str,
    pub tenant: &'a str,
    pub name: Option<&'a str>,
    pub version: Version,
    pub mac: &'a [u8],
    pub snapshot: &'a str,
    pub sealed: &'a [u8],
}

impl<'a> SealedRow<'a> {
    pub const COLUMNS: &'static str = "id, kind, tenant, name, version, mac, snapshot, sealed";

    pub fn new(row: &'a Row) -> Result<Self, StoreError> {
        Ok(Self {
            id: row.get(0)?,
            kind: row.get(1)?,
            tenant: row.get(2)?,
            name: row.get(3)?,
            version: Version(row.get(4)?),
            mac: row.get(5)?,
            snapshot: row.get(6)?,
            sealed: row.get(7)?,
        })
    }

    pub fn seal(&self, secrets: &Secrets, keyring: &Keyring) -> Vec<u8> {
        keyring.seal(self.id.as_bytes(), &self.context(), secrets)
    }

    pub fn unseal(&self, keyring: &Keyring) -> Option<Secrets> {
        keyring.unseal(self.id.as_bytes(), &self.context(), self.sealed)
    }

    fn context(&self) -> Vec<u8> {
        let text = [self.kind, self.tenant, self.name.unwrap_or_default(), self.snapshot].map(str::as_bytes);
        let (version, mut context) =
            (self.version.0.to_be_bytes(), Vec::with_capacity(self.snapshot.len() + 256));
        frame(text.into_iter().chain([&version[..], self.mac]), |bytes| context.extend_from_slice(bytes));
        context
    }
}
