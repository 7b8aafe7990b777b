//! What a restored backup needs before it may send. Any of its refresh tokens may have been sent since it was made.
//!
//! Both passes can be interrupted and run again.

use futures_util::future::try_join_all;
use ledger::{Connection, ConnectionId, Event, Halt, Ledger, Record, StoreError};

use crate::{Contract, decide, provider::Provider};

#[derive(Default)]
pub struct Tally {
    /// How many connections are now in doubt, or on standby.
    pub affected: usize,
    /// Rows that do not open. No token can be sent from them, so they hold up nothing.
    pub damaged: Vec<ConnectionId>,
}

/// For a ledger that takes the original's place: puts every token that may be spent in doubt.
pub async fn doubt_all(
    ledger: &Ledger,
    providers: &[Provider],
    halt: Halt,
    progress: impl FnMut(u64),
) -> Result<Tally, StoreError> {
    for_each(ledger, providers, progress, |record, contract| doubt(ledger, record, contract, halt)).await
}

/// For a ledger beside the original: gives it an identity of its own, and puts every connection on standby.
pub async fn make_copy(
    ledger: &Ledger,
    providers: &[Provider],
    progress: impl FnMut(u64),
) -> Result<Tally, StoreError> {
    ledger.begin_copy().await?;
    let tally =
        for_each(ledger, providers, progress, |record, contract| stand_by(ledger, record, contract)).await?;
    ledger.complete_copy().await?;
    Ok(tally)
}

async fn for_each<F: Future<Output = Result<bool, StoreError>>>(
    ledger: &Ledger,
    providers: &[Provider],
    mut progress: impl FnMut(u64),
    change: impl Fn(Record<Connection>, Contract) -> F,
) -> Result<Tally, StoreError> {
    let (mut after, mut tally) = (None, Tally::default());
    loop {
        let page = ledger.connections_after(after).await?;
        let Some(last) = page.last() else { return Ok(tally) };
        after = Some(last.id);
        let count = page.len() as u64;
        // A damaged row is changed too, or it could be mended later and send what may be spent.
        let changes = page.into_iter().map(async |record| {
            let provider = providers.iter().find(|provider| *provider.name() == record.state.provider);
            let (id, is_damaged) = (record.id, record.is_damaged());
            match change(record, provider.map(Provider::contract).unwrap_or_default()).await {
                Ok(is_affected) => Ok((is_affected, is_damaged.then_some(id))),
                // A row that takes no commit sends nothing.
                Err(StoreError::Damaged(_) | StoreError::Refused(_))
                    if ledger.inspect::<Connection>(id).await?.is_some_and(|record| record.is_damaged()) =>
                {
                    Ok((false, Some(id)))
                }
                Err(error) => Err(error),
            }
        });
        for (is_affected, damaged) in try_join_all(changes).await? {
            tally.affected += usize::from(is_affected);
            tally.damaged.extend(damaged);
        }
        progress(count);
    }
}

async fn stand_by(
    ledger: &Ledger,
    mut record: Record<Connection>,
    contract: Contract,
) -> Result<bool, StoreError> {
    loop {
        let connection = &record.state;
        // An ended grant can come back by an operator's resend, or by a late token.
        if connection.revoked.is_some() && connection.kept.is_none() && connection.attempts.is_empty() {
            return Ok(false);
        }
        if connection.standby {
            return Ok(true);
        }
        let mut draft = record.draft(ledger.now()).with([Event::Copied]);
        decide::complete(&mut draft, contract, ledger.now());
        match ledger.commit(draft).await?.ok() {
            Some(_) => return Ok(true),
            None => record = Record::clone(&*ledger.reread(record.id).await?),
        }
    }
}

async fn doubt(
    ledger: &Ledger,
    mut record: Record<Connection>,
    contract: Contract,
    halt: Halt,
) -> Result<bool, StoreError> {
    let quiet_at = halt.since + contract.lease() + contract.late_answer_wait;
    loop {
        let connection = &record.state;
        let received_at = connection.tokens.issued_at.max(connection.last_success_at.unwrap_or_default());
        if (connection.revoked.is_some() && !connection.is_being_revived())
            || connection.tokens.refresh.is_none()
            || received_at > halt.since
        {
            return Ok(false);
        }
        if connection.doubt.as_ref().is_some_and(|doubt| doubt.quiet_at == quiet_at) {
            return Ok(true);
        }
        let mut draft = record.draft(ledger.now()).with([Event::Doubted { quiet_at }]);
        decide::complete(&mut draft, contract, ledger.now());
        // A server's sweep works out the real duty.
        draft.due = Some(ledger.now());
        match ledger.commit(draft).await?.ok() {
            Some(_) => return Ok(true),
            None => record = Record::clone(&*ledger.reread(record.id).await?),
        }
    }
}
