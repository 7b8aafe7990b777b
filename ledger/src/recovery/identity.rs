//! Which ledger this is. A restore keeps the identity, and a declared copy gets a new one.

use uuid::Uuid;

use crate::{Continuity, Event, Ledger, LedgerId, StoreError};

impl Ledger {
    /// The identity that the ledger was made with, and that all its copies once had. It follows from a working key
    /// that never changes, so ledgers and backups of every release have one, with nothing stored.
    pub fn origin(&self) -> LedgerId {
        Uuid::from_bytes(self.keyring().chain([&b"ledger"[..]])).into()
    }

    pub async fn identity(&self) -> Result<LedgerId, StoreError> {
        Ok(self.continuity().await?.state.copy_identity.unwrap_or_else(|| self.origin()))
    }

    /// A copy shares its grants and its audience with the original, so it revokes nothing and alerts nobody.
    pub async fn is_copy(&self) -> Result<bool, StoreError> {
        Ok(self.continuity().await?.state.copy_identity.is_some())
    }

    /// Takes a new identity and halts sending, unless an interrupted run already has.
    pub async fn begin_copy(&self) -> Result<(), StoreError> {
        self.set_copying(true, Event::CopyBegun { identity: LedgerId::generate() }).await?;
        self.clear_backup_mark().await
    }

    /// Lets sending resume. Every connection must be on standby by now.
    pub async fn complete_copy(&self) -> Result<(), StoreError> {
        self.set_copying(false, Event::CopyCompleted).await
    }

    async fn set_copying(&self, is_copying: bool, event: Event) -> Result<(), StoreError> {
        let change = |now: &Continuity| (now.is_copying != is_copying).then(|| event.clone());
        self.append(self.continuity().await?, change).await.map(drop)
    }
}
