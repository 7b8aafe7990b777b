//! A changed contract can give a duty to a connection that had none, such as a held or an idle one.

use std::{path::PathBuf, sync::Arc, time::Duration};

use ledger::StoreError;
use tokio::fs;

use super::Refresher;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

impl Refresher {
    /// `note` says which contracts this node last went by. That another node has rescheduled for the new ones is
    /// not enough: until its own reload or restart, this one was still setting due times by the old.
    pub(super) async fn follow_contracts(self: Arc<Self>, note: PathBuf) {
        let mut contracts = self.contracts.subscribe();
        let mut noted = fs::read_to_string(&note).await.ok();
        loop {
            let basis = contracts.borrow_and_update().clone();
            match self.reschedule_all(&basis, noted.as_ref() == Some(&basis)).await {
                // Without the note, the next start only does the work again.
                Ok(()) => drop(fs::write(&note, basis).await),
                Err(error @ StoreError::Damaged(_)) => {
                    tracing::error!(%error, "cannot apply changed contracts; run `token-ledger verify`");
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot apply changed contracts to stored connections yet");
                    tokio::time::sleep(RETRY_PAUSE).await;
                    continue;
                }
            }
            let _reloaded = contracts.changed().await;
            noted = None;
        }
    }

    async fn reschedule_all(&self, basis: &str, is_noted: bool) -> Result<(), StoreError> {
        if is_noted && self.ledger.schedule_basis().await? == basis {
            return Ok(());
        }
        self.ledger.set_schedule_basis("").await?;
        let mut after = None;
        loop {
            let page = self.ledger.connections_after(after).await?;
            let Some(last) = page.last() else { return self.ledger.set_schedule_basis(basis).await };
            after = Some(last.id);
            let due = page.iter().filter_map(|record| Some((record.id, self.due(&record.state)?)));
            self.ledger.bring_forward(due.collect()).await?;
        }
    }
}
