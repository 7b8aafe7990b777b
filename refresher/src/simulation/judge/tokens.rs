//! G3 and G8: no live token that a node was given is dropped or overwritten, unless a person chose that.

use ledger::{Connection, Event, Record, Recorded, simulation::SimulatedStore};

use super::{Judge, history::answer_in, sends::Send};
use crate::simulation::provider::{Fault, Provider, TokenId};

impl Judge {
    /// Before the history has the event.
    pub(super) fn check_event(&self, user: usize, recorded: &Recorded, provider: &Provider) {
        let stored = &self.history.users[&user];
        if let Some(attempt) = answer_in(&recorded.event).and_then(|(id, _)| stored.attempts.get(&id)) {
            assert!(attempt.answer.is_none(), "G5: event {} answers its attempt again", recorded.version);
        }
        if let Event::SpareTaken { .. } = recorded.event {
            assert!(!stored.is_logged_out(), "G4: a spare undid a logout");
            let was_called_dead =
                |token| self.sends.iter().any(|send| send.token == token && send.met(Fault::FalseVerdict));
            let replaced = stored.current.filter(|old| provider.is_live(*old) && !was_called_dead(*old));
            assert!(replaced.is_none(), "G3: a spare replaced {replaced:?}, which is live");
        }
        if let Event::Succeeded { tokens, .. } = &recorded.event {
            assert!(!stored.is_logged_out(), "G4: a refresh undid a logout");
            let Some(new) = tokens.refresh.map(|token| provider.find(token)) else { return };
            assert!(
                Some(provider.token(new).grant) == stored.grant,
                "G3: token {new} overwrote a newer authorization"
            );
            // One that was called dead gives way, and must stay sealed.
            let overwritten =
                stored.current.filter(|old| *old != new && provider.is_live(*old) && stored.ended.is_none());
            assert!(
                overwritten.is_none_or(|old| self.may_be_lost(old)),
                "G3: token {new} overwrote {overwritten:?}, which is live"
            );
        }
    }

    /// After each commit.
    pub(super) fn check_row(&mut self, user: usize, store: &SimulatedStore, provider: &Provider) {
        let row = self.row(user, store);
        self.history.users.get_mut(&user).unwrap().current =
            row.state.tokens.refresh.map(|token| provider.find(token));
        let is_saved = |send: &Send| {
            send.attempt.is_some_and(|id| self.history.users[&user].attempts[&id].answer.is_some())
        };
        self.check_kept(user, &row, provider, is_saved);
    }

    pub(super) fn check_every_reply_was_saved(&self, store: &SimulatedStore, provider: &Provider) {
        for &user in self.history.users.keys() {
            self.check_kept(user, &self.row(user, store), provider, |_| true);
        }
    }

    fn row(&self, user: usize, store: &SimulatedStore) -> Record<Connection> {
        store.record(self.history.users[&user].id).unwrap()
    }

    fn check_kept(
        &self,
        user: usize,
        row: &Record<Connection>,
        provider: &Provider,
        counts: impl Fn(&Send) -> bool,
    ) {
        let is_sealed =
            |token: &TokenId| row.secrets.tokens().any(|(_, text)| Provider::id_of(text.expose()) == *token);
        let dropped = self.live_tokens(user, provider, counts).find(|token| !is_sealed(token));
        let guarantee = if self.was_lied_to(user) { "G8" } else { "G3" };
        assert!(
            dropped.is_none() || self.history.users[&user].is_logged_out(),
            "{guarantee}: user {user}'s token {dropped:?} is live and was dropped"
        );
    }

    /// Of the user's present grant: those that events name, and those that the sends which count have brought.
    pub(super) fn live_tokens(
        &self,
        user: usize,
        provider: &Provider,
        counts: impl Fn(&Send) -> bool,
    ) -> impl Iterator<Item = TokenId> {
        let stored = &self.history.users[&user];
        let brought =
            self.sends.iter().filter(move |send| send.user == user && counts(send)).filter_map(Send::brought);
        let tokens = stored.refresh.iter().copied().chain(brought);
        tokens
            .filter(|token| Some(provider.token(*token).grant) == stored.grant && provider.is_live(*token))
            .filter(|token| !self.may_be_lost(*token))
    }

    /// Of the successors that a restore has lost the sends of, a salvage keeps only the last.
    fn may_be_lost(&self, token: TokenId) -> bool {
        let Some(index) = self.sends.iter().position(|send| send.successor() == Some(token)) else {
            return false;
        };
        let is_salvaged_sibling = |send: &Send| {
            send.attempt.is_none() && send.token == self.sends[index].token && send.successor().is_some()
        };
        self.sends[index + 1..].iter().any(is_salvaged_sibling)
    }

    fn was_lied_to(&self, user: usize) -> bool {
        self.sends.iter().any(|send| send.user == user && send.met(Fault::FalseVerdict))
    }

    pub fn is_falsely_dead(&self, user: usize, provider: &Provider) -> bool {
        let stored = &self.history.users[&user];
        stored.ended.is_some()
            && !stored.is_logged_out()
            && self.was_lied_to(user)
            && self.live_tokens(user, provider, |_| true).next().is_some()
    }

    /// The access tokens and the refresh tokens that an application could have.
    pub fn known_tokens(&self, user: usize) -> (Vec<TokenId>, Vec<TokenId>) {
        let stored = &self.history.users[&user];
        (stored.access.values().copied().collect(), stored.refresh.clone())
    }
}
