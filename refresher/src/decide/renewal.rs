//! When a token that works will be replaced, and when its grant ends whatever we do.

use std::time::Duration;

use ledger::{Status, Timestamp, TokenSet};

use super::Situation;

const REFRESH_MARGIN: Duration = Duration::from_secs(60);
const EXPIRY_NOTICE: Duration = Duration::from_hours(14 * 24);
/// A refresh token is renewed when this share of its stated life is left.
const RENEWAL_SHARE: f64 = 0.3;
const SHORTEST_RENEWAL: Duration = Duration::from_secs(1);

impl Situation<'_> {
    /// Only a caller's demand replaces the access token before this. One that is not known to expire has no such time.
    pub fn use_until(&self) -> Option<Timestamp> {
        let tokens = &self.connection.tokens;
        match tokens.refresh {
            Some(_) => self.planned_refresh().into_iter().chain(self.keep_alive_at()).min(),
            None => tokens.expires_at,
        }
        .filter(|_| tokens.access.is_some())
    }

    /// When to refresh a token that is in use, so that no caller has to wait for that; or, after a failure,
    /// when to try again. An expired token has no such time: callers who still want one then ask.
    pub fn ahead_at(&self) -> Option<Timestamp> {
        let connection = self.connection;
        let is_ours_to_refresh = matches!(connection.status(), Status::Active | Status::Refreshing)
            && connection.tokens.refresh.is_some()
            && connection.suspect_verdict_at.is_none()
            && !self.has_run_out_of_tries();
        let planned = self.planned_refresh()?;
        (is_ours_to_refresh && self.now < connection.tokens.expires_at?)
            .then(|| planned.max(self.earliest_try()))
    }

    pub(super) fn planned_refresh(&self) -> Option<Timestamp> {
        let (expires_at, lifetime) = self.lifetime()?;
        Some(expires_at - margin(lifetime) - self.spread(lifetime / 4, 0.2, 1.0))
    }

    pub(super) fn lifetime(&self) -> Option<(Timestamp, Duration)> {
        let tokens = &self.connection.tokens;
        tokens.expires_at.map(|expires_at| (expires_at, expires_at.since(tokens.issued_at)))
    }

    /// When to refresh even an idle connection, for the provider's idle limit or for its token's stated end.
    pub(super) fn keep_alive_at(&self) -> Option<Timestamp> {
        let connection = self.connection;
        let issued_at = connection.tokens.refresh.map(|_| connection.tokens.issued_at)?;
        // An imported token has been idle for nobody knows how long, and often arrives with thousands of others.
        let is_imported = connection.generation == connection.authorization.generation;
        let (least, most) = if is_imported { (0.05, 0.5) } else { (0.8, 1.0) };
        let idle = self.contract.keep_alive.map(|period| issued_at + self.spread(period, least, most));
        let stated = renewal_at(&connection.tokens).filter(|_| !was_renewed_in_vain(&connection.tokens));
        idle.into_iter().chain(stated.map(|at| at.max(issued_at + SHORTEST_RENEWAL))).min()
    }

    /// When to warn the owner of an end that no refresh will move, and that end.
    pub(super) fn known_end(&self) -> Option<(Timestamp, Timestamp)> {
        let Self { connection, contract, .. } = self;
        let by_contract = contract.max_lifetime.map(|lifetime| {
            let ends_at = connection.authorization.at + lifetime;
            (ends_at - EXPIRY_NOTICE.min(lifetime / 4), ends_at)
        });
        let fixed_end = self.refresh_end().filter(|_| was_renewed_in_vain(&connection.tokens));
        let stated = fixed_end.map(|end| (end - EXPIRY_NOTICE, end));
        by_contract.into_iter().chain(stated).min()
    }

    /// When the access token expires with nothing here to replace it.
    pub(super) fn runs_out_at(&self) -> Option<Timestamp> {
        let connection = self.connection;
        let expires_at =
            connection.tokens.access.map_or(Some(Timestamp::default()), |_| connection.tokens.expires_at)?;
        if connection.standby || connection.tokens.refresh.is_none() {
            return Some(expires_at);
        }
        self.refresh_end().map(|end| end.max(expires_at))
    }

    /// As stated, unless a refresh has worked since then.
    fn refresh_end(&self) -> Option<Timestamp> {
        let connection = self.connection;
        connection
            .tokens
            .refresh_expires_at
            .filter(|end| connection.last_success_at.is_none_or(|at| at < *end))
    }
}

/// A token this close to its expiry is refreshed before it is served.
pub(super) fn margin(lifetime: Duration) -> Duration {
    REFRESH_MARGIN.min(lifetime / 4)
}

fn renewal_at(tokens: &TokenSet) -> Option<Timestamp> {
    let end = tokens.refresh_expires_at?;
    Some(end - end.since(tokens.refresh_expiry_fixed_at.unwrap_or(tokens.issued_at)).mul_f64(RENEWAL_SHARE))
}

/// Whether a refresh that came near the stated end did not move it. The end may have wandered since it was planned.
fn was_renewed_in_vain(tokens: &TokenSet) -> bool {
    let is_near = |(end, since): (Timestamp, _)| {
        end.since(tokens.issued_at) <= end.since(since).mul_f64(RENEWAL_SHARE + 0.1)
    };
    tokens.refresh_expires_at.zip(tokens.refresh_expiry_fixed_at).is_some_and(is_near)
}

/// When the refresh token's end was first stated, if this refresh has not moved it. Replies count in whole
/// seconds from the send, so even a fixed end wanders a little.
pub(super) fn fixed_since(old: &TokenSet, new: &TokenSet) -> Option<Timestamp> {
    let old_end = old.refresh_expires_at?;
    let moved = new.refresh_expires_at.unwrap_or(old_end).since(old_end);
    let is_stated = new.refresh_expires_at.is_some() || new.refresh.is_none();
    (is_stated && moved <= new.issued_at.since(old.issued_at) / 2)
        .then(|| old.refresh_expiry_fixed_at.unwrap_or(old.issued_at))
}
