//! A bound on the callers who wait for providers, shared out so that a stalled one leaves room for the rest (G2).

use std::collections::HashMap;

use ledger::ProviderName;
use parking_lot::Mutex;

use crate::Refusal;

pub(super) struct WaitingRoom(Mutex<Seats>);

struct Seats {
    total: usize,
    taken: HashMap<ProviderName, usize>,
}

pub(super) struct Seat<'a> {
    room: &'a WaitingRoom,
    provider: ProviderName,
}

impl Default for WaitingRoom {
    fn default() -> Self {
        Self(Mutex::new(Seats { total: usize::MAX, taken: HashMap::new() }))
    }
}

impl WaitingRoom {
    pub fn resize(&self, seats: usize) {
        self.0.lock().total = seats;
    }

    /// A provider's callers get no more seats than are left free: half for the first to stall, a quarter for the
    /// next, and so on.
    pub fn seat(&self, provider: &ProviderName) -> Result<Seat<'_>, Refusal> {
        let mut seats = self.0.lock();
        let free = seats.total.saturating_sub(seats.taken.values().sum());
        let taken = seats.taken.entry(provider.clone()).or_default();
        if *taken >= free {
            return Err(Refusal::Overloaded);
        }
        *taken += 1;
        Ok(Seat { room: self, provider: provider.clone() })
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if let Some(taken) = self.room.0.lock().taken.get_mut(&self.provider) {
            *taken -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stalled_provider_leaves_half_of_what_it_found() {
        let room = WaitingRoom::default();
        room.resize(16);
        let fill = |name: &str| -> Vec<_> {
            std::iter::from_fn(|| room.seat(&name.parse().unwrap()).ok()).collect()
        };

        let seated = ["a", "b", "c"].map(fill);
        assert_eq!(seated.each_ref().map(Vec::len), [8, 4, 2]);
        drop(seated);
        assert_eq!(fill("c").len(), 8);
    }
}
