//! Builds a table's rows anew under the next epoch, beside the live ones, then switches over and deletes the old.

use std::{sync::Arc, time::Duration};

use ledger::Ledger;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    error::Error,
    projection::{Projection, batch_end},
    store::{Writes, cursors, old_epochs::OldRows},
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
    let name = cursors::rebuild_name(P::NAME);
    if cursors::read(ledger, &name).await?.epoch == 0 {
        return Ok(());
    }
    let Some(mut new) = cursors::take_lease(ledger, &name).await? else { return Ok(()) };
    while cursors::read(ledger, P::NAME.as_str()).await?.epoch < new.epoch {
        let head = ledger.confirmed_head().await?;
        while new.position < head.position {
            let output = table.project(ledger, new, batch_end(new, head.position)).await?;
            let is_committed =
                cursors::advance(ledger, &name, new, output.reached, head, output.writes).await?;
            if !is_committed {
                return Ok(());
            }
            new = output.reached;
        }
        cursors::switch_to_rebuilt(ledger, P::NAME, new).await?;
        sleep(Duration::from_millis(5)).await;
    }
    tracing::info!(projection = %P::NAME, "rebuilt");
    for old_rows in OldRows::of(P::NAME, new.epoch) {
        while old_rows.delete_some(ledger).await? > 0 {
            let is_renewed =
                cursors::advance(ledger, &name, new, new, ledger::Cursor::default(), Writes::default())
                    .await?;
            if !is_renewed {
                return Ok(());
            }
        }
    }
    Ok(cursors::end_rebuild(ledger, P::NAME, new.epoch).await?)
}
