//! The checkpoints, checked against the running digest of the events.

use std::collections::VecDeque;

use super::{
    checkpoint::{Checkpoint, Checkpoints, Digest, PublicKey},
    fault::{CheckError, Fault, Problem},
    stored_event::StoredEvent,
};
use crate::{Database, Keyring, Position, StoreError, Version};

pub(super) struct DigestCheck<'a> {
    database: &'a Database,
    keyring: &'a Keyring,
    head: Position,
    digest: Digest,
    /// The ledger's own next checkpoints. Each lies after the events that it signs, so they are read ahead.
    own: VecDeque<Checkpoint>,
    /// `None` once all of them have been read.
    own_after: Option<Version>,
    /// The checkpoints that were kept outside the database, in order.
    kept: VecDeque<Checkpoint>,
    /// A kept checkpoint agrees with the events, but the ledger no longer has it.
    is_one_removed: bool,
    /// How many of the ledger's own checkpoints have passed, and how far they reach.
    pub passed: u64,
    pub agreed_through: Position,
}

impl<'a> DigestCheck<'a> {
    pub fn new(
        database: &'a Database,
        keyring: &'a Keyring,
        mut kept: Vec<Checkpoint>,
        head: Position,
    ) -> Self {
        kept.sort_by_key(|checkpoint| checkpoint.through);
        Self {
            database,
            keyring,
            head,
            digest: Digest::default(),
            own: VecDeque::new(),
            own_after: Some(Version(0)),
            kept: kept.into(),
            is_one_removed: false,
            passed: 0,
            agreed_through: Position(0),
        }
    }

    pub async fn advance(&mut self, event: &StoredEvent) -> Result<(), CheckError> {
        self.digest = self.digest.then(event);
        while let Some(after) = self.own_after.filter(|_| self.own.is_empty()) {
            self.read_own(after).await?;
        }
        let is_due = |checkpoint: &mut Checkpoint| checkpoint.through <= event.position;
        let own = self.own.pop_front_if(is_due);
        while let Some(kept) = self.kept.pop_front_if(is_due) {
            // The ledger's own is under a MAC, so its equal needs no check of the signature.
            if Some(&kept) != own.as_ref() {
                self.check_signature(&kept)?;
                self.check_digest(&kept)?;
                self.is_one_removed = true;
            }
        }
        if let Some(own) = own {
            self.check_digest(&own)?;
            (self.passed, self.agreed_through) = (self.passed + 1, own.through);
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Fault> {
        if let Some(beyond) = self.kept.front() {
            self.check_signature(beyond)?;
        }
        if self.is_one_removed || !self.kept.is_empty() {
            return Err(Problem::CutOff.at(self.head.next()));
        }
        Ok(())
    }

    fn check_signature(&self, kept: &Checkpoint) -> Result<(), Fault> {
        let is_signed = kept.is_signed_by(PublicKey::of(self.keyring));
        is_signed.then_some(()).ok_or(Problem::ForeignCheckpoint.at(kept.through))
    }

    fn check_digest(&self, checkpoint: &Checkpoint) -> Result<(), Fault> {
        let agrees = checkpoint.digest == self.digest.to_string();
        agrees.then_some(()).ok_or(Problem::Diverged.at(self.agreed_through.next()))
    }

    /// A checkpoint that fails its check is skipped here: the walk names it when it gets there.
    async fn read_own(&mut self, after: Version) -> Result<(), StoreError> {
        let rows = self.database.fetch(StoredEvent::page_of(Checkpoints::STREAM, after)).await?;
        self.own_after = rows.last().map(|row| row.get(3)).transpose()?;
        let events = rows.iter().filter_map(|row| StoredEvent::check(row, self.keyring).ok());
        let events = events.filter(|stored| stored.position <= self.head);
        self.own.extend(events.filter_map(|stored| Checkpoint::of(&stored.event)));
        Ok(())
    }
}
