//! What a store is asked to write. It sees no domain logic and no secret in the clear.

use std::collections::HashSet;

use uuid::Uuid;

use crate::{
    Claim, Cursor, Fingerprint, Keyring, Name, Position, Standing, Status, Tenant, Timestamp, Version,
    crypto::keyring::Mac,
};

/// Applies whole or not at all. The stream must still be at `expected`, its name be free, the claim hold, and
/// the ledger still have the `anchor`.
pub(crate) struct Append {
    pub expected: Version,
    /// A restored backup can reach the same version by other events.
    pub expected_mac: Mac,
    /// The newest event that the node had seen.
    pub anchor: Cursor,
    pub claim: Option<Claim>,
    pub stream: StreamRow,
    pub events: Vec<EventRow>,
}

/// What became of a batch: the accepted streams' events follow `before`, in the batch's order.
pub(crate) struct Appended {
    pub before: Position,
    pub accepted: HashSet<Uuid>,
}

pub(crate) struct StreamRow {
    pub id: Uuid,
    pub version: Version,
    pub due: Option<Timestamp>,
    pub kind: &'static str,
    pub tenant: Tenant,
    pub name: Option<Name>,
    pub mac: Mac,
    pub snapshot: String,
    pub sealed: Vec<u8>,
}

pub(crate) struct EventRow {
    pub id: Uuid,
    pub stream: Uuid,
    pub version: Version,
    pub at: Timestamp,
    pub schema: i64,
    /// The append's anchor. Its own position is not known in time to be in the MAC; this ties it to the order.
    pub anchor: Position,
    pub anchor_tag: i64,
    pub standing: Option<Standing>,
    pub tenant: Tenant,
    pub kind: &'static str,
    pub body: String,
    pub access: Option<Fingerprint>,
    pub refresh: Option<Fingerprint>,
    pub mac: Mac,
}

impl EventRow {
    pub fn generation(&self) -> Option<i64> {
        self.standing.map(|standing| standing.generation.0)
    }

    pub fn status(&self) -> Option<&'static str> {
        self.standing.map(|standing| standing.status.as_str())
    }

    pub fn prior_status(&self) -> Option<&'static str> {
        self.standing?.prior.map(Status::as_str)
    }

    /// Covers every column but the position, which only the commit assigns, and those that repeat the body.
    pub fn chained_to(&self, previous: &Mac, keyring: &Keyring) -> Mac {
        let numbers = [
            self.schema,
            self.version.0,
            self.at.ms(),
            self.generation().unwrap_or(0),
            self.anchor.0,
            self.anchor_tag,
        ]
        .map(i64::to_be_bytes);
        let text = [
            self.tenant.as_str(),
            self.status().unwrap_or(""),
            self.prior_status().unwrap_or(""),
            &self.body,
        ];
        let ids = [&previous[..], self.id.as_bytes(), self.stream.as_bytes(), numbers.as_flattened()];
        keyring.chain(ids.into_iter().chain(text.map(str::as_bytes)))
    }
}
