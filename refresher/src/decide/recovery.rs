//! What the contract allows for a token that may be spent (G1).

use std::time::Duration;

use ledger::{Cause, Doubt, Event, Why};

use super::{Duty, Situation, duty::Due};
use crate::{OnHold, Reuse, Socket};

/// How often one token may be put in doubt where reuse is not harmless, or be refused for no known reason.
pub const MAX_SENDS: u32 = 5;
const MAX_REFUSED_CHECKS: u32 = 3;
/// With their pauses, about an hour.
const MAX_FAILED_CHECKS: u32 = 80;
/// With no more of its grace window to spare than this, a resend waits for nothing.
const GRACE_RESERVE: Duration = Duration::from_secs(20);

/// A way to learn, without sending it, whether a refresh token is unspent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Introspection,
    /// A refresh would have ended it.
    AccessToken,
}

impl Situation<'_> {
    /// The next step for a token in doubt. A connection that has none is held.
    pub(super) fn recovery(&self, doubt: &Doubt) -> Due {
        let contract = &self.contract;
        let soonest = self.earliest_try();
        let all_heard = self.listeners().map(|attempt| attempt.listen_until).max().unwrap_or_default();
        let resend = |why| Some((soonest, Duty::Send(why)));
        let is_inside_grace = doubt.sends <= contract.grace_resends
            && self.last_grace_send(doubt.since).is_some_and(|last| soonest.max(self.now) <= last);

        if doubt.rejected {
            return Some((all_heard, Duty::Record(self.give_up(None, doubt.sends, false))));
        }
        match (doubt.permit, contract.reuse) {
            _ if is_inside_grace => resend(Why::InsideGrace),
            (Some(permit), _) => resend(permit),
            _ if self.has_run_out_of_tries() => None,
            (_, Reuse::Harmless) => resend(Why::ReuseHarmless),
            (_, Reuse::Refused) if doubt.sends < MAX_SENDS => resend(Why::ReuseRefused),
            _ if let Some(check) = self.check(doubt) => Some(check),
            _ if contract.on_hold == OnHold::ResendAfterExpiry && !doubt.resent_after_expiry => {
                let expired_at = self.connection.tokens.expires_at.unwrap_or_default();
                Some((soonest.max(expired_at).max(all_heard), Duty::Send(Why::AfterExpiry)))
            }
            _ => None,
        }
    }

    fn check(&self, doubt: &Doubt) -> Due {
        let (contract, connection) = (&self.contract, self.connection);
        let is_worth_asking = contract.reuse == Reuse::Revokes
            && doubt.sends < MAX_SENDS
            && !doubt.inactive
            && !has_given_up_checking(doubt);
        // A spent token can count as active until its grace is over.
        let at = self.earliest_try().max(doubt.quiet_at + contract.grace.unwrap_or_default());
        // A spare did not come with this access token, and a bound one needs proofs that the check does not make.
        let access_token_can_tell = connection.has_usable_access_token(at.max(self.now))
            && !connection.unproven
            && !connection.tokens.bound;
        let check = match (contract.can_introspect, contract.can_check_access && access_token_can_tell) {
            (true, _) => Check::Introspection,
            (false, true) => Check::AccessToken,
            (false, false) => return None,
        };
        is_worth_asking.then_some((at, Duty::Check(check)))
    }

    pub fn conclude_check(&self, check: Check, answer: Result<bool, Cause>) -> Event {
        Event::Introspected {
            active: answer.ok(),
            retry_at: answer
                .is_err()
                .then(|| self.now + self.pause_after(self.failures(), super::outcome::LONGEST_PAUSE)),
            cause: answer.err(),
            by_access_token: check == Check::AccessToken,
        }
    }

    /// The provider keeps refusing the token for a reason that no rule matches.
    pub(super) fn has_run_out_of_tries(&self) -> bool {
        self.connection.refusals >= MAX_SENDS
    }

    /// Whether nothing will be sent until a person acts, though the token may be live.
    pub fn is_held(&self) -> bool {
        let has_no_way_back = match &self.connection.doubt {
            Some(doubt) => matches!(self.recovery(doubt), None | Some((_, Duty::Send(Why::AfterExpiry)))),
            None => self.has_run_out_of_tries(),
        };
        has_no_way_back && self.is_live() && self.connection.lease().is_none()
    }

    /// A pooled connection is quicker, but may close as we write. So it is only for a token that could be resent.
    pub fn socket(&self) -> Socket {
        let (contract, doubt) = (&self.contract, self.connection.doubt.as_ref());
        let could_be_resent = match contract.reuse {
            _ if self.connection.revoked.is_some() => false,
            Reuse::Harmless => true,
            // Resends are few, and one that is lost so is wasted.
            _ if doubt.is_some() => false,
            Reuse::Refused => true,
            Reuse::Revokes => contract.grace.is_some() && contract.grace_resends > 0,
        };
        if could_be_resent { Socket::Pooled } else { Socket::Fresh }
    }

    /// How much longer a resend may wait for its provider to recover, and still be well inside the grace window.
    pub fn grace_patience(&self) -> Option<Duration> {
        let last = self.last_grace_send(self.connection.doubt.as_ref()?.since)?;
        Some(last.since(self.now).saturating_sub(GRACE_RESERVE))
    }
}

pub(super) fn has_given_up_checking(doubt: &Doubt) -> bool {
    doubt.refused_checks >= MAX_REFUSED_CHECKS || doubt.failed_checks >= MAX_FAILED_CHECKS
}
