//! Clearing away the rows that a rebuild has replaced.

use ledger::{Ledger, Sql, StoreError};

use super::database::database;
use crate::model::projection::ProjectionName;

/// The rows of one table that a rebuild has replaced.
pub(crate) struct OldRows {
    delete: &'static str,
    before_epoch: i64,
}

impl OldRows {
    pub fn of(name: ProjectionName, before_epoch: i64) -> impl Iterator<Item = Self> {
        deletes(name).iter().map(move |delete| Self { delete, before_epoch })
    }

    /// Deletes a bounded number of them, and says how many.
    pub async fn delete_some(&self, ledger: &Ledger) -> Result<usize, StoreError> {
        let sql = Sql::new(self.delete).push("RETURNING 1").bind(self.before_epoch);
        Ok(database(ledger).write(sql).await?.len())
    }
}

fn deletes(name: ProjectionName) -> &'static [&'static str] {
    match name {
        ProjectionName::View => &[
            "DELETE FROM token_view WHERE (edition, tenant, id) IN
             (SELECT edition, tenant, id FROM token_view WHERE edition < ? ORDER BY edition, tenant, id LIMIT 2000)",
            "DELETE FROM connection_tags WHERE (edition, tag, id) IN
             (SELECT edition, tag, id FROM connection_tags WHERE edition < ? ORDER BY edition, tag, id LIMIT 2000)",
        ],
        ProjectionName::Incidents => &[
            "DELETE FROM incidents WHERE (edition, id) IN
             (SELECT edition, id FROM incidents WHERE edition < ? ORDER BY edition, id LIMIT 1000)",
            "DELETE FROM incident_changes WHERE (edition, position) IN
             (SELECT edition, position FROM incident_changes WHERE edition < ? ORDER BY edition, position LIMIT 1000)",
            "DELETE FROM provider_health WHERE edition < ?",
        ],
        ProjectionName::Outcomes => &[
            "DELETE FROM refresh_outcomes WHERE (edition, tenant, period, provider, slot) IN
             (SELECT edition, tenant, period, provider, slot FROM refresh_outcomes WHERE edition < ? LIMIT 2000)",
            "DELETE FROM track_records WHERE edition < ?",
        ],
        ProjectionName::Nats | ProjectionName::NatsView | ProjectionName::Webhooks => &[],
    }
}
