//! Finding the caller behind a key.

#![expect(clippy::disallowed_methods, reason = "there is no caller until its key has been read")]

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use ledger::{Actor, ApiKey, KeyId, Ledger, StoreError, Tenant, Token};
use refresher::decide::key::Unusable;
use subtle::ConstantTimeEq;

use super::caller::{Caller, May, Permission};
use crate::{
    app::App,
    input::header_text,
    problem::{Code, Problem, invalid},
};

pub(crate) const TENANT_HEADER: &str = "Token-Ledger-Tenant";

impl<P: Permission> FromRequestParts<Arc<App>> for May<P> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let key = bearer(&parts.headers).ok_or_else(|| {
            Code::Unauthorized.because("Send an API key, as `Authorization: Bearer <key>`.")
        })?;
        let tenant = named_tenant(&parts.headers)?;
        authenticate(app, key).await?.acting_for(tenant)?.require()
    }
}

/// This also catches up with the ledger, so the request sees all that was acknowledged before it arrived (G4).
pub(crate) async fn authenticate(app: &App, key: &str) -> Result<Caller, Problem> {
    let ledger = &app.ledger;
    if key.as_bytes().ct_eq(app.admin_key.expose().as_bytes()).into() {
        ledger.catch_up().await?;
        return Ok(Caller::server_admin());
    }
    let id = id_in(key).ok_or(Unusable::Unknown)?;
    ledger.catch_up().await?;
    let record = ledger.get::<ApiKey>(id).await.map_err(|error| unreadable(id, error))?;
    let record = record.filter(|record| {
        ledger.keyring().fingerprint(&record.tenant, key).0.ct_eq(&record.state.fingerprint.0).into()
    });
    Ok(Caller::of_key(&*record.ok_or(Unusable::Unknown)?, ledger.now())?)
}

/// The caller behind a session or a stream that authenticated earlier, if its key still works.
pub(crate) async fn recheck(ledger: &Ledger, actor: Actor) -> Result<Option<Caller>, StoreError> {
    Ok(match actor {
        Actor::Admin => Some(Caller::server_admin()),
        Actor::Key(id) => ledger.get(id).await?.and_then(|key| Caller::of_key(&key, ledger.now()).ok()),
        Actor::System | Actor::Operator => None,
    })
}

fn unreadable(id: KeyId, error: StoreError) -> Problem {
    let StoreError::Damaged(_) = error else { return error.into() };
    tracing::error!(%error, "an API key cannot be checked; run `token-ledger verify`");
    Code::StoreUnavailable.because(format!(
        "The stored row of {id} is damaged or was altered. An admin must remove the key and make another."
    ))
}

/// A key names its own id, so checking one is a single lookup. The prefix lets secret scanners find it.
pub(crate) fn new_key(id: KeyId) -> Token {
    format!("tl_{id}.{}", Token::random().expose()).into()
}

fn id_in(key: &str) -> Option<KeyId> {
    key.strip_prefix("tl_")?.split_once('.')?.0.parse().ok()
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) =
        str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| key.trim_start())
}

fn named_tenant(headers: &HeaderMap) -> Result<Option<Tenant>, Problem> {
    let tenant = header_text(headers, TENANT_HEADER).map(str::parse);
    tenant.transpose().map_err(|rule| invalid(format!("{TENANT_HEADER}: {rule}")))
}
