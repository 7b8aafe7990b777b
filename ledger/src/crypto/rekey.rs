//! Rotating the master key while the ledger is served. Every step can be repeated, so a crash loses nothing.

use uuid::Uuid;

use super::sealed_row::SealedRow;
use crate::{Continuity, Event, Ledger, Sql, StoreError, values};

const PAGE: i64 = 1000;
const UNDER_OTHER_KEYS: &str = "FROM streams WHERE substr(sealed, 1, 4) <> ?";

impl Ledger {
    /// Makes the first master key the only one that opens the ledger, and records the new sealing key.
    pub async fn begin_rekey(&self) -> Result<(), StoreError> {
        self.keyring().rewrap(self.store()).await?;
        let Some(sealing_key) = self.keyring().added_sealing_key() else { return Ok(()) };
        let rekeyed = |now: &Continuity| {
            (now.sealing_key != Some(sealing_key)).then_some(Event::Rekeyed { sealing_key })
        };
        self.append(self.continuity().await?, rekeyed).await.map(drop)
    }

    /// How many rows an older key still seals.
    pub async fn rows_to_reseal(&self) -> Result<u64, StoreError> {
        let count = self.store().first::<i64>(self.under_other_keys(Sql::new("SELECT count(*)"))).await?;
        Ok(count.unwrap_or(0) as u64)
    }

    /// Goes once through those rows and seals them under the newest key, telling `progress` of each page.
    /// A row that fails its check is left as it is: sealing it anew would vouch for it. Returns their ids.
    pub async fn reseal(&self, mut progress: impl FnMut(u64)) -> Result<Vec<Uuid>, StoreError> {
        let (mut after, mut damaged) = (Uuid::nil(), Vec::new());
        loop {
            let page = self.under_other_keys(Sql::new("SELECT").push(SealedRow::COLUMNS));
            let page = page.push("AND id > ? ORDER BY id LIMIT ?").bind(after).bind(PAGE);
            let rows = self.store().fetch(page).await?;
            let rows = rows.iter().map(SealedRow::new).collect::<Result<Vec<_>, _>>()?;
            // An earlier run may have done it all, and the operator is about to discard the old key.
            let Some(last) = rows.last() else { return self.confirm().await.map(|()| damaged) };
            after = last.id;

            let mut resealed = Vec::new();
            for row in &rows {
                match row.unseal(self.keyring()) {
                    Some(secrets) => {
                        resealed.push(values![row.id, row.mac, row.seal(&secrets, self.keyring())])
                    }
                    None => damaged.push(row.id),
                }
            }
            if !resealed.is_empty() {
                let sql = Sql::new("WITH wanted (stream, seen_mac, resealed) AS (").values(resealed).push(
                    ") UPDATE streams SET sealed = resealed FROM wanted WHERE id = stream AND mac = seen_mac",
                );
                self.store().write(sql.push(self.not_being_appended_to())).await?;
            }
            progress(rows.len() as u64);
        }
    }

    fn under_other_keys(&self, select: Sql) -> Sql {
        let sql = select.push(UNDER_OTHER_KEYS).bind(self.keyring().sealing_key().to_be_bytes().to_vec());
        // SQLite takes any bytes for an id. A row with a damaged one opens under no key.
        sql.push(if self.store().is_postgres() { "" } else { "AND length(id) = 16" })
    }
}
