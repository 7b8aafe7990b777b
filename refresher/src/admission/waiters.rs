//! A bound on the callers who wait for providers, so that a stalled one leaves room for the rest (G2).

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use ledger::ProviderName;
use parking_lot::Mutex;

use super::policy::has_room_to_wait;
use crate::Refusal;

pub(crate) struct Waiters {
    limit: AtomicUsize,
    by_provider: Mutex<HashMap<ProviderName, usize>>,
}

pub(crate) struct Waiter<'a>(&'a Waiters, ProviderName);

impl Waiters {
    pub fn unlimited() -> Self {
        Self { limit: usize::MAX.into(), by_provider: Mutex::default() }
    }

    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Ordering::Relaxed);
    }

    pub fn join(&self, provider: &ProviderName) -> Result<Waiter<'_>, Refusal> {
        let mut waiting = self.by_provider.lock();
        if !has_room_to_wait(provider, &waiting, self.limit.load(Ordering::Relaxed)) {
            return Err(Refusal::Overloaded);
        }
        *waiting.entry(provider.clone()).or_default() += 1;
        Ok(Waiter(self, provider.clone()))
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.by_provider.lock().entry(self.1.clone()).and_modify(|count| *count -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stalled_provider_leaves_half_of_what_it_found() {
        let waiters = Waiters::unlimited();
        waiters.set_limit(16);
        let fill = |name: &str| -> Vec<_> {
            std::iter::from_fn(|| waiters.join(&name.parse().unwrap()).ok()).collect()
        };

        let waiting = ["a", "b", "c"].map(fill);
        assert_eq!(waiting.each_ref().map(Vec::len), [8, 4, 2]);
        drop(waiting);
        assert_eq!(fill("c").len(), 8);
    }
}
