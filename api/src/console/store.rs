//! The `console_sessions` table: one row for each session, by which every node can check its cookie.

#![expect(clippy::disallowed_methods, reason = "this module owns the table")]

use ledger::{Actor, Fingerprint, Ledger, Sql, StoreError, Timestamp};

/// Past this, a sign-in ends that key's oldest session.
const MAX_SESSIONS_PER_KEY: i64 = 100;

pub(super) async fn insert(
    ledger: &Ledger,
    id: Fingerprint,
    actor: Actor,
    expires_at: Timestamp,
) -> Result<(), StoreError> {
    let (database, key) = (ledger.database(), actor.to_string());
    let make_room = Sql::new(
        "DELETE FROM console_sessions WHERE expires_ms <= ? OR actor = ? AND fingerprint NOT IN
         (SELECT fingerprint FROM console_sessions WHERE actor = ? ORDER BY expires_ms DESC LIMIT ?)",
    );
    database
        .write(make_room.bind(ledger.now()).bind(&*key).bind(&*key).bind(MAX_SESSIONS_PER_KEY - 1))
        .await?;
    let row = [id.0.into(), key.into(), expires_at.into()];
    database.write(Sql::new("INSERT INTO console_sessions").values([row])).await.map(drop)
}

pub(super) async fn is_live(ledger: &Ledger, id: Fingerprint) -> Result<bool, StoreError> {
    let sql = Sql::new("SELECT 1 FROM console_sessions WHERE fingerprint = ? AND expires_ms > ?");
    ledger.database().exists(sql.bind(id.0).bind(ledger.now())).await
}

pub(super) async fn delete(ledger: &Ledger, id: Fingerprint) -> Result<(), StoreError> {
    let sql = Sql::new("DELETE FROM console_sessions WHERE fingerprint = ?").bind(id.0);
    ledger.database().write(sql).await.map(drop)
}
