//! A restored backup, or a replica that lagged, holds spent tokens and would use positions again.
//!
//! Any witness of an event that the database lacks halts all sending, on every node, until an operator has put
//! the connections in doubt. The lost positions are padded out at once, so readers' cursors stay good.

use std::{
    fs::{self, File},
    io,
    path::Path,
    sync::Arc,
};

use uuid::Uuid;

use crate::{
    Continuity, Event, Halt, Ledger, Position, Record, Sql, StoreError, Tenant, Timestamp, Witness,
    WitnessKind,
};

const PADDING_PER_COMMIT: i64 = 1000;

impl Ledger {
    pub async fn continuity(&self) -> Result<Arc<Record<Continuity>>, StoreError> {
        self.get_or_new(Uuid::from_u128(1), &Tenant::default()).await
    }

    /// While this holds, no `Sent` is accepted.
    pub async fn is_halted(&self) -> Result<bool, StoreError> {
        if self.shared().witness.lost().is_some() {
            return Ok(true);
        }
        let record = self.continuity().await?;
        Ok(record.state.halt.is_some() || record.state.is_copying)
    }

    /// Checks the witness in this directory, and the database's own backup mark. A server then keeps its own
    /// witness there.
    pub async fn consult_data_dir(&self, dir: &Path, keep_witness: bool) -> Result<(), StoreError> {
        // Named for the ledger, so that trying another database from this directory destroys no evidence.
        let ledger = Uuid::from(self.identity().await?);
        let path = dir.join(format!("witness-{}", ledger.simple()));
        let unusable =
            |error: io::Error| StoreError::Setup(format!("cannot use {}: {error}", path.display()));
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(unusable)?,
        };
        if let Some(witness) = Witness::from_text(&String::from_utf8_lossy(&text), self.keyring()) {
            self.examine(witness, WitnessKind::DataDirectory).await?;
        }

        let is_backup = Sql::new("SELECT 1 FROM head WHERE is_backup = 1");
        if !self.store().is_postgres() && self.store().exists(is_backup).await? {
            if !self.is_halted().await? {
                self.record_rewind(WitnessKind::Backup, Position(0), None).await?;
            }
            self.clear_backup_mark().await?;
        }
        if keep_witness {
            let file = File::options().write(true).create(true).truncate(false).open(&path);
            self.shared().witness.keep_in(file.map_err(unusable)?);
        }
        Ok(())
    }

    /// Only SQLite has the mark.
    pub(crate) async fn clear_backup_mark(&self) -> Result<(), StoreError> {
        if !self.store().is_postgres() {
            self.store().write(Sql::new("UPDATE head SET is_backup = 0")).await?;
        }
        Ok(())
    }

    /// Records a rewind if the database lacks what the witness saw.
    pub async fn examine(&self, witness: Witness, kind: WitnessKind) -> Result<(), StoreError> {
        match self.holds(witness.cursor).await? {
            true => Ok(()),
            false => self.record_rewind(kind, witness.cursor.position, Some(witness.at)).await,
        }
    }

    /// For a restore that no witness has seen. Readers may have got as far as `lost`.
    pub async fn declare_rewind(&self, lost: Position) -> Result<(), StoreError> {
        self.record_rewind(WitnessKind::Operator, lost, None).await
    }

    /// Lets sending resume, unless the ledger has been halted anew since `halt`. Returns whether it did.
    pub async fn end_halt(&self, halt: Halt, doubted: bool) -> Result<bool, StoreError> {
        let end = |now: &Continuity| (now.halt == Some(halt)).then_some(Event::RewindRecovered { doubted });
        Ok(self.append(self.continuity().await?, end).await?.record.state.halt.is_none())
    }

    pub(crate) async fn record_lost(&self) -> Result<(), StoreError> {
        if let Some(witness) = self.shared().witness.lost() {
            self.examine(witness, WitnessKind::RunningNode).await?;
            self.shared().witness.clear_lost();
        }
        Ok(())
    }

    /// The padding comes first, so that the event for the rewind has a position which no reader has passed.
    async fn record_rewind(
        &self,
        witness: WitnessKind,
        lost: Position,
        seen_at: Option<Timestamp>,
    ) -> Result<(), StoreError> {
        let mut has_padded = false;
        loop {
            self.catch_up().await?;
            let record = self.continuity().await?;
            let is_new = seen_at
                .zip(record.state.rewound_at)
                .is_none_or(|(seen_at, recorded_at)| recorded_at < seen_at);
            let missing = lost.0 - self.shared().cache.lock().seen().position.0;
            let draft = record.draft(self.now());
            // Another node, which had seen less, may have told it where this one's readers had already been.
            let is_to_repeat = has_padded && record.state.halt.is_some();
            if missing > 0 {
                let padding = (0..missing.min(PADDING_PER_COMMIT)).map(|_| Event::Padding { halts: is_new });
                has_padded |= self.commit(draft.with(padding)).await?.is_ok();
                continue;
            }
            if !is_new && !is_to_repeat {
                return Ok(());
            }
            let detected = Event::RewindDetected { witness, lost, again: !is_new };
            let committed = self.commit(draft.with([detected])).await?;
            if committed.is_ok() {
                tracing::error!(%witness, %lost, "{}", StoreError::Rewound);
                return Ok(());
            }
        }
    }
}
