use axum::{Json, extract::State, http::StatusCode};
use ledger::{Actor, ApiKey, Event, KeyId, Name, Record, Role, Sql, Tenant, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Shared,
    auth::{Admin, new_key},
    input::{Body, Query, Segment},
    page::{Limit, Page, cursor},
    problem::{Code, Problem},
};

#[derive(Serialize, ToSchema)]
#[schema(as = ApiKey)]
pub(super) struct KeyView {
    id: KeyId,
    name: Option<String>,
    tenant: Tenant,
    role: Option<Role>,
    created_at: Timestamp,
    /// Shown once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<&Record<ApiKey>> for KeyView {
    fn from(record: &Record<ApiKey>) -> Self {
        let (name, tenant) = (record.secrets.details.label.clone(), record.tenant.clone());
        Self {
            id: record.id,
            name,
            tenant,
            role: record.state.role,
            created_at: record.state.created_at,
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
}

/// Make an API key
#[utoipa::path(post, path = "/v1/keys", operation_id = "create_key", request_body = NewKey,
    responses((status = 201, body = KeyView)))]
pub(super) async fn create(
    State(app): Shared,
    caller: Admin,
    Body(NewKey { name, tenant, role }): Body<NewKey>,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    let tenant = caller.tenant_or(tenant)?;
    loop {
        let blank = Record::<ApiKey>::new(KeyId::generate(), tenant.clone(), None);
        let key = new_key(blank.id);
        let fingerprint = app.ledger.keyring().fingerprint(&tenant, key.expose());
        let mut draft = blank.draft(app.ledger.now()).with([Event::KeyCreated {
            role,
            fingerprint,
            expires_at: None,
            by: caller.actor,
        }]);
        draft.secrets().details.label = Some(name.to_string());
        if let Some(record) = app.ledger.commit(draft).await? {
            return Ok((
                StatusCode::CREATED,
                Json(KeyView { key: Some(key.expose().to_owned()), ..(&*record).into() }),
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
    // A key's stream has two events at most: the second is its removal.
    let live = |sql: Sql| {
        let sql =
            sql.push("AND kind <> 'connection' AND version = 1 AND tenant = ?").bind(caller.tenant.as_str());
        sql.and("id > ?", after).push("ORDER BY id LIMIT ?").bind(i64::from(limit.and_one_more()))
    };
    let records = app.ledger.scan::<ApiKey>(live).await?;
    Ok(Json(limit.page(records, |last| last.id).map(|record| (&record).into())))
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
    let record = app.ledger.get::<ApiKey>(id.parse().map_err(|_| missing())?).await?;
    let record =
        record.filter(|key| key.state.role.is_some() && is_in_reach(&key.tenant)).ok_or_else(missing)?;
    // Only another removal can come first, and that does as well.
    app.ledger.commit(record.draft(app.ledger.now()).with([Event::KeyRemoved { by: caller.actor }])).await?;
    Ok(StatusCode::NO_CONTENT)
}
