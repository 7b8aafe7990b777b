//! The tables `token_view` and `connection_tags`.

use ledger::{
    Connection, EventSet, Fingerprint, Ledger, NamePage, Needs, Picks, Record, Sql, Status, StoreError,
    Tenant, values,
};

use super::{
    cursors,
    database::{Writes, database},
};
use crate::model::{
    projection::ProjectionName,
    view::{Changes, Filter, Start},
};

pub(crate) fn apply(epoch: i64, Changes { patches, tags }: &Changes) -> Writes {
    let rows = patches.iter().map(|(&id, patch)| {
        let (provider, owner) = (patch.provider.as_ref(), patch.owner.as_ref());
        let status = patch.status.map_or("erased", Status::as_str);
        values![epoch, id, &patch.tenant, status, provider, owner, patch.needs.map(Needs::as_str)]
    });
    let upsert = "ON CONFLICT (edition, tenant, id) DO UPDATE SET
            status = excluded.status, provider = coalesce(excluded.provider, v.provider),
            owner = CASE WHEN excluded.provider IS NULL THEN v.owner ELSE excluded.owner END,
            needs = nullif(coalesce(excluded.needs, v.needs), 'nothing')
        WHERE v.status <> 'erased'";
    let tag_rows = |wanted: bool| {
        tags.iter()
            .filter(move |(_, is_set)| **is_set == wanted)
            .map(|(&(tag, id), _)| values![epoch, tag, id])
    };
    let (added, removed) = (tag_rows(true), tag_rows(false));
    Writes::of_rows("INSERT INTO token_view AS v", rows, upsert)
        .and(Writes::of_rows("INSERT INTO connection_tags", added, "ON CONFLICT DO NOTHING"))
        .and(Writes::of_rows("DELETE FROM connection_tags WHERE (edition, tag, id) IN (", removed, ")"))
}

/// Has Postgres count the rows that lists are planned by.
pub(crate) async fn analyze(ledger: &Ledger) -> Result<(), StoreError> {
    if database(ledger).is_postgres() {
        let analyze = Sql::new("ANALYZE (SKIP_LOCKED) token_view (edition, tenant, status, provider)");
        database(ledger).write(analyze).await?;
    }
    ledger.analyze_connections().await
}

/// The view only picks the connections. What is shown of each is read from its own record.
pub async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    start: Start<'_>,
    limit: u32,
) -> Result<Vec<Record<Connection>>, StoreError> {
    cursors::catch_up(ledger, ProjectionName::View, EventSet::ConnectionChanges).await?;
    let picked = |sql| matching(sql, tenant, filter);
    match start {
        Start::After(after) => {
            let page = |sql| picked(sql).and("v.id > ?", after).push("ORDER BY v.id LIMIT ?").bind(limit);
            ledger.connections_among(page).await
        }
        Start::Named { prefix, after } => {
            let beyond_few = picked(Sql::new("")).push("LIMIT 1 OFFSET 3000");
            let picks = if database(ledger).exists(beyond_few).await? { Picks::Many } else { Picks::Few };
            ledger.named_among(NamePage { tenant, prefix, after: after.as_ref(), limit }, picks, picked).await
        }
    }
}

/// Adds a query for the ids of the connections that pass the filter.
fn matching(sql: Sql, tenant: &Tenant, filter: &Filter) -> Sql {
    let sql = sql.push(
        "SELECT v.id FROM token_view v WHERE v.edition = (SELECT edition FROM checkpoints WHERE name = 'view')
         AND v.tenant = ? AND v.status <> 'erased'",
    );
    // Spelled out, or the planner cannot tell that the index of the few inactive ones will do.
    let is_rare = filter.status.is_some_and(|status| status != Status::Active);
    let with_tag = |sql: Sql, tag: &Fingerprint| {
        let tagged = "AND v.id IN (SELECT t.id FROM connection_tags t
            WHERE t.edition = (SELECT edition FROM checkpoints WHERE name = 'view') AND t.tag = ?)";
        sql.push(tagged).bind(*tag)
    };
    by_need(filter.tags.iter().fold(sql.bind(tenant), with_tag), filter)
        .push(if is_rare { "AND v.status <> 'active'" } else { "" })
        .and("v.status = ?", filter.status.map(Status::as_str))
        .and("v.provider = ?", filter.provider.as_ref())
        .and("v.owner = ?", filter.owner.as_ref())
}

fn by_need(sql: Sql, filter: &Filter) -> Sql {
    match &filter.needs {
        None => sql,
        Some((Needs::Nothing, _)) => sql.push("AND coalesce(v.needs, 'nothing') = 'nothing'"),
        Some((needs, providers)) if providers.is_empty() => sql.push("AND v.needs = ?").bind(needs.as_str()),
        Some((needs, providers)) => sql
            .push("AND (v.needs = ? OR v.provider IN (")
            .bind(needs.as_str())
            .values(providers.iter().map(|name| values![name]))
            .push("))"),
    }
}
