//! Finding an account's connections.

use futures_util::future::try_join_all;
use ledger::{Fingerprint, StoreError};

use super::{Refresher, Stored};
use crate::decide::is_live_for;

impl Refresher {
    pub(super) async fn connections_ever_of(&self, account: Fingerprint) -> Result<Vec<Stored>, StoreError> {
        let ids = self.ledger.ever_of_account(account).await?;
        self.ledger.catch_up().await?;
        try_join_all(ids.into_iter().map(|id| self.ledger.reread_or_stand_in(id))).await
    }

    pub(super) async fn live_connections_of(
        &self,
        account: Option<Fingerprint>,
    ) -> Result<Vec<Stored>, StoreError> {
        let Some(account) = account else { return Ok(Vec::new()) };
        let mut connections = self.connections_ever_of(account).await?;
        connections.retain(|other| is_live_for(&other.state, account) && !other.is_damaged());
        Ok(connections)
    }
}
