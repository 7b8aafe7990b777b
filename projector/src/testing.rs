//! A ledger for unit tests.

use ledger::{Connection, ConnectionId, Database, Event, Ledger, Location, MasterKey, Record, Tenant};
use tempfile::TempDir;

pub async fn empty_ledger() -> (Ledger, TempDir) {
    let dir = TempDir::new().unwrap();
    let database = Database::open(&Location::Sqlite(dir.path().join("ledger.db"))).await.unwrap();
    (Ledger::open(database, &MasterKey::generate()).await.unwrap(), dir)
}

/// Commits the events to a new stream, and gives the ledger's new head.
pub async fn append(ledger: &Ledger, events: Vec<Event>) -> ledger::Cursor {
    let record = Record::<Connection>::new(ConnectionId::generate(), Tenant::default(), None);
    ledger.commit(record.draft(ledger.now()).with(events)).await.unwrap().unwrap();
    ledger.confirmed_head().await.unwrap()
}
