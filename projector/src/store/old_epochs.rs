//! Clearing away the rows that a rebuild has replaced.

use ledger::{Ledger, Sql, StoreError};

use super::database::database;
use crate::model::projection::ProjectionName;

/// Deletes a bounded number of a projection's rows from before an epoch. Gives false once none is left.
pub(crate) async fn delete_some(
    ledger: &Ledger,
    name: ProjectionName,
    epoch: i64,
) -> Result<bool, StoreError> {
    for delete in deletes(name) {
        if database(ledger).changes_a_row(Sql::new(delete).bind(epoch)).await? {
            return Ok(true);
        }
    }
    Ok(false)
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
