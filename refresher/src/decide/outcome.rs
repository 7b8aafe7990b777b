//! What a provider's answer means, whether it comes in time or long after (G3).

use std::time::Duration;

use ledger::{
    Attempt, AttemptId, Cause, Event, Fate, Fault, ReplaySource, RevokeReason, Timestamp, TokenSet, Why,
};

use super::{Situation, renewal};
use crate::Answer;

pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Trying a provider that is away costs it nothing, and callers want their tokens as soon as it is back.
const LONGEST_PAUSE_IN_OUTAGE: Duration = Duration::from_secs(8);
/// How long the token of a grant that the provider called dead stays sealed (G8).
const DEAD_TOKENS_KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

impl Situation<'_> {
    /// The events for an attempt's final answer. There are none if that is already recorded.
    pub fn conclude(&self, id: AttemptId, answer: &Answer<TokenSet>) -> Vec<Event> {
        let connection = self.connection;
        let Some(attempt) = connection.attempt(id) else { return Vec::new() };
        let is_open = (connection.revoked.is_none() || connection.kept.is_some())
            && connection.still_holds_token_of(attempt);
        let is_current = is_open && connection.is_current(attempt);
        let refusal = |cause, retry_after| {
            // A token that never left has not failed, and may leave at once.
            let is_failure = is_open && cause != Cause::Skipped;
            let is_resend = self.other_sends(attempt) > 0 || self.is_revival(attempt);
            Event::Failed {
                attempt: id,
                cause,
                late: self.is_late(attempt),
                retry_at: is_failure.then(|| self.retry_at(attempt, cause, retry_after)),
                counts: is_current && is_resend && cause.is_rejection(),
            }
        };
        match *answer {
            Answer::Tokens(ref tokens) => vec![self.take_tokens(attempt, tokens)],
            Answer::Refused { cause, retry_after } => vec![refusal(cause, retry_after)],
            Answer::Unknown { cause, retry_after } if is_open && !attempt.lapsed => {
                // Waiting as long as asked is not worth the grace window, which is the only safe way back.
                let retry_after = retry_after.map(|asked| asked.min(self.grace_left(attempt, cause) / 2));
                vec![Event::Uncertain {
                    attempt: id,
                    cause,
                    retry_at: Some(self.retry_at(attempt, cause, retry_after)),
                }]
            }
            Answer::Suspect
                if is_current && connection.revoked.is_none() && self.other_sends(attempt) == 0 =>
            {
                vec![refusal(Cause::SuspectVerdict, None)]
            }
            Answer::Dead { .. } | Answer::Suspect
                if is_current && (connection.revoked.is_none() || self.is_revival(attempt)) =>
            {
                self.take_dead(attempt, *answer == Answer::Dead { reused: true })
            }
            _ => vec![Event::LateAnswer { attempt: id, cause: answer.cause(), tokens: None, fate: None }],
        }
    }

    fn take_tokens(&self, attempt: &Attempt, tokens: &TokenSet) -> Event {
        let connection = self.connection;
        // A provider may answer every send of a token with the same successor.
        let successor = tokens.refresh.filter(|token| {
            ![Some(attempt.token), connection.tokens.refresh].contains(&Some(*token))
                && !attempt.known_successors.contains(token)
        });
        let set_aside = |fate| Event::LateAnswer {
            attempt: attempt.id,
            cause: None,
            tokens: Some(TokenSet { refresh: successor, ..tokens.clone() }),
            fate: Some(fate),
        };
        let make_current = || {
            let mut tokens = TokenSet {
                refresh: successor,
                scopes: tokens.scopes.clone().filter(|_| tokens.scopes != connection.tokens.scopes),
                ..tokens.clone()
            };
            tokens.refresh_expiry_fixed_at = renewal::fixed_since(&connection.tokens, &tokens);
            let retry_at = tokens.access.is_none().then(|| self.retry_at(attempt, Cause::Unreadable, None));
            // A token from an older attempt does not show that a verdict on a newer one was true (G8).
            let keeps_dead = connection.kept.is_some() && !connection.still_holds_token_of(attempt);
            Event::Succeeded {
                attempt: attempt.id,
                tokens,
                late: self.is_late(attempt),
                retry_at,
                keeps_dead,
            }
        };

        // A PUT that stores the current token again begins an authorization with it, and the grant is the same.
        let was_restated =
            connection.authorization.origin.is_some_and(|origin| attempt.known_successors.contains(&origin));
        // Revoking it could end the authorization that replaced it.
        if !connection.is_of_this_authorization(attempt) && !was_restated {
            return set_aside(Fate::Discard);
        }
        if connection.was_ended_by_choice() {
            let is_wanted = connection.revocation.is_some() && self.can_tell_provider();
            return set_aside(if is_wanted { Fate::Revoke } else { Fate::Discard });
        }
        let is_given_up = connection.revoked.is_some();
        match successor {
            Some(_) if is_given_up || connection.still_holds_token_of(attempt) => make_current(),
            Some(token) if !connection.spares.contains(&token) => set_aside(Fate::Spare),
            None if (!is_given_up || self.is_revival(attempt)) && connection.is_current(attempt) => {
                make_current()
            }
            _ => set_aside(Fate::Discard),
        }
    }

    fn take_dead(&self, attempt: &Attempt, reused: bool) -> Vec<Event> {
        let (connection, other_sends) = (self.connection, self.other_sends(attempt));
        let is_revival = self.is_revival(attempt);
        let (cause, late) = (Cause::DeadGrant, self.is_late(attempt));
        let refusal = Event::Failed { attempt: attempt.id, cause, late, retry_at: None, counts: is_revival };

        let mut events = Vec::new();
        if reused {
            let (source, token) = (ReplaySource::Provider, attempt.token);
            events.push(Event::ReplayDetected { source, token, sends: other_sends + 1, by: None });
        }
        if !is_revival && self.listeners().any(|other| other.id != attempt.id) {
            // That other attempt may be what spent the token, and may yet bring its successor.
            events.push(Event::Uncertain { attempt: attempt.id, cause, retry_at: None });
        } else if !connection.spares.is_empty() {
            events.extend([refusal, Event::SpareTaken { kept: true }]);
        } else if is_revival {
            events.push(refusal);
        } else {
            events.push(self.give_up(Some(attempt.id), other_sends, reused));
        }
        events
    }

    /// How many sends of the attempt's token besides its own may have landed.
    fn other_sends(&self, attempt: &Attempt) -> u32 {
        let counted = self.connection.doubt.as_ref().map_or(0, |doubt| doubt.sends);
        let in_flight = self.connection.lease().is_some_and(|other| other.id != attempt.id);
        counted.saturating_sub(attempt.lapsed.into()) + u32::from(in_flight)
    }

    /// Whether an operator had the attempt try a token that the provider called dead.
    fn is_revival(&self, attempt: &Attempt) -> bool {
        attempt.why == Why::Operator && self.connection.kept.is_some_and(|kept| kept.since <= attempt.sent_at)
    }

    /// The verdict on the current token stands, and no successor is on its way.
    pub(super) fn give_up(&self, attempt: Option<AttemptId>, lost_sends: u32, reused: bool) -> Event {
        if !self.connection.spares.is_empty() {
            return Event::SpareTaken { kept: true };
        }
        let reason = match (lost_sends, reused) {
            (0, false) if self.connection.implicated => RevokeReason::AccountRevoked,
            (0, false) => RevokeReason::DeadGrant,
            (0, true) => RevokeReason::Replay,
            _ => RevokeReason::LostRotation,
        };
        let kept_until = Some(self.now + DEAD_TOKENS_KEPT_FOR);
        Event::Revoked { reason, attempt, by: None, provider_revocation: None, kept_until }
    }

    fn retry_at(&self, attempt: &Attempt, cause: Cause, retry_after: Option<Duration>) -> Timestamp {
        if cause == Cause::NonceRequired && self.connection.backoff.is_none_or(|last| last.cause != cause) {
            return self.now;
        }
        let mut pause = match (cause, cause.fault()) {
            // These tries are few, so they spread over a minute or so, which most passing faults do not last.
            (Cause::Refused, _) => self.pause_after(2 * self.connection.refusals + 1, LONGEST_PAUSE),
            (Cause::SuspectVerdict, _) => Duration::ZERO,
            (_, Fault::Endpoint) if cause != Cause::RateLimited && !cause.casts_doubt() => {
                self.pause_after(self.failures(), LONGEST_PAUSE_IN_OUTAGE)
            }
            _ => self.pause_after(self.failures(), LONGEST_PAUSE),
        };
        if cause.casts_doubt() || self.connection.doubt.is_some() {
            pause = pause.min((self.grace_left(attempt, cause) / 4).max(Duration::from_millis(50)));
        }
        self.now + honouring(retry_after, pause)
    }

    /// How long a resend can wait and still be inside the window. Without one to use, there is no hurry.
    fn grace_left(&self, attempt: &Attempt, cause: Cause) -> Duration {
        let (first_send, counted) =
            self.connection.doubt.as_ref().map_or((attempt.sent_at, 0), |doubt| (doubt.since, doubt.sends));
        let sends = counted.saturating_sub(attempt.lapsed.into()) + u32::from(cause.casts_doubt());
        self.last_grace_send(first_send)
            .filter(|last| self.now < *last && sends <= self.contract.grace_resends)
            .map_or(Duration::MAX, |last| last.since(self.now))
    }

    pub(super) fn failures(&self) -> u32 {
        self.connection.backoff.map_or(0, |backoff| backoff.failures)
    }

    fn is_late(&self, attempt: &Attempt) -> bool {
        attempt.lapsed || attempt.deadline < self.now
    }
}

pub(super) fn honouring(retry_after: Option<Duration>, pause: Duration) -> Duration {
    pause.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
}
