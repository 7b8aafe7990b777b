//! Who was served a token while the database took no writes, kept on this node until it does.
//!
//! The records are in memory. A marker in the spool is written before the first such token is served, and cleared
//! when the ledger has them all, so a run that finds a marker knows that some may be lost.

mod backlog;

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use ledger::{Actor, ConnectionId, DeliveryGap, Event, StoreError, Timestamp};
use tokio::sync::{Mutex, Notify};

use self::backlog::{Backlog, Delivery};
use super::{Refresher, Stored};
use crate::{
    Refusal,
    decide::Situation,
    spool::{self, Slot},
};

const MAX_RECORDS: usize = 100_000;
const BATCH: usize = 256;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(PartialEq)]
pub(super) enum Delivered {
    /// This node has the record, so the token may be served.
    KeptHere,
    /// The connection has changed, by this delivery's commit or by another.
    ReadAgain,
}

pub(super) struct Deliveries {
    /// Locked while the marker is written, so that no token overtakes it.
    state: Mutex<State>,
    added: Notify,
}

struct State {
    backlog: Backlog,
    /// The slots that hold a marker: this run's, or those that earlier runs left.
    markers: Vec<Slot>,
    /// Room for a marker, which attempts cannot use up.
    reserved: Option<Slot>,
}

impl Deliveries {
    pub fn new(reserved: Option<Slot>) -> Self {
        let state = State { backlog: Backlog::new(MAX_RECORDS), markers: Vec::new(), reserved };
        Self { state: Mutex::new(state), added: Notify::new() }
    }

    /// The runs that left these markers have ended, so they served nothing after `now`.
    pub async fn inherit(&self, markers: Vec<(Slot, Timestamp)>, now: Timestamp) {
        let mut state = self.state.lock().await;
        for (slot, since) in markers {
            state.backlog.lose(DeliveryGap { since, until: now.max(since) });
            state.markers.push(slot);
            self.added.notify_one();
        }
    }
}

impl Refresher {
    /// Records that the caller gets this generation's access token.
    pub(super) async fn record_delivery(
        self: &Arc<Self>,
        record: &Stored,
        to: Actor,
    ) -> Result<Delivered, Refusal> {
        let delivery = Delivery { to, generation: record.state.generation, at: self.ledger.now() };
        if self.deliveries.state.lock().await.backlog.has(record.id, &delivery) {
            return Ok(Delivered::KeptHere);
        }
        if !self.ledger.writes_fail() {
            let commit = self.commit(record.draft(delivery.at).with([Event::Delivered { to }]));
            // A commit of unknown fate lasts until writes work again. If it lands, the ledger has the record twice.
            match self.unless_writes_fail(commit).await {
                Ok(_) => return Ok(Delivered::ReadAgain),
                Err(StoreError::Unwritable(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // In a task, since a caller who hangs up must not leave the marker half written.
        let kept = tokio::spawn(self.clone().keep_delivery(record.id, delivery));
        kept.await.unwrap_or(Err(Refusal::SpoolFull))?;
        Ok(Delivered::KeptHere)
    }

    async fn keep_delivery(self: Arc<Self>, id: ConnectionId, delivery: Delivery) -> Result<(), Refusal> {
        let mut state = self.deliveries.state.lock().await;
        if state.markers.is_empty() {
            let mut slot = match state.reserved.take() {
                Some(slot) => slot,
                None => self.spool.reserve().await?,
            };
            if let Err(error) = spool::write_marker(&mut slot, delivery.at, self.ledger.keyring()).await {
                state.reserved = Some(slot);
                tracing::error!(%error, "cannot write to the spool, so a delivery would leave no trace");
                return Err(Refusal::SpoolFull);
            }
            state.markers.push(slot);
            tracing::warn!("the database takes no writes; keeping the records of deliveries until it does");
        }
        state.backlog.add(id, delivery);
        metrics::gauge!("token_ledger_unrecorded_deliveries").set(state.backlog.records() as f64);
        self.deliveries.added.notify_one();
        Ok(())
    }

    pub(super) async fn record_deliveries_when_possible(self: Arc<Self>) {
        loop {
            match self.record_deliveries().await {
                Ok(()) => self.deliveries.added.notified().await,
                Err(error) => tracing::debug!(%error, "cannot record deliveries yet"),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Writes the whole backlog to the ledger, then clears the marker.
    pub(super) async fn record_deliveries(&self) -> Result<(), StoreError> {
        // One commit is enough to learn that writes still fail.
        let mut most = 1;
        loop {
            let mut state = self.deliveries.state.lock().await;
            let (gap, batch) = (state.backlog.gap(), state.backlog.some(most));
            metrics::gauge!("token_ledger_unrecorded_deliveries").set(state.backlog.records() as f64);
            if gap.is_none() && batch.is_empty() {
                state.clear_markers().await;
                return Ok(());
            }
            drop(state);
            if let Some(gap) = gap {
                self.ledger.record_delivery_gap(gap).await?;
                self.deliveries.state.lock().await.backlog.forget_gap(gap);
                tracing::warn!(since = %gap.since, until = %gap.until, "recorded that records of deliveries may be lost");
            }
            let recorded = join_all(batch.iter().map(|(id, deliveries)| self.record_late(*id, deliveries)));
            recorded.await.into_iter().collect::<Result<(), _>>()?;
            most = BATCH;
        }
    }

    async fn record_late(&self, id: ConnectionId, deliveries: &[Delivery]) -> Result<(), StoreError> {
        let commit = async {
            let events = |_: Situation<'_>| Ok::<_, StoreError>(deliveries.iter().map(Delivery::event));
            self.append(self.ledger.reread(id).await?, events).await
        };
        let is_lost = match commit.await {
            Ok(_) => false,
            // One bad row must not hold the others up for good.
            Err(StoreError::Damaged(_) | StoreError::Refused(_)) => true,
            Err(error) => return Err(error),
        };
        let backlog = &mut self.deliveries.state.lock().await.backlog;
        backlog.remove(id, deliveries);
        if is_lost {
            deliveries.iter().for_each(|delivery| backlog.lose(delivery.as_gap()));
        }
        Ok(())
    }
}

impl State {
    async fn clear_markers(&mut self) {
        if self.markers.is_empty() {
            return;
        }
        for mut slot in std::mem::take(&mut self.markers) {
            slot.clear().await;
            self.reserved.get_or_insert(slot);
        }
        tracing::info!("the ledger has caught up with this node's deliveries");
    }
}
