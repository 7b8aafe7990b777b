//! Tokio's paused time, moved on in jumps.
//!
//! Nodes poll several times a second, which over half an hour would take nearly all of a run's work. So the clock
//! stops only where the simulation or the sweep has something planned, and ever more rarely after the last write or
//! request. A timer that it jumps over fires late, as it would on a machine that slept.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use ledger::{Timestamp, simulation::SimulatedStore};
use parking_lot::Mutex;

/// Longer than the driver waits before it spools a reply.
pub const SHORTEST_JUMP: Duration = Duration::from_millis(110);
const TICK: Duration = Duration::from_millis(1);
const MAX_JUMPS: usize = 100_000;

pub struct Clock {
    store: Arc<SimulatedStore>,
    plan: Mutex<Plan>,
}

#[derive(Default)]
struct Plan {
    stops: BTreeSet<Timestamp>,
    active_at: Timestamp,
    /// When the sweep next has work, as of the last write.
    due: Option<Timestamp>,
}

impl Clock {
    pub fn new(store: Arc<SimulatedStore>) -> Self {
        Self { plan: Mutex::new(Plan { active_at: store.now(), ..Plan::default() }), store }
    }

    pub fn now(&self) -> Timestamp {
        self.store.now()
    }

    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }

    pub async fn sleep_until(&self, at: Timestamp) {
        let now = self.now();
        if now < at {
            self.plan.lock().stops.insert(at);
            tokio::time::sleep(at.since(now)).await;
            self.note_activity();
        }
    }

    pub fn note_activity(&self) {
        self.plan.lock().active_at = self.now();
    }

    pub fn note_write(&self) {
        let mut plan = self.plan.lock();
        (plan.active_at, plan.due) = (self.now(), self.store.next_due());
    }

    pub async fn run_until(&self, is_over: impl Fn() -> bool) {
        for _ in 0..MAX_JUMPS {
            // Paused time passes only when no task can run, so this waits for all of them.
            tokio::time::sleep(TICK).await;
            if is_over() {
                return;
            }
            tokio::time::advance(self.next_jump()).await;
        }
        panic!("it never comes to rest");
    }

    fn next_jump(&self) -> Duration {
        let (now, mut plan) = (self.now(), self.plan.lock());
        plan.stops = plan.stops.split_off(&now);
        let when_idle = now + SHORTEST_JUMP.max(now.since(plan.active_at) * 15);
        let due = plan.due.filter(|due| now <= *due);
        let next = plan.stops.first().copied().into_iter().chain(due).fold(when_idle, Timestamp::min);
        if Some(next) == due {
            plan.active_at = next;
        }
        next.since(now)
    }
}
