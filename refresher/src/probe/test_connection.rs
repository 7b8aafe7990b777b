//! The connection that a probe spends. It is revoked in the ledger before its token leaves, which destroys the
//! stored tokens. So however the probe ends, no server has one to send.

use ledger::{Actor, Connection, Draft, Event, Ledger, RevocationStatus, RevokeReason, StoreError, Token};

use crate::{
    Contract, Stored,
    decide::{self, Situation},
    handover::{self, Withheld},
    provider::{Grant, Provider},
};

/// Why a connection cannot be probed.
#[derive(Debug, thiserror::Error)]
pub enum Ineligible {
    #[error("it is revoked; authorize it again")]
    Revoked,
    #[error("it is on standby, so another system may be using its grant")]
    Standby,
    #[error("its refresh token is in doubt, and may be spent already; authorize it again")]
    InDoubt,
    #[error("it has no refresh token")]
    NoRefreshToken,
    #[error("its grant was stored under another client_id than its provider now has")]
    OtherClient,
    #[error("someone activated it, or authorized it again, just now")]
    InUseAgain,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct TestConnection {
    /// The record as it was last in service, with its secrets.
    taken: Stored,
    ended: Stored,
    refresh_token: Token,
}

/// Changes nothing, so that a connection which is refused stays as it was.
pub fn check_eligible(ledger: &Ledger, record: &Stored, provider: &Provider) -> Result<(), Ineligible> {
    let connection = &record.state;
    // With no server running, nobody has recorded that a dead sender's deadline has passed.
    let is_overdue = connection.lease().is_some_and(|attempt| attempt.deadline < ledger.now());
    match connection {
        Connection { revoked: Some(_), .. } => Err(Ineligible::Revoked),
        Connection { standby: true, .. } => Err(Ineligible::Standby),
        Connection { doubt, spares, .. } if doubt.is_some() || !spares.is_empty() || is_overdue => {
            Err(Ineligible::InDoubt)
        }
        _ => token_for(ledger, record, provider).map(drop),
    }
}

/// The refresh token, if it was issued to this provider's client.
fn token_for(ledger: &Ledger, record: &Stored, provider: &Provider) -> Result<Token, Ineligible> {
    let client = ledger.keyring().fingerprint(&record.tenant, provider.client_id());
    if record.state.provider != *provider.name() || record.state.authorization.client != client {
        return Err(Ineligible::OtherClient);
    }
    let token = record.state.tokens.refresh.and_then(|token| record.secrets.token(token));
    token.cloned().ok_or(Ineligible::NoRefreshToken)
}

impl TestConnection {
    /// Takes the connection out of service, waits for any refresh in flight, and revokes it in the ledger.
    pub async fn take(ledger: &Ledger, record: Stored, provider: &Provider) -> Result<Self, Ineligible> {
        let (id, contract) = (record.id, provider.contract());
        check_eligible(ledger, &record, provider)?;
        handover::begin(ledger, record).await?;
        let ineligible = |withheld| match withheld {
            Withheld::InDoubt => Ineligible::InDoubt,
            Withheld::Revoked => Ineligible::Revoked,
            Withheld::InUseAgain => Ineligible::InUseAgain,
            Withheld::Damaged => StoreError::Damaged(format!("the row of {id} fails its check")).into(),
        };
        let mut taken =
            handover::settled(ledger, handover::read(ledger, id).await?).await?.map_err(ineligible)?;
        let revoked = ledger.update(taken.clone(), |record| {
            if let Some(withheld) = handover::withheld(&record.state) {
                return Err(ineligible(withheld));
            }
            token_for(ledger, record, provider)?;
            taken = record.clone();
            // On standby this leaves the servers no revocation to make, which would spoil the trial.
            let situation = Situation { connection: &record.state, contract, now: ledger.now() };
            let revoked =
                situation.revoke(RevokeReason::Probed, Actor::Operator).ok_or(Ineligible::Revoked)?;
            Ok(Some(draft(ledger, record, revoked)))
        });
        let ended = revoked.await?.record;
        Ok(Self { refresh_token: token_for(ledger, &taken, provider)?, taken, ended })
    }

    /// Records that the provider has confirmed the revocation. If the connection has changed since it was taken,
    /// as by a new authorization, it is left alone.
    pub async fn record_confirmation(&self, ledger: &Ledger) -> Result<(), StoreError> {
        let Some(token) = self.taken.state.tokens.refresh else { return Ok(()) };
        let confirmed =
            Event::ProviderRevocation { token, outcome: RevocationStatus::Confirmed, retry_at: None };
        ledger.commit(draft(ledger, &self.ended, confirmed)).await.map(drop)
    }

    pub(super) fn refresh_token(&self) -> &Token {
        &self.refresh_token
    }

    pub(super) fn grant<'a>(&'a self, token: &'a Token) -> Grant<'a> {
        let secrets = &self.taken.secrets;
        let proof_key = self.taken.state.authorization.proof_key.and_then(|key| secrets.token(key));
        let scopes = self.taken.state.tokens.scopes.as_ref();
        Grant { token, details: &secrets.details, scopes, proof_key }
    }
}

fn draft(ledger: &Ledger, record: &Stored, event: Event) -> Draft<Connection> {
    let mut draft = record.draft(ledger.now()).with([event]);
    // Nothing is sent for a revoked connection, so the provider's contract makes no difference.
    decide::complete(&mut draft, Contract::default(), ledger.now());
    draft
}
