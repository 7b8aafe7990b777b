//! Who is signed in. A session is a random cookie that names a key, and a row that every node can check it by.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Method, Uri, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use ledger::{Actor, Fingerprint, StoreError, Tenant, Token};

use super::{
    html::{HOME, SIGN_IN},
    store,
};
use crate::{
    access::{Caller, May, UseConsole, recheck},
    app::App,
    cookies,
    problem::{Code, Problem},
};

pub(super) const SESSION_COOKIE: &str = "token_ledger_session";
/// The console's `Token-Ledger-Tenant` header: it counts only for the server's admin key.
pub(super) const TENANT_COOKIE: &str = "token_ledger_tenant";
pub(super) const LIFETIME: Duration = Duration::from_secs(8 * 3600);

pub(super) struct Session {
    pub caller: Caller,
    /// What this session's forms carry, and no other site can know.
    pub csrf: Fingerprint,
    id: Fingerprint,
}

impl Session {
    /// Gives the cookie's value.
    pub async fn begin(app: &App, caller: &May<UseConsole>) -> Result<String, StoreError> {
        let actor = caller.actor();
        let value = format!("{actor}.{}", Token::random().expose());
        store::insert(&app.ledger, derive(app, "row", actor, &value), actor, app.ledger.now() + LIFETIME)
            .await?;
        Ok(value)
    }

    pub async fn end(self, app: &App) -> Result<(), StoreError> {
        store::delete(&app.ledger, self.id).await
    }

    /// Checks the key each time, so that a session ends with it.
    async fn find(app: &App, headers: &HeaderMap) -> Result<Option<Self>, StoreError> {
        let Some(value) = cookies::named(headers, SESSION_COOKIE).next() else { return Ok(None) };
        let Some(actor) = value.split('.').next().and_then(|actor| actor.parse().ok()) else {
            return Ok(None);
        };
        let id = derive(app, "row", actor, value);
        if !store::is_live(&app.ledger, id).await? {
            return Ok(None);
        }
        app.ledger.catch_up().await?;
        let Some(caller) = recheck(&app.ledger, actor).await? else { return Ok(None) };
        let chosen = cookies::named(headers, TENANT_COOKIE).next().and_then(|tenant| tenant.parse().ok());
        let caller = caller.acting_for(chosen).unwrap_or(caller);
        Ok(Some(Self { caller, csrf: derive(app, "csrf", actor, value), id }))
    }
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        match Self::find(app, &parts.headers).await {
            Ok(Some(session)) => Ok(session),
            Ok(None) if parts.method == Method::POST => {
                let detail = "You are no longer signed in, so nothing was changed. Sign in and repeat it.";
                Err(Code::Unauthorized.because(detail).into_response())
            }
            Ok(None) => Err(sign_in_then(&parts.uri).into_response()),
            Err(error) => Err(Problem::from(error).into_response()),
        }
    }
}

fn sign_in_then(page: &Uri) -> Redirect {
    let page = page.path_and_query().map_or(HOME, |page| page.as_str());
    let next: String = form_urlencoded::byte_serialize(page.as_bytes()).collect();
    Redirect::to(&format!("{SIGN_IN}?next={next}"))
}

/// The server's admin key cannot be removed, only changed. It is part of this so that a change ends its sessions.
fn derive(app: &App, purpose: &str, actor: Actor, cookie: &str) -> Fingerprint {
    let admin_key = if actor == Actor::Admin { app.admin_key.expose() } else { "" };
    // No token holds a line break, so this is no token's fingerprint.
    app.ledger.keyring().fingerprint(&Tenant::default(), &format!("console {purpose}\n{cookie}\n{admin_key}"))
}
