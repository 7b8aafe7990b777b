//! Who is signed in. A session is a random cookie that names a key, and a row that every node can check it by.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Method, request::Parts},
    response::{IntoResponse, Response},
};
use ledger::{Actor, ApiKey, Fingerprint, Role, Sql, StoreError, Tenant, Token};

use super::sign_in;
use crate::{
    App,
    auth::Caller,
    input::cookies,
    problem::{Code, Problem},
};

pub(super) const SESSION_COOKIE: &str = "token_ledger_session";
/// The console's `Token-Ledger-Tenant` header: it counts only for the server's admin key.
pub(super) const TENANT_COOKIE: &str = "token_ledger_tenant";
pub(super) const LIFETIME: Duration = Duration::from_secs(8 * 3600);
/// Past this, a sign-in ends that key's oldest session.
const MAX_SESSIONS_PER_KEY: i64 = 100;

pub(super) struct Session {
    pub tenant: Tenant,
    pub role: Role,
    pub actor: Actor,
    /// What this session's forms carry, and no other site can know.
    pub csrf: Fingerprint,
    row: Fingerprint,
}

impl Session {
    /// Gives the cookie's value.
    pub async fn begin(app: &App, actor: Actor) -> Result<String, StoreError> {
        let value = format!("{actor}.{}", Token::random().expose());
        let (database, now) = (app.ledger.database(), app.ledger.now());
        let make_room = Sql::new(
            "DELETE FROM console_sessions WHERE expires_ms <= ? OR actor = ? AND fingerprint NOT IN
             (SELECT fingerprint FROM console_sessions WHERE actor = ? ORDER BY expires_ms DESC LIMIT ?)",
        );
        let key = actor.to_string();
        database.write(make_room.bind(now).bind(&*key).bind(&*key).bind(MAX_SESSIONS_PER_KEY - 1)).await?;
        let row = [derive(app, "row", actor, &value).0.into(), key.into(), (now + LIFETIME).into()];
        database.write(Sql::new("INSERT INTO console_sessions").values([row])).await?;
        Ok(value)
    }

    pub async fn end(self, app: &App) -> Result<(), StoreError> {
        let sql = Sql::new("DELETE FROM console_sessions WHERE fingerprint = ?").bind(self.row.0);
        app.ledger.database().write(sql).await.map(drop)
    }

    /// The key that signed in, as the caller of a route of the API.
    pub fn caller<const SERVICES: bool, const AUDITORS: bool>(
        &self,
    ) -> Result<Caller<SERVICES, AUDITORS>, Problem> {
        if self.role == Role::Auditor && !AUDITORS {
            return Err(Code::Forbidden.because("An auditor key may not do this. Sign in with an admin key."));
        }
        Ok(Caller { tenant: self.tenant.clone(), role: self.role, actor: self.actor })
    }

    /// Asks after the key each time, so that a session ends with it.
    async fn find(app: &App, headers: &HeaderMap) -> Result<Option<Self>, StoreError> {
        let Some(value) = cookies(headers, SESSION_COOKIE).next() else { return Ok(None) };
        let Some(actor) = value.split('.').next().and_then(|actor| actor.parse().ok()) else {
            return Ok(None);
        };
        let (row, now) = (derive(app, "row", actor, value), app.ledger.now());
        let live = Sql::new("SELECT 1 FROM console_sessions WHERE fingerprint = ? AND expires_ms > ?");
        if app.ledger.database().fetch_optional(live.bind(row.0).bind(now)).await?.is_none() {
            return Ok(None);
        }
        app.ledger.catch_up().await?;
        let access = match actor {
            Actor::Admin => {
                let chosen = cookies(headers, TENANT_COOKIE).next().and_then(|tenant| tenant.parse().ok());
                Some((chosen.unwrap_or_default(), Role::Admin))
            }
            Actor::Key(id) => {
                let key = app.ledger.get::<ApiKey>(id).await?;
                let key = key.filter(|key| key.state.expired_at(now).is_none());
                key.and_then(|key| Some((key.tenant.clone(), key.state.role?)))
            }
            Actor::System | Actor::Operator => None,
        };
        let csrf = derive(app, "csrf", actor, value);
        Ok(access.map(|(tenant, role)| Self { tenant, role, actor, csrf, row }))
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
            Ok(None) => Err(sign_in::on_the_way_to(&parts.uri).into_response()),
            Err(error) => Err(Problem::from(error).into_response()),
        }
    }
}

/// The server's admin key cannot be removed, only changed. It is part of this so that a change ends its sessions.
fn derive(app: &App, purpose: &str, actor: Actor, cookie: &str) -> Fingerprint {
    let admin_key = if actor == Actor::Admin { app.admin_key.expose() } else { "" };
    // No token holds a line break, so this is no token's fingerprint.
    app.ledger.keyring().fingerprint(&Tenant::default(), &format!("console {purpose}\n{cookie}\n{admin_key}"))
}
