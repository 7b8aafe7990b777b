//! The guarantees, held against the provider's record and the stored events. Nothing here asks a decision.
//!
//! `history` is what the ledger says. `sends` judges each token that leaves, `tokens` what is kept of those that come
//! back, and `callers` what is served and said.

mod callers;
mod history;
mod sends;
mod tokens;

use std::fmt::Write;

use ledger::{NodeId, Timestamp, simulation::SimulatedStore};

use self::{callers::Request, history::History, sends::Send};
use super::provider::{Provider, TokenId};
use crate::Contract;

#[derive(Default)]
pub struct Judge {
    contract: Contract,
    history: History,
    backup: Option<History>,
    was_restored: bool,
    sends: Vec<Send>,
    /// When the provider was asked about a token and called it active.
    vouched_for: Vec<(TokenId, Timestamp)>,
    /// The requests that got a token, for which the ledger must come to have a record.
    served: Vec<Request>,
    /// Each machine's runs, oldest first.
    runs: Vec<(usize, NodeId)>,
}

impl Judge {
    pub fn new(contract: Contract) -> Self {
        Self { contract, ..Self::default() }
    }

    pub fn node_starts(&mut self, machine: usize, node: NodeId) {
        self.runs.push((machine, node));
    }

    pub fn node_crashes(&mut self, machine: usize, loses_disk: bool, now: Timestamp) {
        self.sends
            .iter_mut()
            .filter(|send| send.machine == machine)
            .for_each(|send| send.sender_crashes(loses_disk, now));
        self.served.retain(|request| !(loses_disk && request.machine == machine));
    }

    pub fn backs_up(&mut self) {
        self.backup = Some(self.history.clone());
    }

    pub fn restores(&mut self) {
        let lost = std::mem::replace(&mut self.history, self.backup.take().unwrap());
        self.sends.iter_mut().for_each(|send| send.ledger_rewinds(&lost, &self.history));
        (self.was_restored, self.served) = (true, Vec::new());
    }

    /// Judges what has been committed since the last look.
    pub fn read_ledger(&mut self, store: &SimulatedStore, provider: &Provider) {
        let mut changed = Vec::new();
        for recorded in store.events_after(self.history.position) {
            if let Some(user) = self.history.user_of(&recorded) {
                self.check_event(user, &recorded, provider);
                changed.push(user);
            }
            self.history.enter(recorded, provider);
        }
        changed.dedup();
        changed.into_iter().for_each(|user| self.check_row(user, store, provider));
    }

    pub fn run_ends(&self, store: &SimulatedStore, provider: &Provider) {
        self.check_every_attempt_has_an_outcome(store.now());
        self.check_every_reply_was_saved(store, provider);
        self.check_every_delivery_is_recorded();
    }

    pub fn landmarks(&self) -> Vec<&'static str> {
        self.history.events.iter().map(|(_, recorded)| history::landmark(&recorded.event)).collect()
    }

    pub fn story(&self) -> String {
        let mut story = String::new();
        for (user, recorded) in &self.history.events {
            let (at, event) =
                (recorded.at.ms() % 10_000_000, serde_json::to_string(&recorded.event).unwrap());
            // Ids of runs are random, and a story must read the same each time.
            let runs = self.runs.iter().enumerate();
            let event = runs
                .fold(event, |event, (run, (_, id))| event.replace(&id.to_string(), &format!("run {run}")));
            writeln!(story, "{at:>8} user {user:?} v{} {event}", recorded.version).unwrap();
        }
        self.sends.iter().for_each(|send| writeln!(story, "{send:?}").unwrap());
        story
    }
}
