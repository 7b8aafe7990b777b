use uuid::Uuid;

use crate::{Keyring, Row, Secrets, Sql, StoreError, Version, crypto::keyring::frame};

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

    /// Fails only on the id. Any other column that cannot be read gets a value with which the seal does not open.
    pub fn new(row: &'a Row) -> Result<Self, StoreError> {
        const GARBLED: &str = "\0";
        Ok(Self {
            id: row.get(0)?,
            kind: row.get(1).unwrap_or(GARBLED),
            tenant: row.get(2).unwrap_or(GARBLED),
            name: row.get(3).unwrap_or(Some(GARBLED)),
            version: row.get(4).unwrap_or_default(),
            mac: row.get(5).unwrap_or_default(),
            snapshot: row.get(6).unwrap_or(GARBLED),
            sealed: row.get(7).unwrap_or_default(),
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

/// A query for rows of every kind, ready for an `AND`.
pub(crate) fn any_kind() -> Sql {
    Sql::new("SELECT").push(SealedRow::COLUMNS).push("FROM streams WHERE true")
}
