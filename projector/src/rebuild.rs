//! Builds a new edition of a table beside the live one, switches over, and clears the old one away.
//!
//! A rebuild is a second checkpoint, so it outlives the node that began it.

use std::{sync::Arc, time::Duration};

use ledger::{Cursor, Ledger, Position, Sql, StoreError};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    Error, ProjectionName,
    checkpoint::Checkpoint,
    incidents::Incidents,
    outcomes::Outcomes,
    runner::{Projection, pass_end},
    view::View,
};

/// How often a node looks for a rebuild that another has left unfinished.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

/// A projection whose rows carry an edition.
pub(crate) trait Table: Projection {
    /// Each deletes, and returns, a bounded number of the rows whose edition is below its one parameter.
    const SWEEPS: &[&str];
}

/// Does nothing if one is under way.
pub(crate) async fn ask(ledger: &Ledger, name: ProjectionName) -> Result<(), StoreError> {
    let sql = Sql::new(
        "INSERT INTO checkpoints AS c (name, edition) SELECT ?, edition + 1 FROM checkpoints WHERE name = ?
         ON CONFLICT (name) DO UPDATE SET edition = excluded.edition, position = 0 WHERE c.edition < excluded.edition",
    );
    ledger.database().write(sql.bind(checkpoint_name(name)).bind(name.as_str())).await.map(drop)
}

pub(crate) async fn attend(ledger: Ledger, asked: Arc<Notify>) {
    tokio::join!(
        attend_to(&ledger, View::default(), &asked),
        attend_to(&ledger, Incidents, &asked),
        attend_to(&ledger, Outcomes, &asked)
    );
}

async fn attend_to<T: Table>(ledger: &Ledger, mut table: T, asked: &Notify) {
    loop {
        let next_request = asked.notified();
        if let Err(error) = carry_on(ledger, &mut table).await {
            tracing::warn!(projection = %T::NAME, %error, "cannot attend to rebuilds, and retrying");
        }
        let _ = timeout(LOOK_INTERVAL, next_request).await;
    }
}

/// Returns when there is nothing to do, or when another node is doing it.
async fn carry_on<T: Table>(ledger: &Ledger, table: &mut T) -> Result<(), Error> {
    let name = checkpoint_name(T::NAME);
    if Checkpoint::read(ledger, &name).await?.edition == 0 {
        return Ok(());
    }
    let Some(mut new) = Checkpoint::take(ledger, &name).await? else { return Ok(()) };
    while Checkpoint::read(ledger, T::NAME.as_str()).await?.edition < new.edition {
        let head = ledger.confirmed_head().await?;
        while new.position < head.position {
            let output = table.project(ledger, new, pass_end(new, head.position)).await?;
            if !new.advance(ledger, &name, output.reached, head, output.statements).await? {
                return Ok(());
            }
            new = output.reached;
        }
        switch(ledger, T::NAME, new.edition, new.position).await?;
        sleep(Duration::from_millis(5)).await;
    }
    tracing::info!(projection = %T::NAME, "rebuilt");
    for sweep in T::SWEEPS {
        while !ledger.database().write(Sql::new(sweep).bind(new.edition)).await?.is_empty() {
            if !new.advance(ledger, &name, new, Cursor::default(), Vec::new()).await? {
                return Ok(());
            }
        }
    }
    let done =
        Sql::new("DELETE FROM checkpoints WHERE name = ? AND edition = ?").bind(name).bind(new.edition);
    Ok(ledger.database().write(done).await.map(drop)?)
}

/// Only once the new edition has come as far as the live one, or a feed would miss what lies between.
async fn switch(ledger: &Ledger, name: ProjectionName, edition: i64, at: Position) -> Result<(), StoreError> {
    let sql = Sql::new(
        "UPDATE checkpoints SET edition = ?, position = ? WHERE name = ? AND edition < ? AND position <= ?
         AND EXISTS (SELECT 1 FROM checkpoints new WHERE new.name = ? AND new.edition = ? AND new.position = ?)",
    );
    let sql = sql.bind(edition).bind(at).bind(name.as_str()).bind(edition).bind(at);
    ledger.database().write(sql.bind(checkpoint_name(name)).bind(edition).bind(at)).await.map(drop)
}

fn checkpoint_name(name: ProjectionName) -> String {
    format!("{name}/rebuild")
}
