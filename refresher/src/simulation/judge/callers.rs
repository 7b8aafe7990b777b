//! G4 and G10: what callers are served and told, and that the ledger knows who got each token.

use ledger::{Actor, Cause, Generation, Need, Needs, Timestamp};

use super::Judge;
use crate::{
    Refusal, Reuse, Stored,
    simulation::provider::{Fault, Provider},
};

/// A caller's request for a token.
#[derive(Debug)]
pub struct Request {
    user: usize,
    by: Actor,
    pub(super) machine: usize,
    /// The oldest generation that may be served; and afterwards, the one that was.
    generation: Generation,
    pub rejected: Option<Generation>,
    served_at: Timestamp,
}

impl Judge {
    pub fn request_begins(&self, user: usize, by: Actor, machine: usize) -> Request {
        let stored = &self.history.users[&user];
        let generation = if stored.is_logged_out() { stored.generation.next() } else { stored.generation };
        Request { user, by, machine, generation, rejected: None, served_at: Timestamp::default() }
    }

    pub fn token_is_served(
        &mut self,
        request: Request,
        served: &Stored,
        provider: &Provider,
        now: Timestamp,
    ) {
        let generation = served.state.generation;
        assert!(
            request.generation <= generation,
            "G4: {request:?} got a token that was replaced or logged out"
        );
        assert!(request.rejected < Some(generation), "G4: {request:?} got the token that it had rejected");
        let access = served.state.tokens.access.and_then(|token| served.secrets.token(token));
        let access = Provider::id_of(access.expect("a destroyed token was served").expose());
        let committed = self.history.users[&request.user].access.get(&generation);
        assert_eq!(Some(&access), committed, "G4: {request:?} got another token than its generation's");
        assert!(now < provider.token(access).expires_at, "{request:?} got an expired token");
        self.served.push(Request { generation, served_at: now, ..request });
    }

    pub(super) fn check_every_delivery_is_recorded(&self) {
        for request in &self.served {
            let is_recorded =
                self.history.users[&request.user].recipients.contains(&(request.generation, request.by));
            let is_in_gap =
                self.history.gaps.iter().any(|gap| (gap.since..=gap.until).contains(&request.served_at));
            assert!(is_recorded || is_in_gap, "nothing in the ledger shows {request:?}");
        }
    }

    /// After a long calm and one more forced refresh, with what one node says that the connection needs.
    pub fn connection_ends(
        &self,
        user: usize,
        result: &Result<(), Refusal>,
        need: Need,
        provider: &Provider,
    ) {
        let stored = &self.history.users[&user];
        let has_live_token = self.live_tokens(user, provider, |_| true).next().is_some();
        let expected = match result {
            Ok(()) => Needs::Nothing,
            Err(Refusal::ReauthorizationRequired) if stored.is_logged_out() => {
                // A token that was called dead is sent nowhere, not even to be revoked.
                let is_to_revoke = self.contract.can_revoke && !stored.was_dead_at_logout;
                assert!(!(has_live_token && is_to_revoke), "a logout left a token alive");
                Needs::Reauthorization
            }
            Err(Refusal::ReauthorizationRequired) => {
                assert!(!has_live_token, "G3: given up with a live token in hand");
                Needs::Reauthorization
            }
            Err(Refusal::OutcomeUncertain) => {
                let mut attempts =
                    stored.attempts.values().filter(|attempt| Some(attempt.token) == stored.current);
                let is_unclear = attempts
                    .any(|attempt| attempt.answer.is_none_or(|cause| cause.is_some_and(Cause::casts_doubt)));
                // A resend that is refused for no known reason counts as one more send in doubt.
                assert!(
                    is_unclear || self.was_restored || self.was_refused(user),
                    "held, though every attempt had a clear answer"
                );
                assert!(
                    self.contract.reuse != Reuse::Harmless || self.was_refused(user),
                    "held, though reuse is harmless"
                );
                Needs::Operator
            }
            Err(Refusal::RefreshRefused) if self.was_refused(user) => Needs::Operator,
            Err(refusal) => panic!("user {user} is stuck: {refusal:?}"),
        };
        assert_eq!(need.needs, expected, "G10: user {user}'s caller got {result:?}");
        assert_eq!(need.cause.is_some(), result.is_err(), "G10: user {user} needs {need:?}");
        assert_eq!(stored.need, need, "G10: the feeds say otherwise of user {user}");
    }

    fn was_refused(&self, user: usize) -> bool {
        self.sends.iter().any(|send| send.user == user && send.met(Fault::UnknownError))
    }
}
