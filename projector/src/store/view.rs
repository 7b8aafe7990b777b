//! The tables `token_view` and `connection_tags`.

use ledger::{
    Connection, ConnectionId, Fingerprint, Ledger, NamePage, Needs, Owner, Picks, ProviderName, Record, Sql,
    Status, StoreError, Tenant,
};

use super::database::{Writes, database};
use crate::model::view::{Changes, Filter, Start};

pub(crate) fn apply(epoch: i64, Changes { patches, tags }: &Changes) -> Writes {
    let rows = patches.iter().map(|(&id, patch)| {
        let authorized = patch.authorized.as_ref();
        [
            epoch.into(),
            id.into(),
            patch.tenant.as_str().into(),
            patch.status.map_or("erased", Status::as_str).into(),
            authorized.map(|(provider, _)| provider.as_str()).into(),
            authorized.and_then(|(_, owner)| owner.as_ref()).map(Owner::as_str).into(),
            patch.needs.map(Needs::as_str).into(),
        ]
    });
    let upsert = "ON CONFLICT (edition, tenant, id) DO UPDATE SET
            status = excluded.status, provider = coalesce(excluded.provider, v.provider),
            owner = CASE WHEN excluded.provider IS NULL THEN v.owner ELSE excluded.owner END,
            needs = nullif(coalesce(excluded.needs, v.needs), 'nothing')
        WHERE v.status <> 'erased'";
    let (added, removed): (Vec<_>, Vec<_>) = tags.iter().partition(|(_, is_set)| **is_set);
    let tag_row =
        |(&(tag, id), _): (&(Fingerprint, ConnectionId), _)| [epoch.into(), tag.0.into(), id.into()];
    let (added, removed) = (added.into_iter().map(tag_row), removed.into_iter().map(tag_row));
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

pub(crate) async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    start: Start<'_>,
    limit: u32,
) -> Result<Vec<Record<Connection>>, StoreError> {
    let picked = |sql| matching(sql, tenant, filter);
    match start {
        Start::After(after) => {
            let page =
                |sql| picked(sql).and("v.id > ?", after).push("ORDER BY v.id LIMIT ?").bind(i64::from(limit));
            ledger.connections_among(page).await
        }
        Start::Named { prefix, after } => {
            let beyond_few =
                database(ledger).fetch_optional(picked(Sql::new("")).push("LIMIT 1 OFFSET 3000")).await?;
            let picks = if beyond_few.is_some() { Picks::Many } else { Picks::Few };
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
        sql.push(tagged).bind(tag.0)
    };
    by_need(filter.tags.iter().fold(sql.bind(tenant.as_str()), with_tag), filter)
        .push(if is_rare { "AND v.status <> 'active'" } else { "" })
        .and("v.status = ?", filter.status.map(Status::as_str))
        .and("v.provider = ?", filter.provider.as_ref().map(ProviderName::as_str))
        .and("v.owner = ?", filter.owner.as_ref().map(Owner::as_str))
}

fn by_need(sql: Sql, filter: &Filter) -> Sql {
    match &filter.needs {
        None => sql,
        Some((Needs::Nothing, _)) => sql.push("AND coalesce(v.needs, 'nothing') = 'nothing'"),
        Some((needs, providers)) if providers.is_empty() => sql.push("AND v.needs = ?").bind(needs.as_str()),
        Some((needs, providers)) => sql
            .push("AND (v.needs = ? OR v.provider IN (")
            .bind(needs.as_str())
            .values(providers.iter().map(|name| [name.as_str().into()]))
            .push("))"),
    }
}
