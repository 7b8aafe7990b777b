use ledger::{ConnectionId, IncidentId, Ledger, Owner, Position, ProviderName, Row, Sql, StoreError, Tenant};

use super::{Incident, IncidentStatus, Kind, NAME};
use crate::checkpoint::Checkpoint;

#[derive(Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub status: Option<IncidentStatus>,
    pub connection: Option<ConnectionId>,
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
}

/// Newest first, from those that opened before a position.
pub async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    before: Option<Position>,
    limit: u32,
) -> Result<Vec<Incident>, StoreError> {
    let sql = current(ledger, tenant)
        .await?
        .and("kind = ?", filter.kind.map(Kind::as_str))
        .and("status = ?", filter.status.map(IncidentStatus::as_str))
        .and("connection = ?", filter.connection)
        .and("provider = ?", filter.provider.as_ref().map(ProviderName::as_str))
        .and("owner = ?", filter.owner.as_ref().map(Owner::as_str))
        .and("position < ?", before);
    read(ledger, sql.push("ORDER BY position DESC LIMIT ?").bind(i64::from(limit))).await
}

pub async fn get(ledger: &Ledger, tenant: &Tenant, id: IncidentId) -> Result<Option<Incident>, StoreError> {
    Ok(read(ledger, current(ledger, tenant).await?.push("AND id = ?").bind(id)).await?.pop())
}

/// The incidents that the events in a range changed, as each event left them.
pub(crate) async fn changes(
    ledger: &Ledger,
    after: Position,
    through: Position,
) -> Result<Vec<(Position, Incident)>, StoreError> {
    // The edition is read by the same statement, since a rebuild may switch it at any time.
    let sql = Sql::new(
        "SELECT body, position FROM incident_changes
         WHERE edition = (SELECT edition FROM checkpoints WHERE name = ?) AND position > ? AND position <= ?
         ORDER BY position, incident",
    );
    let rows = ledger.database().fetch(sql.bind(NAME).bind(after).bind(through)).await?;
    rows.iter().map(|row| Ok((Position(row.get(1)?), from_row(row)?))).collect()
}

async fn current(ledger: &Ledger, tenant: &Tenant) -> Result<Sql, StoreError> {
    Ok(select(Checkpoint::caught_up(ledger, NAME).await?.edition)
        .push("AND tenant = ?")
        .bind(tenant.as_str()))
}

pub(super) fn select(edition: i64) -> Sql {
    Sql::new("SELECT body FROM incidents WHERE edition = ?").bind(edition)
}

pub(super) async fn read(ledger: &Ledger, sql: Sql) -> Result<Vec<Incident>, StoreError> {
    ledger.database().fetch(sql).await?.iter().map(from_row).collect()
}

fn from_row(row: &Row) -> Result<Incident, StoreError> {
    serde_json::from_str(row.get(0)?)
        .map_err(|error| StoreError::Damaged(format!("an incident cannot be read: {error}")))
}
