//! What a caller who wants a token gets.

use std::time::Duration;

use ledger::{Actor, Cause, Connection, Generation, Timestamp, Why};

use super::{Duty, Situation, renewal::margin};
use crate::Refusal;

/// The least `expires_in` that a library can be told, since some take 0 to mean that a token never expires.
pub const SHORTEST_HOLD: Duration = Duration::from_secs(1);
/// The refresh ahead of a token that is in use begins within this of its planned time.
const AHEAD_SLACK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Want {
    pub by: Actor,
    /// The generation that the caller found, or had rejected. Any newer one will do.
    pub seen: Generation,
    /// The `seen` generation is no good, whatever its expiry says.
    pub forced: bool,
    pub min_ttl: Duration,
    /// The caller keeps the token until the time that we tell it, as an OAuth library does.
    pub holds_token: bool,
    /// This request has had its one exchange.
    pub has_exchanged: bool,
    pub waits_until: Timestamp,
    /// This node holds the record of its delivery of this generation, since the database took no writes.
    pub kept_delivery: Option<Generation>,
}

impl Want {
    pub fn new(by: Actor, seen: Generation, waits_until: Timestamp) -> Self {
        Self { by, seen, waits_until, ..Self::default() }
    }
}

#[derive(Debug)]
pub enum Response {
    Serve,
    /// The token will do, once the ledger has a record that this caller got it.
    RecordDelivery,
    Send(Why),
    /// For the connection's next event, which is sure to come.
    Wait,
    Refuse(Refusal),
}

impl Situation<'_> {
    pub fn respond(&self, want: &Want) -> Response {
        let connection = self.connection;
        let is_good_enough = connection.generation > want.seen
            || (!want.forced && self.is_fresh(want.min_ttl) && !self.is_about_to_be_replaced(want));
        if is_good_enough && connection.has_usable_access_token(self.now) {
            return self.serve(want);
        }
        match self.way_to_a_new_token(want) {
            // A recovery may take long, so it keeps no one waiting who can do without.
            Ok(Response::Wait) if connection.doubt.is_some() && self.can_make_do(want) => self.serve(want),
            Ok(response) => response,
            Err(refusal) => self.respond_despite(want, refusal),
        }
    }

    /// For a caller who can get no new token, for this reason.
    pub fn respond_despite(&self, want: &Want, obstacle: Refusal) -> Response {
        if self.can_make_do(want) { self.serve(want) } else { Response::Refuse(obstacle) }
    }

    /// Each caller's first read of a generation is recorded, and no later one.
    fn serve(&self, want: &Want) -> Response {
        let Connection { recipients, generation, .. } = self.connection;
        if recipients.contains(&want.by) || want.kept_delivery == Some(*generation) {
            Response::Serve
        } else {
            Response::RecordDelivery
        }
    }

    /// Whether the token at hand is better than an error.
    fn can_make_do(&self, want: &Want) -> bool {
        !want.forced && self.connection.has_usable_access_token(self.now)
    }

    fn way_to_a_new_token(&self, want: &Want) -> Result<Response, Refusal> {
        let connection = self.connection;
        let has_ended = connection.revoked.is_some() && !connection.is_being_revived();
        if has_ended || connection.tokens.refresh.is_none() {
            return Err(Refusal::ReauthorizationRequired);
        }
        if connection.standby {
            return Err(Refusal::Standby);
        }
        if connection.lease().is_some() {
            return Ok(Response::Wait);
        }
        if connection.is_being_revived() {
            return self.wait_until(self.earliest_try(), want);
        }
        if let Some(doubt) = &connection.doubt {
            return match self.recovery(doubt) {
                None => Err(Refusal::OutcomeUncertain),
                Some((at, Duty::Send(Why::AfterExpiry))) if want.waits_until < at => {
                    Err(Refusal::OutcomeUncertain)
                }
                Some((at, _)) => self.wait_until(at, want),
            };
        }
        match connection.backoff {
            _ if self.has_run_out_of_tries() => Err(Refusal::RefreshRefused),
            Some(backoff) if self.now < backoff.until => {
                Err(Refusal::backing_off(backoff.cause, backoff.until.since(self.now)))
            }
            // Asking for a nonce is the first half of one exchange.
            Some(last) if want.has_exchanged && last.cause != Cause::NonceRequired => {
                Err(Refusal::backing_off(last.cause, Duration::from_secs(1)))
            }
            _ if connection.suspect_verdict_at.is_some() => Ok(Response::Send(Why::SuspectVerdict)),
            _ if connection.unproven => Ok(Response::Send(Why::Spare)),
            None if want.has_exchanged => Err(Refusal::IN_PROGRESS),
            _ => Ok(Response::Send(if want.forced { Why::Forced } else { Why::Expiring })),
        }
    }

    /// For a step of the sweep's. If the last one failed, a caller who cannot wait is told why.
    fn wait_until(&self, step_at: Timestamp, want: &Want) -> Result<Response, Refusal> {
        let retry_after = step_at.since(self.now);
        match self.connection.backoff {
            _ if step_at <= want.waits_until => Ok(Response::Wait),
            Some(last) if last.until == step_at => Err(Refusal::backing_off(last.cause, retry_after)),
            _ => Err(Refusal::InProgress { retry_after }),
        }
    }

    /// Many providers end an access token at its refresh, so one whose refresh is due would die in the caller's
    /// hands. Those who ask before each use are spared the wait for a refresh ahead, unless it is known to do that.
    fn is_about_to_be_replaced(&self, want: &Want) -> bool {
        if want.holds_token {
            return self.use_until().is_some_and(|until| until <= self.now);
        }
        let is_left_to_run = |planned| match self.connection.lease() {
            _ if self.contract.can_check_access => false,
            Some(attempt) => attempt.why == Why::Ahead,
            None => self.now < planned + AHEAD_SLACK,
        };
        self.planned_refresh().is_some_and(|planned| planned <= self.now && !is_left_to_run(planned))
    }

    /// No demand counts for more than half the token's lifetime, or every read would cause a refresh.
    fn is_fresh(&self, min_ttl: Duration) -> bool {
        self.lifetime().is_none_or(|(expires_at, lifetime)| {
            expires_at.since(self.now) > margin(lifetime).max(min_ttl.min(lifetime / 2))
        })
    }
}
