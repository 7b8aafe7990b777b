//! The tables `incidents`, `incident_changes` and `provider_health`.

use std::collections::BTreeMap;

use ledger::{
    IncidentId, Ledger, Owner, Position, ProviderName, Row, Sql, StoreError, Tenant, Timestamp, Value,
};
use uuid::Uuid;

use super::database::{Writes, database};
use crate::{
    json::to_json,
    model::incident::{Filter, Incident, IncidentStatus, Kind},
};

const IS_LIVE: &str = "edition = (SELECT edition FROM checkpoints WHERE name = 'incidents')";

/// The stored incidents that the projection may have to add to.
pub(crate) enum Lookup<'a> {
    Id(IncidentId),
    /// There must be at least one connection.
    UnresolvedOfConnections(&'a [Uuid]),
    UnresolvedOfProviders(&'a Tenant),
    Rewinds(&'a Tenant),
    DeadGrants {
        tenant: &'a Tenant,
        provider: Option<&'a ProviderName>,
        since: Timestamp,
    },
}

pub(crate) async fn look_up(
    ledger: &Ledger,
    epoch: i64,
    lookup: Lookup<'_>,
) -> Result<Vec<Incident>, StoreError> {
    let sql = Sql::new("SELECT body FROM incidents WHERE edition = ?").bind(epoch);
    let sql = match lookup {
        Lookup::Id(id) => sql.push("AND id = ?").bind(id),
        Lookup::UnresolvedOfConnections(ids) => sql
            .push("AND status <> 'resolved' AND connection IN (")
            .values(ids.iter().map(|&id| [id.into()]))
            .push(")"),
        Lookup::UnresolvedOfProviders(tenant) => sql
            .push("AND tenant = ? AND kind IN ('provider_unavailable', 'provider_misconfigured')")
            .push("AND status <> 'resolved'")
            .bind(tenant.as_str()),
        Lookup::Rewinds(tenant) => {
            sql.push("AND tenant = ? AND kind = 'ledger_rewound'").bind(tenant.as_str())
        }
        Lookup::DeadGrants { tenant, provider, since } => sql
            .push("AND tenant = ? AND kind IN ('grant_revoked', 'dead_grant_burst')")
            .push("AND provider = ? AND updated_ms >= ?")
            .bind(tenant.as_str())
            .bind(provider.map(ProviderName::as_str))
            .bind(since),
    };
    read(ledger, sql).await
}

pub(crate) async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    before: Option<Position>,
    limit: u32,
) -> Result<Vec<Incident>, StoreError> {
    let sql = live(tenant)
        .and("kind = ?", filter.kind.map(Kind::as_str))
        .and("status = ?", filter.status.map(IncidentStatus::as_str))
        .and("connection = ?", filter.connection)
        .and("provider = ?", filter.provider.as_ref().map(ProviderName::as_str))
        .and("owner = ?", filter.owner.as_ref().map(Owner::as_str))
        .and("position < ?", before);
    read(ledger, sql.push("ORDER BY position DESC LIMIT ?").bind(i64::from(limit))).await
}

pub(crate) async fn get(
    ledger: &Ledger,
    tenant: &Tenant,
    id: IncidentId,
) -> Result<Option<Incident>, StoreError> {
    Ok(read(ledger, live(tenant).push("AND id = ?").bind(id)).await?.pop())
}

/// The incidents that the events in a range changed, as each event left them.
pub(crate) async fn changes(
    ledger: &Ledger,
    after: Position,
    through: Position,
) -> Result<BTreeMap<Position, Vec<Incident>>, StoreError> {
    let sql = Sql::new("SELECT body, position FROM incident_changes WHERE")
        .push(IS_LIVE)
        .push("AND position > ? AND position <= ? ORDER BY position, incident");
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for row in database(ledger).fetch(sql.bind(after).bind(through)).await? {
        changes.entry(Position(row.get(1)?)).or_default().push(from_row(&row)?);
    }
    Ok(changes)
}

pub(crate) fn save<'a>(epoch: i64, incidents: impl Iterator<Item = &'a Incident>) -> Writes {
    let upsert = "ON CONFLICT (edition, id) DO UPDATE
        SET updated_ms = excluded.updated_ms, status = excluded.status, body = excluded.body";
    Writes::of_rows("INSERT INTO incidents", incidents.map(|incident| values(incident, epoch)), upsert)
}

/// Keeps each incident as the event at that position left it, for the feeds.
pub(crate) fn add_changes(epoch: i64, changes: &[(Position, Incident)]) -> Writes {
    let rows = changes.iter().map(|(position, incident)| {
        [epoch.into(), (*position).into(), incident.id.into(), to_json(incident).into()]
    });
    Writes::of_rows("INSERT INTO incident_changes", rows, "")
}

pub(crate) fn set_health(epoch: i64, is_down: BTreeMap<(&Tenant, &ProviderName), bool>) -> Writes {
    let rows = is_down.into_iter().map(|((tenant, provider), is_down)| {
        [epoch.into(), tenant.as_str().into(), provider.as_str().into(), i64::from(is_down).into()]
    });
    let upsert = "ON CONFLICT (edition, tenant, provider) DO UPDATE SET is_down = excluded.is_down";
    Writes::of_rows("INSERT INTO provider_health", rows, upsert)
}

fn live(tenant: &Tenant) -> Sql {
    Sql::new("SELECT body FROM incidents WHERE").push(IS_LIVE).push("AND tenant = ?").bind(tenant.as_str())
}

async fn read(ledger: &Ledger, sql: Sql) -> Result<Vec<Incident>, StoreError> {
    database(ledger).fetch(sql).await?.iter().map(from_row).collect()
}

fn from_row(row: &Row) -> Result<Incident, StoreError> {
    serde_json::from_str(row.get(0)?)
        .map_err(|error| StoreError::Damaged(format!("an incident cannot be read: {error}")))
}

fn values(incident: &Incident, epoch: i64) -> [Value; 12] {
    [
        epoch.into(),
        incident.id.into(),
        incident.evidence.position.into(),
        incident.updated_at.into(),
        incident.connection_id.map(Uuid::from).into(),
        incident.tenant.as_str().into(),
        incident.kind.as_str().into(),
        incident.severity.as_str().into(),
        incident.status.as_str().into(),
        incident.provider.as_ref().map(ProviderName::as_str).into(),
        incident.owner.as_ref().map(Owner::as_str).into(),
        to_json(incident).into(),
    ]
}
