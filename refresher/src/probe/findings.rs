//! What a trial's answers show. `None` always means that they do not show it.

use std::{iter, time::Duration};

use ledger::Cause;
use serde::Serialize;

use super::trial::{Exchange, Outcome, Round, Trial};
use crate::Reuse;

/// Providers count lifetimes in whole seconds, on clocks of their own.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub rotates: Option<bool>,
    pub accepted_resends: Option<AcceptedResends>,
    /// A first resend was rejected this long after the token's use, at most.
    pub rejected_after: Option<Duration>,
    /// The provider took this many resends of one token, and rejected the next.
    pub resend_limit: Option<u32>,
    /// Never `Harmless`: no trial is long enough to show that.
    pub reuse: Option<Reuse>,
    pub old_access_token: Option<OldAccessToken>,
    /// What the provider called a spent token, if the settings do not read that as a dead grant.
    pub misread_rejection: Option<Cause>,
    pub quickest_answer: Duration,
    pub stopped_by: Option<StopReason>,
}

/// The latest resends that brought a token which then worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AcceptedResends {
    /// How long the token had been spent, at least.
    pub after: Duration,
    pub resends: u32,
    pub repeats_successor: bool,
}

/// What a refresh does to the access token from before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OldAccessToken {
    Ends,
    Lives,
}

/// Why a trial ended before it had its answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StopReason {
    #[error("an answer was unclear ({0})")]
    Unclear(Cause),
    #[error("the provider rejected a token before any was resent ({0})")]
    Rejected(Cause),
    #[error("a resend brought no successor, so it would not recover a lost reply")]
    NoSuccessor,
    #[error("the provider rotated at some refreshes and not at others")]
    RotatesSometimes,
    #[error("it was interrupted")]
    Interrupted,
}

impl Trial {
    pub fn findings(&self) -> Findings {
        let round_trips =
            self.exchanges().map(|exchange| exchange.answered_at.saturating_sub(exchange.sent_at));
        Findings {
            rotates: self.rotates(),
            accepted_resends: self.accepted_resends(),
            rejected_after: self.rounds.iter().find_map(|round| {
                let resend = round.resends.first().filter(|resend| resend.outcome.is_rejected())?;
                Some(resend.answered_at.saturating_sub(round.refresh.sent_at))
            }),
            resend_limit: self
                .rounds
                .iter()
                .filter(|round| round.met_rejection())
                .map(count_accepted)
                .find(|&n| n > 0),
            reuse: self.reuse(),
            old_access_token: self.old_access_token(),
            misread_rejection: self.resends().find_map(|resend| match resend.outcome {
                Outcome::Rejected(Cause::DeadGrant | Cause::Reused) => None,
                Outcome::Rejected(cause) => Some(cause),
                _ => None,
            }),
            quickest_answer: round_trips.min().unwrap_or_default(),
            stopped_by: self.stopped_by(),
        }
    }

    fn rotates(&self) -> Option<bool> {
        if self.exchanges().any(|exchange| exchange.outcome.has_successor()) {
            return Some(true);
        }
        // Only its second use shows that a token without a successor is still good.
        self.rounds.first()?.refresh.outcome.is_accepted().then_some(false)
    }

    fn accepted_resends(&self) -> Option<AcceptedResends> {
        // Such a provider's acceptance is worth nothing, and any earlier one may have done the harm.
        if self.rounds_with_next_refresh().any(|(round, next)| !round.met_rejection() && next.is_rejected()) {
            return None;
        }
        let unbroken = self
            .rounds_with_next_refresh()
            .take_while(|(round, next)| count_accepted(round) > 0 && next.is_accepted());
        let (round, _) = unbroken.last()?;
        let resend = round.resends.first()?;
        Some(AcceptedResends {
            // The provider spent the token before it answered, and saw the resend after it left.
            after: resend.sent_at.saturating_sub(round.refresh.answered_at),
            resends: count_accepted(round),
            repeats_successor: resend.outcome == Outcome::SameSuccessor,
        })
    }

    fn reuse(&self) -> Option<Reuse> {
        let (round, next) = self.rounds_with_next_refresh().last()?;
        // If even one was accepted, the window was still open, and what follows it is unseen.
        let all_rejected = round.resends.iter().all(|resend| resend.outcome.is_rejected());
        if next.is_rejected() {
            return Some(Reuse::Revokes);
        }
        (self.is_last(round) && all_rejected && next.is_accepted()).then_some(Reuse::Refused)
    }

    fn old_access_token(&self) -> Option<OldAccessToken> {
        let warm_up = self.warm_up?;
        let [_, old, rest @ ..] = self.checks.as_slice() else { return None };
        if old.works? {
            return Some(OldAccessToken::Lives);
        }
        let age = old.answered_at.saturating_sub(warm_up.sent_at);
        let may_have_expired = warm_up.expires_in.is_some_and(|lifetime| lifetime <= age + EXPIRY_MARGIN);
        (rest.first()?.works? && !may_have_expired).then_some(OldAccessToken::Ends)
    }

    fn stopped_by(&self) -> Option<StopReason> {
        if self.next_step().is_some() {
            return Some(StopReason::Interrupted);
        }
        let ended_on_resend = self.rounds.last().is_some_and(|round| !round.resends.is_empty());
        let is_complete = self.rounds.iter().any(|round| self.is_last(round) && !round.resends.is_empty());
        match self.exchanges().last()?.outcome {
            Outcome::Unclear(cause) => Some(StopReason::Unclear(cause)),
            Outcome::Rejected(cause) if self.resends().next().is_none() => Some(StopReason::Rejected(cause)),
            Outcome::NoSuccessor if ended_on_resend => Some(StopReason::NoSuccessor),
            Outcome::NoSuccessor if !is_complete && self.rotates() == Some(true) => {
                Some(StopReason::RotatesSometimes)
            }
            _ => None,
        }
    }

    /// Each round, with what became of the newest token after it.
    fn rounds_with_next_refresh(&self) -> impl Iterator<Item = (&Round, Outcome)> {
        self.rounds.iter().zip(self.rounds.iter().skip(1).map(|next| next.refresh.outcome))
    }

    fn resends(&self) -> impl Iterator<Item = &Exchange> {
        self.rounds.iter().flat_map(|round| &round.resends)
    }

    /// In the order in which they were made.
    fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        let rounds = self.rounds.iter().flat_map(|round| iter::once(&round.refresh).chain(&round.resends));
        self.warm_up.iter().chain(rounds)
    }
}

/// How many of a round's resends brought a successor before any did not.
fn count_accepted(round: &Round) -> u32 {
    round.resends.iter().take_while(|resend| resend.outcome.has_successor()).map(|_| 1).sum()
}
