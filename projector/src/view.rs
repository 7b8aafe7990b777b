//! The current token view: one row for each connection, with no secret and no name.

use std::{collections::BTreeMap, time::Duration};

use ledger::{
    Connection, ConnectionId, Event, Generation, Ledger, Name, Owner, Position, ProviderName, Record,
    Recorded, Row, Sql, Standing, Status, StoreError, Tenant, Timestamp, Value, Version,
};
use serde::Serialize;
use uuid::Uuid;

use crate::{
    Error, ProjectionName, ROWS_PER_STATEMENT,
    checkpoint::Checkpoint,
    rebuild::Table,
    runner::{Output, Projection, events_between},
    to_json,
};

/// `Requested` always has its `Sent` right behind it.
const RELEVANT: &str = "status IS NOT NULL AND type <> 'Requested'";

pub(crate) struct View;

impl Table for View {
    const SWEEPS: &[&str] = &["DELETE FROM token_view WHERE (edition, tenant, id) IN
        (SELECT edition, tenant, id FROM token_view WHERE edition < ? ORDER BY edition, tenant, id LIMIT 2000) RETURNING 1"];
}

impl Projection for View {
    const NAME: ProjectionName = ProjectionName::View;
    const LONGEST_REST: Duration = Duration::from_millis(250);

    async fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> Result<Output, Error> {
        let events = events_between(ledger, from.position, through, RELEVANT).await?;

        let mut patches = BTreeMap::new();
        for recorded in &events {
            if let Some(standing) = recorded.standing {
                patches
                    .entry(recorded.stream)
                    .or_insert_with(|| Patch::new(recorded, standing))
                    .take(recorded, standing);
            }
        }
        let patches: Vec<_> = patches.into_values().collect();
        let statements = patches.chunks(ROWS_PER_STATEMENT).map(|patches| upsert(patches, from.edition));
        Ok(Output::new(from.at(through), statements.collect()))
    }
}

/// What a run of events says of one connection. What it does not say stays as the row has it.
struct Patch<'a> {
    last: &'a Recorded,
    standing: Standing,
    authorized: Option<(&'a ProviderName, &'a Option<Owner>)>,
    scopes: Option<&'a [String]>,
    expires_at: Option<Timestamp>,
    last_success_at: Option<Timestamp>,
    is_erased: bool,
}

impl<'a> Patch<'a> {
    fn new(last: &'a Recorded, standing: Standing) -> Self {
        Self {
            last,
            standing,
            authorized: None,
            scopes: None,
            expires_at: None,
            last_success_at: None,
            is_erased: false,
        }
    }

    fn take(&mut self, recorded: &'a Recorded, standing: Standing) {
        if self.is_erased {
            return;
        }
        (self.last, self.standing) = (recorded, standing);
        match &recorded.event {
            Event::Connected { provider, owner, tokens, .. } => {
                self.authorized = Some((provider, owner));
                self.scopes = Some(tokens.scopes.as_deref().unwrap_or_default());
                self.expires_at = tokens.expires_at;
            }
            Event::Succeeded { tokens, .. } => {
                self.scopes = tokens.scopes.as_deref().or(self.scopes);
                self.expires_at = tokens.expires_at;
                self.last_success_at = Some(recorded.at);
            }
            Event::Erased { .. } => self.is_erased = true,
            _ => {}
        }
    }

    fn values(&self, edition: i64) -> [Value; 12] {
        [
            edition.into(),
            self.last.stream.into(),
            self.standing.generation.into(),
            self.last.version.into(),
            self.last.position.into(),
            self.expires_at.map(Timestamp::ms).into(),
            self.last_success_at.map(Timestamp::ms).into(),
            self.last.tenant.as_str().into(),
            if self.is_erased { "erased" } else { self.standing.status.as_str() }.into(),
            self.authorized.map(|(provider, _)| provider.as_str()).into(),
            self.authorized.and_then(|(_, owner)| owner.as_ref()).map(Owner::as_str).into(),
            self.scopes.map(|scopes| to_json(&scopes)).into(),
        ]
    }
}

fn upsert(patches: &[Patch], edition: i64) -> Sql {
    Sql::new("INSERT INTO token_view AS v").values(patches.iter().map(|patch| patch.values(edition))).push(
        "ON CONFLICT (edition, tenant, id) DO UPDATE SET
             generation = excluded.generation, version = excluded.version, position = excluded.position,
             status = excluded.status,
             expires_ms = CASE WHEN excluded.generation = v.generation THEN v.expires_ms ELSE excluded.expires_ms END,
             last_success_ms = coalesce(excluded.last_success_ms, v.last_success_ms),
             provider = coalesce(excluded.provider, v.provider),
             owner = CASE WHEN excluded.provider IS NULL THEN v.owner ELSE excluded.owner END,
             scopes = coalesce(excluded.scopes, v.scopes)
         WHERE v.status <> 'erased'",
    )
}

/// A row, as the key-value bucket shows it.
#[derive(Serialize)]
pub(crate) struct Entry {
    pub tenant: Tenant,
    pub connection_id: ConnectionId,
    /// None once the connection is erased.
    pub status: Option<Status>,
    provider: ProviderName,
    owner: Option<Owner>,
    generation: Generation,
    version: Version,
    position: Position,
    scopes: Vec<String>,
    expires_at: Option<Timestamp>,
    last_success_at: Option<Timestamp>,
}

