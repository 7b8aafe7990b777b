//! Giving connections up to another system. Once one is on standby no attempt can begin, since beginning is a
//! commit; what remains is to hear from those that already have.

use std::time::Duration;

use ledger::{Actor, Connection, ConnectionId, Event, Ledger, StoreError, Timestamp};
use serde::Serialize;

use crate::{Contract, Stored, decide};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Why a connection's tokens must not leave.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Withheld {
    /// The refresh token may be spent, or a spare may be the live one. Whoever took it for a clean one could
    /// lose the grant.
    InDoubt,
    Revoked,
    /// Someone ended its standby meanwhile, or gave it a new authorization.
    InUseAgain,
    /// Its stored row does not open.
    Damaged,
}

/// Records the handover, which puts the connection on standby.
pub async fn begin(ledger: &Ledger, record: Stored) -> Result<(), StoreError> {
    let handed_over = ledger.update(record, |record| {
        let event = record.state.revoked.is_none().then_some(Event::HandedOver { by: Actor::Operator });
        let mut draft = record.draft(ledger.now()).with(event).in_bulk();
        // On standby nothing is sent, so the provider's contract makes no difference.
        decide::complete(&mut draft, Contract::default(), ledger.now());
        Ok(Some(draft))
    });
    handed_over.await.map(drop)
}

/// Until when an answer may still change the connection's tokens.
pub fn awaited_until(connection: &Connection, now: Timestamp) -> Option<Timestamp> {
    let attempts = connection.attempts.iter().filter(|attempt| connection.is_of_this_authorization(attempt));
    attempts.map(|attempt| attempt.listen_until).max().filter(|until| now < *until)
}

/// The connection once every attempt has been answered, or is no longer listened for.
pub async fn settled(ledger: &Ledger, mut record: Stored) -> Result<Result<Stored, Withheld>, StoreError> {
    if record.is_damaged() {
        return Ok(Err(Withheld::Damaged));
    }
    while record.state.handed_over && awaited_until(&record.state, ledger.now()).is_some() {
        tokio::time::sleep(POLL_INTERVAL).await;
        record = read(ledger, record.id).await?;
    }
    Ok(withheld(&record.state).map_or(Ok(record), Err))
}

pub(crate) fn withheld(connection: &Connection) -> Option<Withheld> {
    // With no server running, an attempt whose sender died has cast no doubt yet.
    let is_unanswered = connection.attempts.iter().any(|attempt| connection.still_holds_token_of(attempt));
    match connection {
        Connection { revoked: Some(_), .. } => Some(Withheld::Revoked),
        Connection { handed_over: false, .. } => Some(Withheld::InUseAgain),
        Connection { doubt, spares, .. } => {
            (doubt.is_some() || !spares.is_empty() || is_unanswered).then_some(Withheld::InDoubt)
        }
    }
}

/// The connection as it is now, whatever a server has done to it.
pub async fn read(ledger: &Ledger, id: ConnectionId) -> Result<Stored, StoreError> {
    ledger.catch_up().await?;
    ledger.reread(id).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_with_spares_is_withheld() {
        let mut connection = Connection::default();
        connection.handed_over = true;
        assert!(withheld(&connection).is_none());
        connection.spares.push(Default::default());
        assert!(matches!(withheld(&connection), Some(Withheld::InDoubt)));
    }
}
