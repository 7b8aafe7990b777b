//! What a restored backup needs before it may send. Any of its refresh tokens may have been sent since it was made.
//!
//! It can be interrupted and run again.

use std::sync::Arc;

use futures_util::future::try_join_all;
use ledger::{Connection, ConnectionId, Ledger, Record, StoreError};

use crate::{
    Contract,
    decide::{self, Restoration, Situation},
    provider::Provider,
};

#[derive(Default)]
pub struct Tally {
    /// How many connections are now in doubt, or on standby.
    pub affected: usize,
    /// Rows that do not open. No token can be sent from them, so they hold up nothing.
    pub damaged: Vec<ConnectionId>,
}

/// Puts every connection that the restoration affects in doubt, or on standby.
pub async fn restore_all(
    ledger: &Ledger,
    providers: &[Provider],
    restoration: Restoration,
    mut progress: impl FnMut(u64),
) -> Result<Tally, StoreError> {
    let (mut after, mut tally) = (None, Tally::default());
    loop {
        let page = ledger.connections_after(after).await?;
        let Some(last) = page.last() else { return Ok(tally) };
        after = Some(last.id);
        let count = page.len() as u64;
        // A damaged row is changed too, or it could be mended later and send what may be spent.
        let changes = page.into_iter().map(async |record| {
            let provider = providers.iter().find(|provider| *provider.name() == record.state.provider);
            let (id, is_damaged) = (record.id, record.is_damaged());
            match restore(ledger, record, provider.map(Provider::contract).unwrap_or_default(), restoration)
                .await
            {
                Ok(is_affected) => Ok((is_affected, is_damaged.then_some(id))),
                // A row that takes no commit sends nothing.
                Err(StoreError::Damaged(_) | StoreError::Refused(_))
                    if ledger.inspect::<Connection>(id).await?.is_some_and(|record| record.is_damaged()) =>
                {
                    Ok((false, Some(id)))
                }
                Err(error) => Err(error),
            }
        });
        for (is_affected, damaged) in try_join_all(changes).await? {
            tally.affected += usize::from(is_affected);
            tally.damaged.extend(damaged);
        }
        progress(count);
    }
}

async fn restore(
    ledger: &Ledger,
    record: Record<Connection>,
    contract: Contract,
    restoration: Restoration,
) -> Result<bool, StoreError> {
    let restored = ledger.update::<_, StoreError>(Arc::new(record), |record| {
        let now = ledger.now();
        let event = Situation { connection: &record.state, contract, now }.restore(restoration);
        let mut draft = record.draft(now).with(event);
        decide::complete(&mut draft, contract, now);
        if matches!(restoration, Restoration::Replacement(_)) {
            // A server's sweep works out the real duty.
            draft.due = Some(now);
        }
        Ok(Some(draft))
    });
    Ok(restoration.affects(&restored.await?.record.state))
}
