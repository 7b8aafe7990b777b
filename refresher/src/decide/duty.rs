//! What a connection needs next when no caller is present. This includes recovery by contract (G1).

use std::time::Duration;

use ledger::{Cause, Doubt, Event, Fingerprint, Timestamp, Why};

use super::Situation;
use crate::{OnHold, Reuse};

/// How often one token may be put in doubt where reuse is not harmless.
pub const MAX_SENDS: u32 = 5;
/// For a sender to record what it heard at the last moment.
const SAVING_TIME: Duration = Duration::from_secs(60);
const EXPIRY_NOTICE: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Clone, Debug, PartialEq)]
pub enum Duty {
    Record(Event),
    Send(Why),
    Introspect,
    RevokeAtProvider(Fingerprint),
}

impl Situation<'_> {
    /// The earliest duty, and when it falls due.
    pub fn next_duty(&self) -> Option<(Timestamp, Duty)> {
        let duties =
            [self.lapse(), self.revocation(), self.forgetting(), self.expiry_notice(), self.upkeep()];
        duties.into_iter().flatten().min_by_key(|(at, _)| *at)
    }

    /// A passed deadline only casts doubt. It never gives anyone the right to send.
    fn lapse(&self) -> Option<(Timestamp, Duty)> {
        let attempt = self.connection.attempts.iter().find(|attempt| !attempt.lapsed)?;
        let event = Event::Uncertain { attempt: attempt.id, cause: Cause::Deadline, retry_at: None };
        Some((attempt.deadline, Duty::Record(event)))
    }

    fn revocation(&self) -> Option<(Timestamp, Duty)> {
        let revocation = self.connection.revocation.as_ref()?;
        Some((revocation.next_at, Duty::RevokeAtProvider(*revocation.pending.first()?)))
    }

    /// An erased connection keeps what a late token's revocation would need, so it must stop waiting for one.
    fn forgetting(&self) -> Option<(Timestamp, Duty)> {
        let attempt = self.connection.attempts.first().filter(|_| self.connection.erased)?;
        let silence =
            Event::LateAnswer { attempt: attempt.id, cause: Some(Cause::NoAnswer), tokens: None, fate: None };
        Some((attempt.listen_until + SAVING_TIME, Duty::Record(silence)))
    }

    fn expiry_notice(&self) -> Option<(Timestamp, Duty)> {
        let authorization = &self.connection.authorization;
        let lifetime =
            self.contract.max_lifetime.filter(|_| self.is_live() && !authorization.expiry_announced)?;
        let ends_at = authorization.at + lifetime;
        Some((ends_at - EXPIRY_NOTICE.min(lifetime / 4), Duty::Record(Event::ExpiryNeared { ends_at })))
    }

    fn upkeep(&self) -> Option<(Timestamp, Duty)> {
        if !self.is_live() || self.connection.lease().is_some() {
            return None;
        }
        match &self.connection.doubt {
            Some(doubt) => self.recovery(doubt),
            None if self.connection.unproven => Some((self.earliest_try(), Duty::Send(Why::Spare))),
            None => Some((self.keep_alive_at()?.max(self.earliest_try()), Duty::Send(Why::KeepAlive))),
        }
    }

    /// What the contract allows for a token that may be spent. With nothing, the connection is held.
    pub(super) fn recovery(&self, doubt: &Doubt) -> Option<(Timestamp, Duty)> {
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
            (_, Reuse::Harmless) => resend(Why::ReuseHarmless),
            (_, Reuse::Refused) if doubt.sends < MAX_SENDS => resend(Why::ReuseRefused),
            (_, Reuse::Revokes) if contract.can_introspect && !doubt.inactive && doubt.sends < MAX_SENDS => {
                // A spent token can count as active until its grace is over.
                Some((soonest.max(doubt.quiet_at + contract.grace.unwrap_or_default()), Duty::Introspect))
            }
            _ if contract.on_hold == OnHold::ResendAfterExpiry && !doubt.resent_after_expiry => {
                let expired_at = self.connection.tokens.expires_at.unwrap_or_default();
                Some((soonest.max(expired_at).max(all_heard), Duty::Send(Why::AfterExpiry)))
            }
            _ => None,
        }
    }

    /// Whether the token is in doubt and its contract offers no safe way back.
    pub fn is_held(&self) -> bool {
        let has_no_way_back =
            |doubt| matches!(self.recovery(doubt), None | Some((_, Duty::Send(Why::AfterExpiry))));
        self.is_live()
            && self.connection.lease().is_none()
            && self.connection.doubt.as_ref().is_some_and(has_no_way_back)
    }

    fn keep_alive_at(&self) -> Option<Timestamp> {
        let connection = self.connection;
        let period = self.contract.keep_alive.filter(|_| connection.tokens.refresh.is_some())?;
        // An imported token has been idle for nobody knows how long, and often arrives with thousands of others.
        let is_imported = connection.generation == connection.authorization.generation;
        let (least, most) = if is_imported { (0.05, 0.5) } else { (0.8, 1.0) };
        Some(connection.tokens.issued_at + self.spread(period, least, most))
    }

    pub(super) fn earliest_try(&self) -> Timestamp {
        self.connection.backoff.map_or(self.connection.tokens.issued_at, |backoff| backoff.until)
    }

    fn is_live(&self) -> bool {
        self.connection.revoked.is_none() && !self.connection.standby
    }
}
