//! One provider's `max_concurrency` and `rate_limit` on this node.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ledger::Cause;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, sleep_until},
};

use super::policy::{Party, RateWindow, Sender, is_crowded_out};
use crate::{Limits, Refusal};

/// How long a sender queues behind another tenant or host before it takes a spare slot.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Limiter {
    pub limits: Limits,
    slots: Arc<Semaphore>,
    /// Connections that were failing already get half of the slots at most.
    for_failing: Arc<Semaphore>,
    /// A quarter more, for use while another party has most of the slots.
    spare: Arc<Semaphore>,
    /// Bounds the background work that may queue ahead of callers.
    backlog: Arc<Semaphore>,
    in_flight: Mutex<HashMap<Party, usize>>,
    window: Mutex<RateWindow>,
}

/// One request's share of the concurrency limit.
pub(super) struct Slot {
    _permits: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
    party: Party,
    limiter: Arc<Limiter>,
}

impl Limiter {
    pub fn new(limits: Limits) -> Self {
        let (permits, limit) = (|count| Arc::new(Semaphore::new(count)), limits.max_concurrency);
        Self {
            limits,
            slots: permits(limit),
            for_failing: permits(limit.div_ceil(2)),
            spare: permits(limit / 4),
            backlog: permits(limit * 4),
            in_flight: Mutex::default(),
            window: Mutex::default(),
        }
    }

    /// Other limits, which count the recent sends of these.
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self { window: self.window.lock().clone().into(), ..Self::new(limits) }
    }

    pub fn join_backlog(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.backlog.clone().try_acquire_owned().map_err(|_| Refusal::IN_PROGRESS)
    }

    pub async fn take_slot(self: &Arc<Self>, sender: &Sender) -> Result<Slot, Refusal> {
        let party = (sender.tenant.clone(), sender.site.clone());
        let share = if sender.is_failing { Some(acquire(&self.for_failing).await?) } else { None };
        let permit = tokio::select! {
            biased;
            permit = acquire(&self.slots) => permit?,
            permit = self.take_spare(&party), if !sender.is_failing => permit?,
        };
        *self.in_flight.lock().entry(party.clone()).or_default() += 1;
        Ok(Slot { _permits: (permit, share), party, limiter: self.clone() })
    }

    async fn take_spare(&self, party: &Party) -> Result<OwnedSemaphorePermit, Refusal> {
        loop {
            sleep(PATIENCE).await;
            if is_crowded_out(party, &self.in_flight.lock(), self.limits.max_concurrency) {
                return acquire(&self.spare).await;
            }
        }
    }

    pub async fn wait_for_rate_limit(&self, patience: Duration) -> Result<(), Refusal> {
        let Some(limit) = self.limits.rate_limit else { return Ok(()) };
        let now = Instant::now();
        let booked = self.window.lock().book(limit, patience, now);
        let at = booked.map_err(|wait| Refusal::backing_off(Cause::RateLimited, wait))?;
        if at > now {
            sleep_until(at).await;
        }
        Ok(())
    }
}

async fn acquire(slots: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Refusal> {
    slots.clone().acquire_owned().await.map_err(|_| Refusal::IN_PROGRESS)
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut in_flight = self.limiter.in_flight.lock();
        match in_flight.get_mut(&self.party) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(in_flight.remove(&self.party)),
        }
    }
}
