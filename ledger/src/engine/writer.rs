//! Group commit: all the appends that are waiting go to the database as one batch, each with its own result.

use std::{
    collections::HashSet,
    iter,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::sync::{mpsc, oneshot};

use super::{
    cache::{Change, Entry},
    shared::Shared,
};
use crate::{
    Cursor, StoreError,
    store::{Append, Appended, DedicatedConnection},
};

/// From each of the two queues.
const MAX_BATCH: usize = 256;
/// While writes fail, how soon after the last one the writer tries one of its own.
const PROBE_PAUSE: Duration = Duration::from_millis(250);
const WRITES_FAILING: &str = "token_ledger_writes_failing";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Try {
    First,
    /// The first may have been committed, and even been seen here, without having reached the standby.
    Repeat,
}

pub(crate) struct Job {
    pub which: Try,
    pub append: Arc<Append>,
    /// The record that the append leads to, for the cache. Bulk work has none.
    pub result: Option<Entry>,
    /// Whether the append was accepted.
    pub reply: oneshot::Sender<Result<bool, StoreError>>,
}

pub(crate) struct Writer {
    shared: Arc<Shared>,
    connection: DedicatedConnection,
    /// Whether the last batch went unanswered.
    was_interrupted: bool,
}

impl Writer {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { connection: DedicatedConnection::new(shared.database.clone()), shared, was_interrupted: false }
    }

    /// Each batch takes from both queues, so neither can starve the other.
    pub async fn run(mut self, mut prompt: mpsc::Receiver<Job>, mut bulk: mpsc::Receiver<Job>) {
        loop {
            let writes_fail = self.shared.writes_fail.load(Ordering::Relaxed);
            let first = tokio::select! {
                biased;
                Some(job) = prompt.recv() => job,
                Some(job) = bulk.recv() => job,
                () = tokio::time::sleep(PROBE_PAUSE), if writes_fail => {
                    self.probe().await;
                    continue;
                }
                else => return,
            };
            let mut waiting = vec![first];
            waiting.extend(iter::from_fn(|| prompt.try_recv().ok()).take(MAX_BATCH));
            waiting.extend(iter::from_fn(|| bulk.try_recv().ok()).take(MAX_BATCH));
            while let Some(batch) = self.next_batch(&mut waiting) {
                match self.append(&batch).await {
                    // One bad append must not fail the others.
                    Err(StoreError::Refused(_)) if batch.len() > 1 => {
                        for job in batch {
                            let alone = vec![job];
                            let result = self.append(&alone).await;
                            self.answer(alone, result);
                        }
                    }
                    result => self.answer(batch, result),
                }
            }
        }
    }

    /// Takes the jobs that can be judged together. One that shares a stream or a claim waits for a later batch,
    /// by when it is mostly known to have lost and need not be sent.
    fn next_batch(&self, waiting: &mut Vec<Job>) -> Option<Vec<Job>> {
        let cache = self.shared.cache.lock();
        // A repeat always goes to the database, since only its answer shows that the first try is replicated.
        let has_lost = |job: &mut Job| {
            job.which == Try::First && cache.version(job.append.stream.id) > Some(job.append.expected)
        };
        for lost in waiting.extract_if(.., has_lost) {
            let _ = lost.reply.send(Ok(false));
        }
        drop(cache);

        let (mut streams, mut claims) = (HashSet::new(), HashSet::new());
        let is_independent = |job: &mut Job| {
            streams.insert(job.append.stream.id)
                && job.append.claim.is_none_or(|claim| claims.insert(claim.token))
        };
        Some(waiting.extract_if(.., is_independent).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    }

    async fn append(&mut self, batch: &[Job]) -> Result<Appended, StoreError> {
        metrics::histogram!("token_ledger_commit_batch_size").record(batch.len() as f64);
        let result = self.connection.append(batch.iter().map(|job| job.append.clone()).collect()).await;
        match &result {
            // A batch that was all refused needed no room.
            Ok(appended) if !appended.accepted.is_empty() => self.note_success(),
            Err(error @ StoreError::Unwritable(_)) => self.note_failure(error),
            // Once is a broken connection. Twice is a database that cannot commit, as with its standby away.
            Err(error @ StoreError::Interrupted(_)) if self.was_interrupted => self.note_failure(error),
            _ => {}
        }
        self.was_interrupted = matches!(result, Err(StoreError::Interrupted(_)));
        result
    }

    /// Callers hold their writes back while they fail, so none may come to show that they work again.
    async fn probe(&mut self) {
        if self.connection.append(Vec::new()).await.is_ok()
            && self.shared.database.try_writing().await.is_ok()
        {
            self.note_success();
        }
    }

    fn note_success(&self) {
        metrics::gauge!(WRITES_FAILING).set(0);
        if self.shared.writes_fail.swap(false, Ordering::Relaxed) {
            tracing::info!("the database takes writes again");
        }
    }

    fn note_failure(&self, error: &StoreError) {
        metrics::gauge!(WRITES_FAILING).set(1);
        if !self.shared.writes_fail.swap(true, Ordering::Relaxed) {
            tracing::error!(%error, "writes fail, so no token can be refreshed");
        }
    }

    /// The cache hears first, so that whoever is told of a commit also reads it.
    fn answer(&self, batch: Vec<Job>, result: Result<Appended, StoreError>) {
        if let Ok(appended) = &result {
            self.update_cache(&batch, appended);
        }
        for job in batch {
            let is_accepted = |appended: &Appended| appended.accepted.contains(&job.append.stream.id);
            let _ = job.reply.send(result.as_ref().map(is_accepted).map_err(Clone::clone));
        }
    }

    fn update_cache(&self, batch: &[Job], appended: &Appended) {
        let mut position = appended.before;
        let is_behind = self.shared.update_cache(|cache| {
            for Job { append, result, .. } in batch {
                if !appended.accepted.contains(&append.stream.id) {
                    cache.outdate(append.stream.id, append.expected.next());
                    continue;
                }
                for event in &append.events {
                    position = position.next();
                    let at = Cursor { position, event_id: event.id };
                    cache.apply(Change { at, stream: event.stream, version: event.version });
                }
                if let Some(result) = result {
                    cache.fill(result.clone(), position);
                }
            }
            cache.known().position < position
        });
        // A refusal can also mean that the database was rewound, which only the follower can tell.
        if is_behind || appended.accepted.len() < batch.len() {
            self.shared.prompt_follower();
        }
    }
}
