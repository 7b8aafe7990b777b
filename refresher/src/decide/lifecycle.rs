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
    let may_be_spent = !is_unspent(connection) || connection.handed_over;
    match connection.revoked {
        _ if !is_last && !connection.spares.contains(&token) => Custody::Replaced,
        None => Custody::Holds,
        Some(_) if connection.erased && is_last && !may_be_spent && !provider_was_told => Custody::Released,
        Some(_) => Custody::Ended,
    }
}

fn is_unspent(connection: &Connection) -> bool {
    connection.doubt.is_none() && !connection.attempts.iter().any(|attempt| connection.is_current(attempt))
}

fn is_live(connection: &Connection, token: Fingerprint) -> bool {
    connection.revoked.is_none() && connection.tokens.refresh.or(connection.tokens.access) == Some(token)
}

impl Situation<'_> {
    /// Whether the token is the current one, or the one that this authorization began with.
    pub fn knows(&self, token: Fingerprint) -> bool {
        is_live(self.connection, token) || self.connection.authorization.origin == Some(token)
    }

    /// Storing a known token anew would wipe out its doubt, and so have it sent twice.
    pub fn novelty(&self, token: Fingerprint, has_same_settings: bool) -> Result<Novelty, Refusal> {
        let connection = self.connection;
        let is_sound = is_live(connection, token) && is_unspent(connection) && connection.spares.is_empty();
        match connection.revoked {
            _ if !self.knows(token) => Ok(Novelty::New),
            _ if has_same_settings => Ok(Novelty::Repeated),
            Some(_) => Err(Refusal::ReauthorizationRequired),
            None if connection.handed_over => Err(Refusal::HandedOver),
            None if is_sound => Ok(Novelty::Amended),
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

    pub fn activate(&self, even_if_handed_over: bool, by: Actor) -> Result<Option<Event>, Refusal> {
        match self.connection.revoked {
            Some(_) => Err(Refusal::ReauthorizationRequired),
            None if self.connection.handed_over && !even_if_handed_over => Err(Refusal::HandedOver),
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
