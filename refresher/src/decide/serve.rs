//! What a caller who wants a token gets.

use std::time::Duration;

use ledger::{Cause, Generation, Status, Timestamp, Why};

use super::{Duty, Situation};
use crate::Refusal;

const REFRESH_MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Want {
    /// The generation that the caller found, or had rejected. Any newer one will do.
    pub seen: Generation,
    /// The `seen` generation is no good, whatever its expiry says.
    pub forced: bool,
    pub min_ttl: Duration,
    /// This request has had its one exchange.
    pub has_exchanged: bool,
    pub waits_until: Timestamp,
}

#[derive(Debug)]
pub enum Response {
    Serve,
    Send(Why),
    /// For the connection's next event, which is sure to come.
    Wait,
    Refuse(Refusal),
}

impl Situation<'_> {
    pub fn respond(&self, want: &Want) -> Response {
        let connection = self.connection;
        let is_good_enough =
            connection.generation > want.seen || (!want.forced && self.is_fresh(want.min_ttl));
        if is_good_enough && connection.has_usable_access_token(self.now) {
            return Response::Serve;
        }
        match self.way_to_a_new_token(want) {
            // A recovery may take long, so it keeps no one waiting who can do without.
            Ok(Response::Wait) if connection.doubt.is_some() && self.can_make_do(want) => Response::Serve,
            Ok(response) => response,
            Err(_) if self.can_make_do(want) => Response::Serve,
            Err(refusal) => Response::Refuse(refusal),
        }
    }

    /// Whether the token at hand is better than an error.
    pub fn can_make_do(&self, want: &Want) -> bool {
        !want.forced && self.connection.has_usable_access_token(self.now)
    }

    fn way_to_a_new_token(&self, want: &Want) -> Result<Response, Refusal> {
        let connection = self.connection;
        if connection.revoked.is_some() || connection.tokens.refresh.is_none() {
            return Err(Refusal::ReauthorizationRequired);
        }
        if connection.standby {
            return Err(Refusal::Standby);
        }
        if connection.lease().is_some() {
            return Ok(Response::Wait);
        }
        if let Some(doubt) = &connection.doubt {
            return match self.recovery(doubt) {
                None => Err(Refusal::OutcomeUncertain),
                Some((at, _)) if at <= want.waits_until => Ok(Response::Wait),
                Some((_, Duty::Send(Why::AfterExpiry))) => Err(Refusal::OutcomeUncertain),
                Some((at, _)) => Err(Refusal::InProgress { retry_after: at.since(self.now) }),
            };
        }
        match connection.backoff {
            Some(backoff) if self.now < backoff.until => {
                Err(Refusal::backing_off(backoff.cause, backoff.until.since(self.now)))
            }
            _ if connection.unproven => Ok(Response::Send(Why::Spare)),
            // Asking for a nonce is the first half of one exchange.
            Some(last) if want.has_exchanged && last.cause != Cause::NonceRequired => {
                Err(Refusal::backing_off(last.cause, Duration::from_secs(1)))
            }
            None if want.has_exchanged => Err(Refusal::IN_PROGRESS),
            _ => Ok(Response::Send(if want.forced { Why::Forced } else { Why::Expiring })),
        }
    }

    /// No demand counts for more than half the token's lifetime, or every read would cause a refresh.
    fn is_fresh(&self, min_ttl: Duration) -> bool {
        self.lifetime().is_none_or(|(expires_at, lifetime)| {
            expires_at.since(self.now) > margin(lifetime).max(min_ttl.min(lifetime / 2))
        })
    }

    /// When to refresh a token that is in use, so that no caller has to wait for that; or, after a failure,
    /// when to try again. Nothing once the token has expired: callers who still want one then ask.
    pub fn ahead_at(&self) -> Option<Timestamp> {
        let (expires_at, lifetime) = self.lifetime()?;
        let is_ours_to_refresh = matches!(self.connection.status(), Status::Active | Status::Refreshing)
            && self.connection.tokens.refresh.is_some();
        let lead = margin(lifetime) + self.spread(lifetime / 4, 0.2, 1.0);
        (is_ours_to_refresh && self.now < expires_at).then(|| (expires_at - lead).max(self.earliest_try()))
    }

    fn lifetime(&self) -> Option<(Timestamp, Duration)> {
        let tokens = &self.connection.tokens;
        tokens.expires_at.map(|expires_at| (expires_at, expires_at.since(tokens.issued_at)))
    }
}

/// A token this close to its expiry is refreshed before it is served.
fn margin(lifetime: Duration) -> Duration {
    REFRESH_MARGIN.min(lifetime / 4)
}
