//! G3 and G8: no live token that a node was given is dropped or overwritten, unless a person chose that.

use ledger::{Connection, Event, Record, Recorded, simulation::SimulatedStore};

use super::{Judge, books::answer_in, sends::Send};
use crate::simulation::provider::{Answer, Fault, Provider, TokenId};

impl Judge {
    /// Before the books have the event.
    pub(super) fn check_event(&self, user: usize, recorded: &Recorded, provider: &Provider) {
        let account = &self.books.accounts[&user];
        if let Some(attempt) = answer_in(&recorded.event).and_then(|(id, _)| account.attempts.get(&id)) {
            assert!(attempt.answer.is_none(), "G5: event {} answers its attempt again", recorded.version);
        }
        if let Event::Succeeded { tokens, .. } = &recorded.event {
            assert!(!account.is_logged_out(), "G4: a refresh undid a logout");
            let Some(new) = tokens.refresh.map(|token| provider.find(token)) else { return };
            assert!(
                Some(provider.token(new).grant) == account.grant,
                "G3: token {new} overwrote a newer authorization"
            );
            // One that was called dead gives way, and must stay sealed.
            let overwritten = account
                .current
                .filter(|old| *old != new && provider.is_live(*old) && account.ended.is_none());
            assert!(
                overwritten.is_none_or(|old| self.may_be_lost(old, provider)),
                "G3: token {new} overwrote {overwritten:?}, which is live"
            );
        }
    }

    /// After each commit.
    pub(super) fn check_row(&mut self, user: usize, store: &SimulatedStore, provider: &Provider) {
        let row = self.row(user, store);
        self.books.accounts.get_mut(&user).unwrap().current =
            row.state.tokens.refresh.map(|token| provider.find(token));
        let is_saved = |send: &Send| {
            send.attempt.is_some_and(|id| self.books.accounts[&user].attempts[&id].answer.is_some())
        };
        self.check_kept(user, &row, provider, is_saved);
    }

    pub(super) fn check_every_reply_was_saved(&self, store: &SimulatedStore, provider: &Provider) {
        for &user in self.books.accounts.keys() {
            self.check_kept(user, &self.row(user, store), provider, |_| true);
        }
    }

    fn row(&self, user: usize, store: &SimulatedStore) -> Record<Connection> {
        store.record(self.books.accounts[&user].id).unwrap()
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
            dropped.is_none() || self.books.accounts[&user].is_logged_out(),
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
        let account = &self.books.accounts[&user];
        let brought =
            self.sends.iter().filter(move |send| send.user == user && counts(send)).filter_map(Send::brought);
        let tokens = account.refresh.iter().copied().chain(brought);
        tokens
            .filter(|token| Some(provider.token(*token).grant) == account.grant && provider.is_live(*token))
            .filter(|token| !self.may_be_lost(*token, provider))
    }

    /// Of several successors of one token, a salvage after a restore keeps only the newest.
    fn may_be_lost(&self, token: TokenId, provider: &Provider) -> bool {
        self.was_restored && provider.has_sibling(token)
    }

    pub(super) fn was_lied_to(&self, user: usize) -> bool {
        self.sends
            .iter()
            .any(|send| send.user == user && send.answer == Some(Answer::Fault(Fault::FalseVerdict)))
    }

    pub fn is_falsely_dead(&self, user: usize, provider: &Provider) -> bool {
        let account = &self.books.accounts[&user];
        account.ended.is_some()
            && !account.is_logged_out()
            && self.was_lied_to(user)
            && self.live_tokens(user, provider, |_| true).next().is_some()
    }

    /// The access tokens and the refresh tokens that an application could have.
    pub fn known_tokens(&self, user: usize) -> (Vec<TokenId>, Vec<TokenId>) {
        let account = &self.books.accounts[&user];
        (account.access.clone(), account.refresh.clone())
    }
}
