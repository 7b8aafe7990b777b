//! Whether to tell a provider that a grant has ended, which must not end its account's other grants.

use std::time::Duration;

use ledger::{Connection, Event, Fingerprint, RevocationStatus, RevokeReason};

use super::{Situation, account::is_live_for, outcome::honouring};
use crate::RevocationAnswer;

/// A revocation that waits goes when the account's last connection is revoked or deleted. It also looks this
/// often, since that connection can end in other ways.
const WAITING_LOOKS_EVERY: Duration = Duration::from_hours(24);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// With their pauses, about a day.
const MAX_TRIES: u32 = 40;

/// What a revocation depends on, outside its own connection.
pub struct Surroundings<'a> {
    /// The ledger is a copy, whose grants the original still uses.
    pub is_copy: bool,
    /// The connection that has taken an erased one's name.
    pub successor: Option<&'a Connection>,
    /// How many live connections the grant's account has.
    pub siblings: usize,
}

/// What to do about a revocation that is due.
#[derive(Debug, PartialEq)]
pub enum Revoking {
    /// The provider is never told.
    Cancel(Event),
    /// It would end the account's other grants too, so it waits for the last of them.
    Defer(Event),
    Send(Event),
    /// It may end them all the same, and they are to say why.
    SendAndImplicateSiblings(Event),
}

impl Situation<'_> {
    /// The contract must be that of the token's own provider.
    pub fn revoking(&self, token: Fingerprint, around: &Surroundings<'_>) -> Revoking {
        let cancel = |outcome| Revoking::Cancel(Event::ProviderRevocation { token, outcome, retry_at: None });
        let sent = Event::RevocationSent { token, deadline: self.now + self.contract.timeout };
        match (self.contract.revokes_account && around.siblings > 0, self.is_compromised(token)) {
            _ if around.is_copy => cancel(RevocationStatus::Unsupported),
            _ if self.has_user_returned(token, around.successor) => cancel(RevocationStatus::Failed),
            (false, _) => Revoking::Send(sent),
            (true, true) => Revoking::SendAndImplicateSiblings(sent),
            (true, false) => {
                Revoking::Defer(Event::RevocationDeferred { token, until: self.now + WAITING_LOOKS_EVERY })
            }
        }
    }

    /// Whether the token's user has authorized this connection, or its name, again. At some providers, revoking
    /// the old token would end the new grant too.
    fn has_user_returned(&self, token: Fingerprint, successor: Option<&Connection>) -> bool {
        let connection = self.connection;
        if let Some(old) = connection.replaced_grant(token) {
            return old.authorization.account.is_some_and(|account| is_live_for(connection, account));
        }
        successor.is_some_and(|new| {
            let accounts = connection.authorization.account.zip(new.authorization.account);
            new.provider == connection.provider
                && new.revoked.is_none()
                && accounts.is_none_or(|(old, new)| old == new)
        })
    }

    pub(super) fn is_compromised(&self, token: Fingerprint) -> bool {
        self.connection.revoked == Some(RevokeReason::Compromised)
            && self.connection.replaced_grant(token).is_none()
    }

    /// There is no event if a new authorization has cancelled the revocation meanwhile.
    pub fn conclude_revocation(&self, token: Fingerprint, answer: RevocationAnswer) -> Option<Event> {
        let tries =
            self.connection.revocations().find(|revocation| revocation.pending.contains(&token))?.tries;
        let (outcome, retry_at) = match answer {
            RevocationAnswer::Confirmed => (RevocationStatus::Confirmed, None),
            RevocationAnswer::Unsupported => (RevocationStatus::Unsupported, None),
            RevocationAnswer::TryAgain { .. } if tries >= MAX_TRIES => (RevocationStatus::Failed, None),
            RevocationAnswer::TryAgain { retry_after } => {
                let pause = self.pause_after(tries, LONGEST_PAUSE);
                (RevocationStatus::Pending, Some(self.now + honouring(retry_after, pause)))
            }
        };
        Some(Event::ProviderRevocation { token, outcome, retry_at })
    }

    /// What the revocation of its account does to a sibling, which was `seen` so before that was sent. A provider
    /// also confirms the revocation of a token that was dead already, which ended nothing. So a refresh has to show
    /// whether this grant has ended too, if it can have one.
    pub fn implicate(&self, seen: &Connection) -> Option<Event> {
        let (connection, reason) = (self.connection, RevokeReason::AccountRevoked);
        let ended =
            Event::Revoked { reason, attempt: None, by: None, provider_revocation: None, kept_until: None };
        let event = if connection.tokens.refresh.is_some() { Event::Implicated } else { ended };
        let is_same_grant = connection.authorization.generation == seen.authorization.generation;
        (is_same_grant && is_live_for(connection, seen.authorization.account?)).then_some(event)
    }

    /// The account of the grant, if one revocation would end all that the account has given.
    pub fn shared_account(&self, token: Option<Fingerprint>) -> Option<Fingerprint> {
        let (_, authorization) = self.connection.grant_of(token);
        authorization.account.filter(|_| self.contract.revokes_account)
    }

    /// The account whose waiting revocations are cancelled when this connection is deleted and its grant is to stay
    /// alive elsewhere, since that grant would end with them.
    pub fn account_to_spare(&self) -> Option<Fingerprint> {
        self.shared_account(None).filter(|_| self.connection.revoked.is_none())
    }
}

/// The next token of each of a connection's revocations that waits for this account's other grants.
pub fn waiting_revocations(
    connection: &Connection,
    account: Fingerprint,
) -> impl Iterator<Item = Fingerprint> {
    let deferred = connection.revocations().filter(|revocation| revocation.is_deferred);
    let tokens = deferred.filter_map(|revocation| revocation.pending.first().copied());
    tokens.filter(move |token| connection.grant_of(Some(*token)).1.account == Some(account))
}
