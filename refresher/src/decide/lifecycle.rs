//! Callers' and operators' decisions: storing an authorization, ending one, allowing a resend.

use ledger::{Actor, Connection, Event, Fingerprint, RevocationStatus, RevokeReason};

use super::Situation;
use crate::Refusal;

/// How the token that a caller brings relates to the connection that it is brought to.
#[derive(Debug, PartialEq)]
pub enum Novelty {
    /// As far as this connection knows.
    New,
    Repeated,
    /// The same unspent token with other settings, as when a mistake is being corrected.
    Amended,
}

/// What a connection that has seen a refresh token did with it.
#[derive(Debug, PartialEq)]
pub enum Custody {
    Holds,
    Replaced,
    /// It was the last token of a grant that is, or may be, dead.
    Ended,
    /// It was deleted here while unspent and alive at the provider.
    Released,
}

pub fn custody(connection: &Connection, token: Fingerprint) -> Custody {
    let is_last = connection.tokens.refresh == Some(token);
    let provider_was_told = matches!(
        connection.provider_revocation(),
        Some(RevocationStatus::Pending | RevocationStatus::Confirmed)
    );
    match connection.revoked {
        _ if !is_last && !connection.spares.contains(&token) => Custody::Replaced,
        None => Custody::Holds,
        Some(_) if connection.erased && is_last && is_unspent(connection) && !provider_was_told => {
            Custody::Released
        }
        Some(_) => Custody::Ended,
    }
}

fn is_unspent(connection: &Connection) -> bool {
    connection.doubt.is_none() && !connection.attempts.iter().any(|attempt| connection.is_current(attempt))
}

impl Situation<'_> {
    /// Storing a known token anew would wipe out its doubt, and so have it sent twice.
    pub fn novelty(&self, token: Fingerprint, has_same_settings: bool) -> Result<Novelty, Refusal> {
        let connection = self.connection;
        let tokens = &connection.tokens;
        let is_live = connection.revoked.is_none() && tokens.refresh.or(tokens.access) == Some(token);
        match connection.revoked {
            _ if !is_live && connection.authorization.origin != Some(token) => Ok(Novelty::New),
            _ if has_same_settings => Ok(Novelty::Repeated),
            Some(_) => Err(Refusal::ReauthorizationRequired),
            None if is_live && is_unspent(connection) => Ok(Novelty::Amended),
            None => Err(Refusal::TokenAlreadySpent),
        }
    }

    /// Takes effect at once, whatever is in flight.
    pub fn revoke(&self, reason: RevokeReason, by: Actor) -> Option<Event> {
        let connection = self.connection;
        let provider_revocation = match connection.revoked {
            Some(RevokeReason::Logout) if reason == RevokeReason::Compromised => None,
            Some(earlier) if earlier.is_chosen() => return None,
            None if self.can_tell_provider() => Some(RevocationStatus::Pending),
            // A dead grant's tokens are destroyed, so there is none to present.
            _ => Some(RevocationStatus::Unsupported),
        };
        Some(Event::Revoked { reason, attempt: None, by: Some(by), provider_revocation })
    }

    pub fn erase(&self, revoke_at_provider: bool, by: Actor) -> Vec<Event> {
        let revoked = self.revoke(RevokeReason::Deleted, by).filter(|_| revoke_at_provider);
        revoked.into_iter().chain([Event::Erased { by }]).collect()
    }

    pub fn activate(&self, by: Actor) -> Result<Option<Event>, Refusal> {
        match self.connection.revoked {
            Some(_) => Err(Refusal::ReauthorizationRequired),
            None => Ok(self.connection.standby.then_some(Event::Activated { by })),
        }
    }

    /// Nothing, if leave was already given and has not been used.
    pub fn allow_resend(&self, by: Actor) -> Result<Option<Event>, Refusal> {
        let connection = self.connection;
        match &connection.doubt {
            _ if connection.revoked.is_some() => Err(Refusal::ReauthorizationRequired),
            None => Err(Refusal::NotHeld),
            Some(doubt) if doubt.permit.is_some() => Ok(None),
            Some(doubt) if doubt.rejected || connection.lease().is_some() => Err(Refusal::IN_PROGRESS),
            Some(_) => Ok(Some(Event::ResendAllowed { by })),
        }
    }

    /// On standby another system still uses the grant, so nothing is sent, not even a revocation.
    pub(super) fn can_tell_provider(&self) -> bool {
        self.contract.can_revoke && !self.connection.standby
    }
}
