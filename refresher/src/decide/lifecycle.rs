//! Callers' and operators' decisions: ending an authorization, ending a standby, allowing a resend.

use ledger::{Actor, Event, RevocationStatus, RevokeReason};

use super::Situation;
use crate::Refusal;

impl Situation<'_> {
    /// Takes effect at once, whatever is in flight.
    pub fn revoke(&self, reason: RevokeReason, by: Actor) -> Option<Event> {
        let connection = self.connection;
        let provider_revocation = match connection.revoked {
            Some(RevokeReason::Logout) if reason == RevokeReason::Compromised => None,
            Some(earlier) if earlier.is_chosen() => return None,
            None if self.can_tell_provider() => Some(RevocationStatus::Pending),
            // A token that the provider called dead is sent nowhere without an operator's word.
            _ => Some(RevocationStatus::Unsupported),
        };
        Some(Event::Revoked { reason, attempt: None, by: Some(by), provider_revocation, kept_until: None })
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

    /// There is no event if a resend is already allowed and has not been made.
    pub fn allow_resend(&self, by: Actor) -> Result<Option<Event>, Refusal> {
        let connection = self.connection;
        let allowed = match connection.lease() {
            Some(_) => Err(Refusal::IN_PROGRESS),
            None => Ok(Some(Event::ResendAllowed { by })),
        };
        match (connection.revoked, &connection.doubt) {
            (Some(_), _) if connection.is_being_revived() => Ok(None),
            (Some(_), _) if connection.kept.is_none() => Err(Refusal::ReauthorizationRequired),
            (Some(_), _) if connection.standby => Err(Refusal::Standby),
            (Some(_), _) => allowed,
            (None, Some(doubt)) if doubt.permit.is_some() => Ok(None),
            (None, Some(doubt)) if doubt.rejected => Err(Refusal::IN_PROGRESS),
            (None, Some(_)) => allowed,
            (None, None) if self.has_run_out_of_tries() => allowed,
            (None, None) => Err(Refusal::NotHeld),
        }
    }

    /// On standby another system still uses the grant, so nothing is sent, not even a revocation.
    pub(super) fn can_tell_provider(&self) -> bool {
        self.contract.can_revoke && !self.connection.standby
    }
}
