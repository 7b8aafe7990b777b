//! Builds a table's rows anew under the next epoch, beside the live ones, then switches over and deletes the old.

use std::{sync::Arc, time::Duration};

use ledger::Ledger;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    error::Error,
    projection::{Batch, Projection},
    store::{StoredCursor, Writes, cursors, old_epochs},
};

/// How often a node looks for a rebuild that another has left unfinished.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) async fn run<P: Projection>(ledger: Ledger, mut table: P, asked: Arc<Notify>) {
    loop {
        let next_request = asked.notified();
        let result = finish_any(&ledger, &mut table).await;
        if let Err(error) = result {
            tracing::warn!(projection = %P::NAME, %error, "cannot rebuild, and retrying");
        }
        let _ = timeout(POLL_INTERVAL, next_request).await;
    }
}

/// Returns when there is nothing to do, or when another node is doing it.
async fn finish_any<P: Projection>(ledger: &Ledger, table: &mut P) -> Result<(), Error> {
    let (live, cursor) = (StoredCursor::named(ledger, P::NAME), StoredCursor::of_rebuild(ledger, P::NAME));
    if !cursor.exists().await? {
        return Ok(());
    }
    let Some(mut new) = cursor.take_lease().await? else { return Ok(()) };
    while live.read().await?.epoch < new.epoch {
        let head = ledger.confirmed_head().await?;
        while new.position < head.position {
            let output =
                table.project(ledger, Batch::after(new, table.longest_batch(), head.position)).await?;
            let is_committed = cursor.advance(new, output.reached, head, output.writes).await?;
            if !is_committed {
                return Ok(());
            }
            new = output.reached;
        }
        cursors::switch_to_rebuilt(ledger, P::NAME, new).await?;
        sleep(Duration::from_millis(5)).await;
    }
    tracing::info!(projection = %P::NAME, "rebuilt");
    while old_epochs::delete_some(ledger, P::NAME, new.epoch).await? {
        let is_renewed = cursor.advance(new, new, ledger::Cursor::default(), Writes::default()).await?;
        if !is_renewed {
            return Ok(());
        }
    }
    Ok(cursors::end_rebuild(ledger, P::NAME, new.epoch).await?)
}
