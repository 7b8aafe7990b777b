use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use ledger::{Actor, ApiKey, Event, KeyId, Name, Record, Role, Sql, Tenant, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Shared,
    auth::{Admin, new_key},
    input::{Body, Query, Segment},
    page::{Limit, Page, cursor},
    problem::{Code, Problem, invalid},
};

/// More than this is a Unix time, given by mistake.
const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 365 * 86_400);

#[derive(Serialize, ToSchema)]
#[schema(as = ApiKey)]
pub(super) struct KeyView {
    id: KeyId,
    name: Option<String>,
    tenant: Tenant,
    role: Option<Role>,
    created_at: Timestamp,
    /// Null if it never expires.
    expires_at: Option<Timestamp>,
    /// An expired key is listed until it is removed.
    expired: bool,
    /// Its stored row does not open, so it does not work. It can be removed.
    damaged: bool,
    /// Shown once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl KeyView {
    fn new(record: &Record<ApiKey>, now: Timestamp) -> Self {
        let (name, tenant) = (record.secrets.details.label.clone(), record.tenant.clone());
        Self {
            id: record.id,
            name,
            tenant,
            role: record.state.role,
            created_at: record.state.created_at,
            expires_at: record.state.expires_at,
            expired: record.state.expired_at(now).is_some(),
            damaged: record.is_damaged(),
            key: None,
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewKey {
    name: Name,
    /// The caller's, unless given.
    tenant: Option<Tenant>,
    role: Role,
    /// Seconds from now. With neither this nor `expires_at`, it never expires.
    expires_in: Option<u64>,
    expires_at: Option<Timestamp>,
}

impl NewKey {
    fn expiry(&self, now: Timestamp) -> Result<Option<Timestamp>, Problem> {
        match (self.expires_in.map(Duration::from_secs), self.expires_at) {
            (Some(_), Some(_)) => Err(invalid("Give `expires_in` or `expires_at`, not both.")),
            (Some(lifetime), _) if lifetime.is_zero() || lifetime > LONGEST_LIFETIME => {
                Err(invalid("expires_in: give from 1 second to 30 years, in seconds from now"))
            }
            (_, Some(at)) if at <= now => Err(invalid("expires_at: this time has passed")),
            (lifetime, at) => Ok(at.or(lifetime.map(|lifetime| now + lifetime))),
        }
    }
}

/// Make an API key
#[utoipa::path(post, path = "/v1/keys", operation_id = "create_key", request_body = NewKey,
    responses((status = 201, body = KeyView)))]
pub(super) async fn create(
    State(app): Shared,
    caller: Admin,
    Body(new): Body<NewKey>,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    let now = app.ledger.now();
    let expires_at = new.expiry(now)?;
    let NewKey { name, tenant, role, .. } = new;
    let tenant = caller.tenant_or(tenant)?;
    loop {
        let blank = Record::<ApiKey>::new(KeyId::generate(), tenant.clone(), None);
        let key = new_key(blank.id);
        let fingerprint = app.ledger.keyring().fingerprint(&tenant, key.expose());
        let mut draft =
            blank.draft(now).with([Event::KeyCreated { role, fingerprint, expires_at, by: caller.actor }]);
        draft.secrets().details.label = Some(name.to_string());
        if let Ok(record) = app.ledger.commit(draft).await? {
            return Ok((
                StatusCode::CREATED,
                Json(KeyView { key: Some(key.expose().to_owned()), ..KeyView::new(&record, now) }),
            ));
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

/// List the tenant's API keys
#[utoipa::path(get, path = "/v1/keys", operation_id = "list_keys", params(Listing),
    responses((status = 200, body = Page<KeyView>)))]
pub(super) async fn list(
    State(app): Shared,
    caller: Admin,
    Query(Listing { cursor: after, limit }): Query<Listing>,
) -> Result<Json<Page<KeyView>>, Problem> {
    let after = cursor::<KeyId>(after.as_deref())?;
    // A key's stream has two events at most: the second is its removal. The test of `kind` is what lets the
    // planner use the small index of streams other than connections.
    let live = |sql: Sql| {
        let sql =
            sql.push("AND kind <> 'connection' AND version = 1 AND tenant = ?").bind(caller.tenant.as_str());
        sql.and("id > ?", after).push("ORDER BY id LIMIT ?").bind(i64::from(limit.and_one_more()))
    };
    let records = app.ledger.scan::<ApiKey>(live).await?;
    let mut page = limit.page(records, |last| last.id);
    // A damaged row may name a tenant that is not its own.
    page.items.retain(|record| record.tenant == caller.tenant);
    Ok(Json(page.map(|record| KeyView::new(&record, app.ledger.now()))))
}

/// Remove an API key
#[utoipa::path(delete, path = "/v1/keys/{id}", operation_id = "remove_key",
    responses((status = 204, description = "No node accepts the key any more.")))]
pub(super) async fn remove(
    State(app): Shared,
    caller: Admin,
    Segment(id): Segment,
) -> Result<StatusCode, Problem> {
    let missing = || Code::NotFound.because("There is no such key.");
    let is_in_reach = |tenant: &Tenant| *tenant == caller.tenant || caller.actor == Actor::Admin;
    let id = id.parse().map_err(|_| missing())?;
    let is_left = |key: &Arc<Record<ApiKey>>| key.state.role.is_some() || key.is_damaged();
    let record =
        app.ledger.inspect::<ApiKey>(id).await?.filter(|key| is_left(key) && is_in_reach(&key.tenant));
    let (was_there, mut record) = (record.is_some(), record);
    while let Some(key) = record {
        if app
            .ledger
            .commit(key.draft(app.ledger.now()).with([Event::KeyRemoved { by: caller.actor }]))
            .await?
            .is_ok()
        {
            break;
        }
        record = app.ledger.inspect(id).await?.filter(is_left);
    }
    // The removal that was read may be another request's, which a failover could still undo.
    app.ledger.confirm().await?;
    if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(missing()) }
}
