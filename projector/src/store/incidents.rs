//! The tables `incidents`, `incident_changes` and `provider_health`.

use std::collections::BTreeMap;

use ledger::{
    Field, IncidentId, Ledger, Position, ProviderName, Row, Span, Sql, StoreError, Tenant, Timestamp, Value,
    values,
};
use uuid::Uuid;

use super::{
    cursors,
    database::{Writes, database},
};
use crate::{
    json::to_json,
    model::{
        incident::{Filter, Incident, IncidentStatus, Kind, RELEVANT},
        projection::ProjectionName,
    },
};

const IS_LIVE: &str = "edition = (SELECT edition FROM checkpoints WHERE name = 'incidents')";

/// The stored incidents that the projection may have to add to.
pub(crate) enum Lookup<'a> {
    Id(IncidentId),
    UnresolvedOfConnections(&'a [Uuid]),
    UnresolvedOfProviders(&'a Tenant),
    Rewinds(&'a Tenant),
    DeadGrants { tenant: &'a Tenant, provider: Option<&'a ProviderName>, since: Timestamp },
}

pub(crate) async fn look_up(
    ledger: &Ledger,
    epoch: i64,
    lookup: Lookup<'_>,
) -> Result<Vec<Incident>, StoreError> {
    let sql = Sql::new("SELECT body FROM incidents WHERE edition = ?").bind(epoch);
    let sql = match lookup {
        Lookup::Id(id) => sql.push("AND id = ?").bind(id),
        Lookup::UnresolvedOfConnections(ids) => {
            sql.push("AND status <> 'resolved'").and_in("connection", ids.iter().copied())
        }
        Lookup::UnresolvedOfProviders(tenant) => sql
            .push("AND tenant = ? AND kind IN ('provider_unavailable', 'provider_misconfigured')")
            .push("AND status <> 'resolved'")
            .bind(tenant),
        Lookup::Rewinds(tenant) => sql.push("AND tenant = ? AND kind = 'ledger_rewound'").bind(tenant),
        Lookup::DeadGrants { tenant, provider, since } => sql
            .push("AND tenant = ? AND kind IN ('grant_revoked', 'dead_grant_burst')")
            .push("AND provider = ? AND updated_ms >= ?")
            .bind_all(values![tenant, provider, since]),
    };
    database(ledger).all(sql).await
}

/// Waits until the incidents reflect all that this node knows of, so that callers see their own writes.
pub async fn catch_up(ledger: &Ledger) -> Result<(), StoreError> {
    cursors::catch_up(ledger, ProjectionName::Incidents, RELEVANT).await
}

/// Newest first, from those that opened before a position.
pub async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    before: Option<Position>,
    limit: u32,
) -> Result<Vec<Incident>, StoreError> {
    catch_up(ledger).await?;
    let sql = live(tenant)
        .and("kind = ?", filter.kind.map(Kind::as_str))
        .and("status = ?", filter.status.map(IncidentStatus::as_str))
        .and("connection = ?", filter.connection)
        .and("provider = ?", filter.provider.as_ref())
        .and("owner = ?", filter.owner.as_ref())
        .and("position < ?", before);
    database(ledger).all(sql.push("ORDER BY position DESC LIMIT ?").bind(limit)).await
}

pub async fn get(ledger: &Ledger, tenant: &Tenant, id: IncidentId) -> Result<Option<Incident>, StoreError> {
    catch_up(ledger).await?;
    database(ledger).first(live(tenant).push("AND id = ?").bind(id)).await
}

/// The incidents that the events in a span changed, as each event left them.
pub(crate) async fn changes(
    ledger: &Ledger,
    span: Span,
) -> Result<BTreeMap<Position, Vec<Incident>>, StoreError> {
    let sql = Sql::new("SELECT body, position FROM incident_changes WHERE")
        .push(IS_LIVE)
        .push("AND position > ? AND position <= ? ORDER BY position, incident");
    let mut changes = BTreeMap::<_, Vec<_>>::new();
    for (incident, position) in database(ledger).all(sql.bind(span.after).bind(span.through)).await? {
        changes.entry(position).or_default().push(incident);
    }
    Ok(changes)
}

pub(crate) fn save<'a>(epoch: i64, incidents: impl Iterator<Item = &'a Incident>) -> Writes {
    let upsert = "ON CONFLICT (edition, id) DO UPDATE
        SET updated_ms = excluded.updated_ms, status = excluded.status, body = excluded.body";
    Writes::of_rows("INSERT INTO incidents", incidents.map(|incident| row(incident, epoch)), upsert)
}

/// Keeps each incident as the event at that position left it, for the feeds.
pub(crate) fn add_changes(epoch: i64, changes: &[(Position, Incident)]) -> Writes {
    let rows = changes.iter().map(|(at, incident)| values![epoch, *at, incident.id, to_json(incident)]);
    Writes::of_rows("INSERT INTO incident_changes", rows, "")
}

pub(crate) fn set_health(epoch: i64, is_down: BTreeMap<(&Tenant, &ProviderName), bool>) -> Writes {
    let rows =
        is_down.into_iter().map(|((tenant, provider), is_down)| values![epoch, tenant, provider, is_down]);
    let upsert = "ON CONFLICT (edition, tenant, provider) DO UPDATE SET is_down = excluded.is_down";
    Writes::of_rows("INSERT INTO provider_health", rows, upsert)
}

fn live(tenant: &Tenant) -> Sql {
    Sql::new("SELECT body FROM incidents WHERE").push(IS_LIVE).push("AND tenant = ?").bind(tenant)
}

impl Field<'_> for Incident {
    fn read(row: &Row, column: usize) -> Result<Self, StoreError> {
        serde_json::from_str(row.get(column)?)
            .map_err(|error| StoreError::Damaged(format!("an incident cannot be read: {error}")))
    }
}

fn row(incident: &Incident, epoch: i64) -> [Value; 12] {
    values![
        epoch,
        incident.id,
        incident.evidence.position,
        incident.updated_at,
        incident.connection_id.map(Uuid::from),
        &incident.tenant,
        incident.kind.as_str(),
        incident.severity.as_str(),
        incident.status.as_str(),
        incident.provider.as_ref(),
        incident.owner.as_ref(),
        to_json(incident),
    ]
}
