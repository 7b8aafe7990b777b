use std::{sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use ledger::{ApiKey, Event, KeyId, Name, Record, Role, StoreError, Tenant, Timestamp};
use refresher::decide::key::{expiry, removal};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{ManageKeys, May, new_key},
    app::Shared,
    input::{Body, Query, Segment},
    page::{Limit, Page, cursor},
    problem::{Code, Problem, invalid},
};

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

/// Make an API key
#[utoipa::path(post, path = "/v1/keys", operation_id = "create_key", request_body = NewKey,
    responses((status = 201, body = KeyView)))]
pub(super) async fn create(
    State(app): Shared,
    caller: May<ManageKeys>,
    Body(new): Body<NewKey>,
) -> Result<(StatusCode, Json<KeyView>), Problem> {
    let (NewKey { name, tenant, role, expires_in, expires_at }, now) = (new, app.ledger.now());
    let expires_at = expiry(expires_in.map(Duration::from_secs), expires_at, now)
        .map_err(|rule| invalid(rule.to_string()))?;
    let blank = Record::<ApiKey>::new(KeyId::generate(), caller.acting_for(tenant)?.tenant().clone(), None);
    let key = new_key(blank.id);
    let fingerprint = app.ledger.keyring().fingerprint(&blank.tenant, key.expose());
    let created = app.ledger.update(Arc::new(blank), |blank| {
        let mut draft =
            blank.draft(now).with([Event::KeyCreated { role, fingerprint, expires_at, by: caller.actor() }]);
        draft.secrets().details.label = Some(name.to_string());
        Ok::<_, StoreError>(Some(draft))
    });
    let view = KeyView::new(&created.await?.record, now);
    Ok((StatusCode::CREATED, Json(KeyView { key: Some(key.expose().to_owned()), ..view })))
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
    caller: May<ManageKeys>,
    Query(Listing { cursor: after, limit }): Query<Listing>,
) -> Result<Json<Page<KeyView>>, Problem> {
    let page = app.keys(&caller, cursor(after.as_deref())?, limit).await?;
    Ok(Json(page.map(|record| KeyView::new(&record, app.ledger.now()))))
}

/// Remove an API key
#[utoipa::path(delete, path = "/v1/keys/{id}", operation_id = "remove_key",
    responses((status = 204, description = "No node accepts the key any more.")))]
pub(super) async fn remove(
    State(app): Shared,
    caller: May<ManageKeys>,
    Segment(id): Segment,
) -> Result<StatusCode, Problem> {
    let missing = || Code::NotFound.because("There is no such key.");
    let key = app.key(&caller, id.parse().map_err(|_| missing())?).await?;
    let key = key.filter(|key| removal(key, caller.actor()).is_some());
    let was_there = key.is_some();
    if let Some(key) = key {
        let removed = app.ledger.update(key, |key| {
            Ok::<_, StoreError>(Some(key.draft(app.ledger.now()).with(removal(key, caller.actor()))))
        });
        removed.await?;
    }
    // The removal that was read may be another request's, which a failover could still undo.
    app.ledger.confirm().await?;
    if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(missing()) }
}
