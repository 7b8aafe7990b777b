//! Signing in and out, and choosing a tenant: all that sets a cookie.

use std::time::Duration;

use askama::Template;
use axum::{
    extract::State,
    http::{HeaderMap, HeaderName, StatusCode, Uri, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use ledger::{Role, Tenant};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    HOME,
    forms::{Fields, Submitted},
    render,
    session::{LIFETIME, SESSION_COOKIE, Session, TENANT_COOKIE},
};
use crate::{
    App, Shared,
    auth::{AnyRole, Auditor},
    input::header_text,
    problem::{Code, Problem},
};

const PATH: &str = "/console/sign-in";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    refusal: Option<&'a str>,
}

pub(super) fn on_the_way_to(page: &Uri) -> Redirect {
    let page = page.path_and_query().map_or(HOME, |page| page.as_str());
    Redirect::to(&format!("{PATH}{}", Fields::default().link("next", page)))
}

pub(super) async fn form(uri: Uri) -> Response {
    render(&SignIn { next: Fields::of_query(&uri).get("next"), refusal: None })
}

pub(super) async fn submit(
    State(app): Shared,
    headers: HeaderMap,
    form: Fields,
) -> Result<Response, Problem> {
    let next = form.get("next");
    let refuse =
        |status: StatusCode, why| Ok((status, render(&SignIn { next, refusal: Some(why) })).into_response());
    match AnyRole::authenticate(&app, form.get("key").trim(), None).await {
        Ok(caller) if caller.role == Role::Service => {
            refuse(StatusCode::FORBIDDEN, "A service key cannot sign in. Use an admin or auditor key.")
        }
        Ok(caller) => {
            let session = Session::begin(&app, caller.actor).await?;
            let cookies = [
                set_cookie(&app, &headers, SESSION_COOKIE, &session, LIFETIME),
                set_cookie(&app, &headers, TENANT_COOKIE, "", Duration::ZERO),
            ];
            Ok((AppendHeaders(cookies), Redirect::to(own_page(next))).into_response())
        }
        Err(problem) if problem.code == Code::Unauthorized => refuse(StatusCode::FORBIDDEN, &problem.detail),
        Err(problem) => Err(problem),
    }
}

pub(super) async fn sign_out(
    State(app): Shared,
    headers: HeaderMap,
    Submitted(session, _): Submitted<IgnoredAny>,
) -> Result<Response, Problem> {
    session.end(&app).await?;
    Ok(([set_cookie(&app, &headers, SESSION_COOKIE, "", Duration::ZERO)], Redirect::to(PATH)).into_response())
}

#[derive(Deserialize)]
pub(super) struct Choice {
    #[serde(default)]
    tenant: Tenant,
}

pub(super) async fn choose_tenant(
    State(app): Shared,
    headers: HeaderMap,
    Submitted(session, choice): Submitted<Choice>,
) -> Result<Response, Problem> {
    let caller: Auditor = session.caller()?;
    let tenant = caller.tenant_or(Some(choice.tenant))?;
    Ok(([set_cookie(&app, &headers, TENANT_COOKIE, tenant.as_str(), LIFETIME)], Redirect::to(HOME))
        .into_response())
}

/// A link to the sign-in page can name any place to go on to.
fn own_page(next: &str) -> &str {
    let is_inside = next.strip_prefix(HOME).is_some_and(|rest| rest.starts_with(['/', '?']));
    if is_inside && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { HOME }
}

fn set_cookie(
    app: &App,
    request: &HeaderMap,
    name: &str,
    value: &str,
    lifetime: Duration,
) -> (HeaderName, String) {
    let (seconds, secure) =
        (lifetime.as_secs(), if app.is_https || came_over_tls(request) { "; Secure" } else { "" });
    (
        header::SET_COOKIE,
        format!("{name}={value}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )
}

/// A browser's `Origin` tells, wherever TLS ended. None of these need be trusted: a lie only makes a cookie stricter.
fn came_over_tls(request: &HeaderMap) -> bool {
    let says = |name| header_text(request, name).unwrap_or_default().to_ascii_lowercase();
    says("origin").starts_with("https:")
        || says("x-forwarded-proto").starts_with("https")
        || says("forwarded").replace('"', "").contains("proto=https")
}
