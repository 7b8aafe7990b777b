//! Keeps the cache current with what other nodes append (G4).
//!
//! A read waits for the next "what came after my position?" query that *starts* after it arrived. All waiting
//! reads share that one query, and neither a clock nor a lease is involved.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::Instant};
use uuid::Uuid;

use super::{
    cache::{Change, RECENT_EVENTS},
    shared::{Shared, Waiter},
};
use crate::{
    Cursor, Position, Sql, StoreError, Timestamp, Version,
    model::event::SCHEMA,
    store::{DedicatedConnection, too_new},
};

/// With no read to prompt it, the follower looks this often while something is going on, and otherwise rarely.
const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(200);
const BUSY_FOR: Duration = Duration::from_secs(3);

pub(crate) struct Follower {
    shared: Arc<Shared>,
    connection: DedicatedConnection,
}

impl Follower {
    /// Starts at the head: an empty cache has no use for what came before.
    pub async fn at_head(shared: Arc<Shared>) -> Result<Self, StoreError> {
        let mut follower = Self { connection: DedicatedConnection::new(shared.database.clone()), shared };
        let (head, _) = follower.read_from(Position(i64::MAX)).await?;
        follower.shared.update_cache(|cache| cache.restart_at(head));
        Ok(follower)
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Waiter>) {
        let mut waiters = Vec::new();
        let (mut seen, mut seen_at) = (Position::default(), Instant::now());
        let mut pause = IDLE_POLL;
        loop {
            let is_open =
                tokio::time::timeout(pause, requests.recv_many(&mut waiters, usize::MAX)).await != Ok(0);
            if !is_open {
                return;
            }
            let result = match self.catch_up().await {
                // A connection that broke while idle says nothing of the database.
                Err(StoreError::Interrupted(_)) => self.catch_up().await,
                result => result,
            };
            waiters.drain(..).flatten().for_each(|waiter| drop(waiter.send(result.clone())));

            let mut cache = self.shared.cache.lock();
            if cache.known().position != seen {
                (seen, seen_at) = (cache.known().position, Instant::now());
            }
            let is_busy = cache.is_watched() || seen_at.elapsed() < BUSY_FOR;
            pause = if is_busy && self.shared.database.is_shared() { BUSY_POLL } else { IDLE_POLL };
        }
    }

    async fn catch_up(&mut self) -> Result<(), StoreError> {
        let (known, seen) = {
            let cache = self.shared.cache.lock();
            (cache.known(), cache.seen())
        };
        let (head, changes) = self.read_from(known.position).await?;
        let is_lost = |cursor: Cursor| match changes
            .binary_search_by_key(&cursor.position, |change| change.at.position)
        {
            Ok(found) => changes[found].at != cursor,
            Err(_) => cursor.position > head.position,
        };
        if is_lost(known) || is_lost(seen) {
            self.shared.witness.report_lost(seen);
            self.shared.update_cache(|cache| cache.restart_at(head));
            return Ok(());
        }
        if head != known {
            self.shared.update_cache(|cache| {
                let applied = cache.known().position;
                changes
                    .into_iter()
                    .filter(|change| change.at.position > applied)
                    .for_each(|change| cache.apply(change));
                if cache.known().position < head.position {
                    cache.restart_at(head);
                }
            });
        }
        Ok(())
    }

    /// The head, and a bounded run of events that begins at `from`. Also sets the clock.
    async fn read_from(&mut self, from: Position) -> Result<(Cursor, Vec<Change>), StoreError> {
        let time = if self.shared.database.is_postgres() {
            "(date_part('epoch', clock_timestamp()) * 1000)::bigint"
        } else {
            "0"
        };
        let sql = Sql::new("SELECT position, last_event, NULL,")
            .push(time)
            .push("FROM head WHERE event_schema <= ?")
            .bind(SCHEMA)
            .push("UNION ALL SELECT position, id, stream, version FROM events WHERE position BETWEEN ? AND ?")
            .bind(from)
            .bind(from.0.saturating_add(RECENT_EVENTS as i64));
        let asked = Instant::now();
        let rows = self.connection.fetch(sql).await?;

        let (mut head, mut changes) = (None, Vec::with_capacity(rows.len()));
        for row in rows {
            let at = Cursor { position: Position(row.get(0)?), event_id: row.get(1)? };
            match row.get::<Option<Uuid>>(2)? {
                Some(stream) => changes.push(Change { at, stream, version: Version(row.get(3)?) }),
                None => {
                    head = Some(at);
                    self.shared.clock.observe(Timestamp::from_ms(row.get(3)?), asked, Instant::now());
                }
            }
        }
        changes.sort_unstable_by_key(|change| change.at.position);
        // A newer release has migrated the ledger, and this one would drop or ignore what it does not know.
        Ok((head.ok_or_else(too_new)?, changes))
    }
}
