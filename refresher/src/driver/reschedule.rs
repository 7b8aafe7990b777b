//! A changed contract can give a duty to a connection that had none, such as a held or an idle one. A
//! changed client, or a removed provider, leaves connections that cannot be refreshed at all.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use ledger::StoreError;

use super::Refresher;

const RETRY_PAUSE: Duration = Duration::from_secs(5);

impl Refresher {
    /// The disk says which contracts this node last went by. That another node has rescheduled for the new ones is
    /// not enough: until its own reload or restart, this one was still setting due times by the old.
    pub(super) async fn follow_contracts(self: Arc<Self>) {
        let mut contracts = self.contracts.subscribe();
        let mut noted = self.disk.contracts().await;
        loop {
            let basis = contracts.borrow_and_update().clone();
            match self.reschedule_all(&basis, noted.as_ref() == Some(&basis)).await {
                Ok(()) => self.disk.save_contracts(basis).await,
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
        let recorded = self.ledger.mismatched_providers(None).await?;
        let mut mismatches: BTreeMap<_, _> = recorded.into_iter().map(|provider| (provider, None)).collect();
        loop {
            let page = self.ledger.connections_after(after).await?;
            let Some(last) = page.last() else { break };
            after = Some(last.id);
            let mut due = Vec::with_capacity(page.len());
            for record in page {
                due.extend(self.due(&record.state).map(|at| (record.id, at)));
                if let Some(cause) = self.mismatch(&record).filter(|_| !record.is_damaged()) {
                    mismatches.insert((record.tenant, record.state.provider), Some(cause));
                }
            }
            self.ledger.bring_forward(due).await?;
        }
        for ((tenant, provider), cause) in mismatches {
            self.record_mismatch(&tenant, &provider, cause).await?;
        }
        self.ledger.set_schedule_basis(basis).await
    }
}
