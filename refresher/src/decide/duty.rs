//! What is to be done for a connection next, when no caller is present.

use std::time::Duration;

use ledger::{Aggregate, Backoff, Cause, Connection, Event, Fingerprint, Status, Timestamp, Why};

use super::{Check, Situation};

/// For a sender to record what it heard at the last moment.
const SAVING_TIME: Duration = Duration::from_secs(60);
/// A provisional verdict stands if no refresh has worked at the provider for this long.
pub const SUSPICION_LASTS: Duration = Duration::from_hours(1);
/// Callers who want a token retry by themselves, so the sweep is in no hurry.
const FIRST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_RETRY: Duration = Duration::from_hours(1);
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(60);
const SHORTEST_POSTPONEMENT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "duties are never stored, and a box would cost each commit")]
pub enum Duty {
    Record(Event),
    Send(Why),
    Check(Check),
    RevokeAtProvider(Fingerprint),
}

pub(super) type Due = Option<(Timestamp, Duty)>;

/// When a node that lacks the provider's contract looks again. Only one that has it can say that a doubt is final.
pub fn recheck_at(connection: &Connection, now: Timestamp) -> Option<Timestamp> {
    (connection.status() == Status::Uncertain).then(|| now + Duration::from_secs(5))
}

impl Situation<'_> {
    /// The earliest duty, and when it falls due. Of several that are due a record comes first, since a provider
    /// can hold up the others for any time.
    pub fn next_duty(&self) -> Due {
        let duties = [
            self.lapse(),
            self.revocation(),
            self.forgetting(),
            self.discarding(),
            self.standing_verdict(),
            self.expiry_notice(),
            self.upkeep(),
            self.reassessment(),
        ];
        let order =
            |(at, duty): &(Timestamp, Duty)| (self.now.max(*at), !matches!(duty, Duty::Record(_)), *at);
        duties.into_iter().flatten().min_by_key(order)
    }

    /// When to try a duty again that was refused. The longer it has been blocked, the less often it is tried, so a
    /// backlog stays cheap.
    pub fn postpone(&self, due_at: Timestamp, duty: &Duty, retry_after: Option<Duration>) -> Timestamp {
        let blocked_for = match duty {
            Duty::Send(Why::InsideGrace) => Duration::ZERO,
            _ => self.now.since(due_at).min(LONGEST_POSTPONEMENT),
        };
        self.now + retry_after.unwrap_or(SHORTEST_POSTPONEMENT) + self.spread(blocked_for, 0.0, 0.3)
    }

    /// When to try a refresh ahead again that was refused.
    pub fn postpone_ahead(&self, retry_after: Option<Duration>) -> Timestamp {
        self.now + self.spread(retry_after.unwrap_or(SHORTEST_POSTPONEMENT), 1.0, 2.0)
    }

    /// A passed deadline only casts doubt. It never gives anyone the right to send.
    fn lapse(&self) -> Due {
        let attempt = self.connection.attempts.iter().find(|attempt| !attempt.lapsed)?;
        let event = Event::Uncertain { attempt: attempt.id, cause: Cause::Deadline, retry_at: None };
        Some((attempt.deadline, Duty::Record(event)))
    }

    fn revocation(&self) -> Due {
        let connection = self.connection;
        let duties = connection.revocations().filter_map(|revocation| {
            let token = *revocation.pending.first()?;
            let stops_waiting = revocation.is_deferred && self.is_compromised(token);
            Some((if stops_waiting { self.now } else { revocation.next_at }, Duty::RevokeAtProvider(token)))
        });
        duties.min_by_key(|(at, _)| *at)
    }

    /// An erased connection keeps what a late token's revocation would need, so it must stop waiting for one.
    fn forgetting(&self) -> Due {
        let attempt = self.connection.attempts.first().filter(|_| self.connection.erased)?;
        let silence =
            Event::LateAnswer { attempt: attempt.id, cause: Some(Cause::NoAnswer), tokens: None, fate: None };
        Some((attempt.listen_until + SAVING_TIME, Duty::Record(silence)))
    }

    fn discarding(&self) -> Due {
        let kept = self.connection.kept.filter(|_| self.connection.lease().is_none())?;
        Some((kept.until, Duty::Record(Event::Discarded)))
    }

    fn standing_verdict(&self) -> Due {
        let since = self.connection.suspect_verdict_at.filter(|_| self.is_live())?;
        let stands = (since + SUSPICION_LASTS, Duty::Record(self.give_up(None, 0, false)));
        self.connection.lease().is_none().then_some(stands)
    }

    fn expiry_notice(&self) -> Due {
        let (at, ends_at) =
            self.known_end().filter(|_| self.is_live() && !self.connection.authorization.expiry_announced)?;
        Some((at, Duty::Record(Event::ExpiryNeared { ends_at })))
    }

    fn reassessment(&self) -> Due {
        if self.connection.lease().is_some() {
            return None;
        }
        let at = if self.need() == self.connection.need() {
            self.runs_out_at().filter(|at| self.now < *at)?
        } else {
            self.now
        };
        let is_news = Situation { now: at, ..*self }.need() != self.connection.need();
        is_news.then_some((at, Duty::Record(Event::Reassessed)))
    }

    fn upkeep(&self) -> Due {
        let connection = self.connection;
        let send = |why| Some((self.earliest_try(), Duty::Send(why)));
        match &connection.doubt {
            _ if connection.standby || connection.lease().is_some() => None,
            _ if connection.is_being_revived() => send(Why::Operator),
            _ if connection.revoked.is_some() => None,
            Some(doubt) => self.recovery(doubt),
            None if self.has_run_out_of_tries() => None,
            None if connection.suspect_verdict_at.is_some() => send(Why::SuspectVerdict),
            None if connection.unproven => send(Why::Spare),
            None if connection.refusals > 0 => send(Why::Retry),
            None => match connection.backoff {
                Some(backoff) => Some((self.retry_in_background_at(backoff), Duty::Send(Why::Retry))),
                None if connection.implicated => send(Why::Implicated),
                None => Some((self.keep_alive_at()?, Duty::Send(Why::KeepAlive))),
            },
        }
    }

    /// Nobody is asking for this refresh any more, so it must not replace a token that its holders still rely on.
    fn retry_in_background_at(&self, backoff: Backoff) -> Timestamp {
        let pause = LONGEST_RETRY.min(FIRST_RETRY * (1 << backoff.failures.saturating_sub(1).min(10)));
        // A grant that is about to lapse gets several more tries before it does.
        let end = self.connection.tokens.refresh_expires_at.filter(|end| backoff.until < *end);
        let limits = end.map(|end| end.since(backoff.until)).into_iter().chain(self.contract.keep_alive);
        let pause = limits.fold(pause, |pause, limit| pause.min(limit / 4));
        (backoff.until + self.spread(pause, 0.5, 1.0)).max(self.use_until().unwrap_or_default())
    }
}