impl Entry {
    const COLUMNS: &str =
        "v.tenant, v.id, nullif(v.status, 'erased'), v.provider, v.owner, v.generation, v.version,
                           v.position, v.scopes, v.expires_ms, v.last_success_ms";

    fn from_row(row: &Row) -> Result<Self, StoreError> {
        Ok(Self {
            tenant: row.parse(0)?,
            connection_id: row.get::<Uuid>(1)?.into(),
            status: row.parse_optional(2)?,
            provider: row.parse(3)?,
            owner: row.parse_optional(4)?,
            generation: Generation(row.get(5)?),
            version: Version(row.get(6)?),
            position: Position(row.get(7)?),
            scopes: serde_json::from_str(row.get(8)?)
                .map_err(|error| StoreError::Damaged(format!("the view's scopes cannot be read: {error}")))?,
            expires_at: row.get::<Option<i64>>(9)?.map(Timestamp::from_ms),
            last_success_at: row.get::<Option<i64>>(10)?.map(Timestamp::from_ms),
        })
    }
}

/// The rows whose newest event lies in a range, and where that range ends if the view has come less far.
pub(crate) async fn last_changed_in(
    ledger: &Ledger,
    after: Position,
    through: Position,
) -> Result<(Vec<Entry>, Position), StoreError> {
    let through = through.min(Checkpoint::read(ledger, View::NAME.as_str()).await?.position);
    if through <= after {
        return Ok((Vec::new(), after));
    }
    // To SQLite, a cross join means to begin with the events.
    let sql = Sql::new("SELECT").push(Entry::COLUMNS).push(
        "FROM events e CROSS JOIN token_view v WHERE e.position > ? AND e.position <= ? AND e.type <> 'Requested'
         AND v.edition = (SELECT edition FROM checkpoints WHERE name = 'view')
         AND v.tenant = e.tenant AND v.id = e.stream AND v.position = e.position",
    );
    let rows = ledger.database().fetch(sql.bind(after).bind(through)).await?;
    Ok((rows.iter().map(Entry::from_row).collect::<Result<_, _>>()?, through))
}

#[derive(Default)]
pub struct Filter {
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
    pub status: Option<Status>,
}

impl Filter {
    async fn matches_few(&self, ledger: &Ledger, tenant: &Tenant) -> Result<bool, StoreError> {
        let beyond_few = self.rows(Sql::new(""), tenant).push("LIMIT 1 OFFSET 3000");
        Ok(ledger.database().fetch_optional(beyond_few).await?.is_none())
    }

    fn rows(&self, sql: Sql, tenant: &Tenant) -> Sql {
        let sql = sql.push(
            "SELECT v.id FROM token_view v WHERE v.edition = (SELECT edition FROM checkpoints WHERE name = 'view')
             AND v.tenant = ? AND v.status <> 'erased'",
        );
        // Spelled out, or the planner cannot tell that the index of the few inactive ones will do.
        let is_rare = self.status.is_some_and(|status| status != Status::Active);
        sql.bind(tenant.as_str())
            .push(if is_rare { "AND v.status <> 'active'" } else { "" })
            .and("v.status = ?", self.status.map(Status::as_str))
            .and("v.provider = ?", self.provider.as_ref().map(ProviderName::as_str))
            .and("v.owner = ?", self.owner.as_ref().map(Owner::as_str))
    }
}

/// Where a page of connections begins, which also sets their order.
pub enum Start<'a> {
    /// Oldest first.
    After(Option<ConnectionId>),
    /// Those whose names begin so, by name.
    Named { prefix: &'a str, after: Option<Name> },
}

/// The view only picks the connections. What is shown of each is read from its own record.
pub async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    start: Start<'_>,
    limit: u32,
) -> Result<Vec<Record<Connection>>, StoreError> {
    Checkpoint::catch_up(ledger, View::NAME.as_str(), RELEVANT).await?;
    let few_match = matches!(start, Start::Named { .. }) && filter.matches_few(ledger, tenant).await?;
    let narrow = |sql: Sql| match start {
        Start::After(after) => filter
            .rows(sql.push("AND id IN ("), tenant)
            .and("v.id > ?", after)
            .push("ORDER BY v.id LIMIT ?) ORDER BY id"),
        Start::Named { prefix, after } => {
            // Walking a million names to find a few matches is slow, and so is sorting a million matches.
            // An expression keeps the planner off the index of names.
            let (sql, name) = match few_match {
                true => (filter.rows(sql.push("AND id IN ("), tenant).push(")"), "(name || '')"),
                false => {
                    let sql = sql.push("AND tenant = ? AND EXISTS (").bind(tenant.as_str());
                    (filter.rows(sql, tenant).push("AND v.id = streams.id)"), "name")
                }
            };
            let sql = match after.filter(|after| after.as_str() >= prefix) {
                Some(after) => sql.push("AND").push(name).push("> ?").bind(after.as_str()),
                None => sql.push("AND").push(name).push(">= ?").bind(prefix),
            };
            let end = format!("{prefix}{}", char::MAX);
            sql.push("AND").push(name).push("< ? ORDER BY").push(name).push("LIMIT ?").bind(end)
        }
    };
    ledger.scan(|sql| narrow(sql).bind(i64::from(limit))).await
}
