//! One stream's state from its events alone, for when its row cannot be trusted.

use super::{fault::CheckError, stored_event::StoredEvent};
use crate::{Aggregate, ApiKey, Connection, Event, Ledger, Record, StoreError, model::need::read_body};

/// Gives `None` if the stream has no events, is of another kind, or has an event that fails its check.
pub(crate) async fn refold<A: Aggregate>(
    ledger: &Ledger,
    id: A::Id,
) -> Result<Option<Record<A>>, StoreError> {
    let mut record = Record::<A>::new(id, Default::default(), None);
    loop {
        let rows = ledger.store().fetch(StoredEvent::page_of(id.into(), record.version)).await?;
        for row in &rows {
            let StoredEvent { row, event, .. } = match StoredEvent::check(row, ledger.keyring()) {
                Ok(stored) => stored,
                Err(CheckError::Fault(_)) => return Ok(None),
                Err(CheckError::Store(error)) => return Err(error),
            };
            if row.version != record.version.next() || (row.version.0 == 1 && !begins::<A>(&event)) {
                return Ok(None);
            }
            record.state.apply(&event, row.version, row.at);
            if let Ok((_, Some(assessment))) = read_body(&row.body) {
                record.state.set_need(assessment.need);
            }
            (record.tenant, record.version, record.mac) = (row.tenant, row.version, row.mac);
        }
        if rows.len() < StoredEvent::PAGE as usize {
            return Ok((record.version.0 > 0).then_some(record));
        }
    }
}

/// Callers give the ids of connections and keys. Those of the other kinds are derived, and so cannot be mixed up.
fn begins<A: Aggregate>(first: &Event) -> bool {
    match first {
        Event::Connected { .. } => A::KIND == Connection::KIND,
        Event::KeyCreated { .. } => A::KIND == ApiKey::KIND,
        _ => ![Connection::KIND, ApiKey::KIND].contains(&A::KIND),
    }
}
