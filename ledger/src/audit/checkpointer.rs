//! Signing checkpoints while the ledger is served. Every node does, and the version check lets one win.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{
    checkpoint::{Checkpoint, Checkpoints},
    fault::CheckError,
    walk::{Walk, cursor_at},
};
use crate::{Ledger, Position, Record, StoreError, Tenant};

const INTERVAL: Duration = Duration::from_secs(60);
const MAX_EVENTS: i64 = 100_000;
/// The pause between the checkpoints of a backlog, so that signing cannot take a whole core from the callers.
const BACKLOG_PAUSE: Duration = Duration::from_secs(1);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Checkpointer {
    ledger: Ledger,
    task: JoinSet<()>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Backlog {
    Cleared,
    Remains,
}

impl Checkpointer {
    pub fn start(ledger: Ledger) -> Self {
        let mut task = JoinSet::new();
        task.spawn(run(ledger.clone()));
        Self { ledger, task }
    }

    /// Signs what has come since the last checkpoint, as far as a short wait allows.
    pub async fn stop(mut self) {
        self.task.shutdown().await;
        let clear = async {
            while checkpoint(&self.ledger).await.inspect_err(log_failure).ok() == Some(Backlog::Remains) {}
        };
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, clear).await.is_err() {
            tracing::warn!("stopping before the newest events are under a checkpoint");
        }
    }
}

async fn run(ledger: Ledger) {
    let mut pause = INTERVAL;
    loop {
        tokio::time::sleep(pause).await;
        pause = checkpoint_if_due(&ledger, pause == BACKLOG_PAUSE)
            .await
            .inspect_err(log_failure)
            .unwrap_or(INTERVAL);
    }
}

/// Returns how long to wait. Another node's recent checkpoint counts as this one's.
async fn checkpoint_if_due(ledger: &Ledger, has_backlog: bool) -> Result<Duration, CheckError> {
    let age = ledger.now().since(newest(ledger).await?.state.at);
    if age < INTERVAL && !has_backlog {
        return Ok(INTERVAL - age);
    }
    Ok(if checkpoint(ledger).await? == Backlog::Remains { BACKLOG_PAUSE } else { INTERVAL })
}

/// Checks a bounded run of the events after the newest checkpoint, and signs it unless it holds only checkpoints.
pub(super) async fn checkpoint(ledger: &Ledger) -> Result<Backlog, CheckError> {
    let record = newest(ledger).await?;
    let Checkpoints { through: after, mut digest, .. } = record.state;
    let head = *ledger.head().borrow();
    let through = head.min(Position(after.0 + MAX_EVENTS));

    let mut walk = Walk::new(ledger.store(), ledger.keyring(), after, through);
    let mut has_new_events = false;
    while let page @ [_, ..] = &walk.next_page().await?[..] {
        digest = page.iter().fold(digest, |digest, event| digest.then(event));
        has_new_events |= page.iter().any(|event| event.row.stream != Checkpoints::STREAM);
    }
    if !has_new_events {
        return Ok(Backlog::Cleared);
    }
    // After a rewind during the walk, this would sign events that the ledger no longer has.
    if cursor_at(ledger.store(), through).await? != Some(walk.last()) {
        return Ok(Backlog::Remains);
    }
    let draft = record.draft(ledger.now()).with([Checkpoint::event(through, digest, ledger.keyring())]);
    let is_signed = ledger.commit(draft).await?.is_ok();
    Ok(if is_signed && through == head { Backlog::Cleared } else { Backlog::Remains })
}

async fn newest(ledger: &Ledger) -> Result<Arc<Record<Checkpoints>>, StoreError> {
    ledger.catch_up().await?;
    ledger.get_or_new(Checkpoints::STREAM, &Tenant::default()).await
}

fn log_failure(error: &CheckError) {
    match error {
        CheckError::Fault(fault) => {
            tracing::error!(%fault, "the ledger fails its check, so no checkpoint is signed; run `token-ledger verify`")
        }
        CheckError::Store(error) => tracing::warn!(%error, "cannot sign a checkpoint"),
    }
}
