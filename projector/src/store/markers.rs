//! Names that are noted in the database, so that its nodes and its copies find them. Each is a cursor that never moves.

use ledger::{Ledger, Sql, StoreError};

use super::{cursors, database::database};

pub(crate) async fn add(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
    cursors::create(ledger, name).await
}

pub(crate) async fn exists(ledger: &Ledger, name: &str) -> Result<bool, StoreError> {
    cursors::exists(ledger, name).await
}

/// Whether a marker other than `own` begins with `prefix`.
pub(crate) async fn other_exists(ledger: &Ledger, prefix: &str, own: &str) -> Result<bool, StoreError> {
    let sql = Sql::new("SELECT 1 FROM checkpoints WHERE substr(name, 1, length(?)) = ? AND name <> ?");
    Ok(database(ledger).fetch_optional(sql.bind(prefix).bind(prefix).bind(own)).await?.is_some())
}

pub(crate) async fn remove(ledger: &Ledger, name: &str) -> Result<(), StoreError> {
    database(ledger).write(Sql::new("DELETE FROM checkpoints WHERE name = ?").bind(name)).await.map(drop)
}
