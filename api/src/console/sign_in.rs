//! Signing in and out, and choosing a tenant: all that sets a cookie.

use std::time::Duration;

use askama::Template;
use axum::{
    extract::State,
    http::{HeaderMap, HeaderName, StatusCode, Uri},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use ledger::Tenant;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    forms::{Fields, Submitted},
    html::{HOME, SIGN_IN, render},
    session::{LIFETIME, SESSION_COOKIE, Session, TENANT_COOKIE},
};
use crate::{
    access::authenticate,
    app::{App, Shared},
    cookies,
    input::header_text,
    problem::{Code, Problem},
};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    refusal: Option<&'a str>,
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
        |why| Ok((StatusCode::FORBIDDEN, render(&SignIn { next, refusal: Some(why) })).into_response());
    let caller = match authenticate(&app, form.get("key").trim()).await {
        Err(problem) if problem.code == Code::Unauthorized => return refuse(&problem.detail),
        caller => caller?,
    };
    let Ok(caller) = caller.require() else {
        return refuse("A service key cannot sign in. Use an admin or auditor key.");
    };
    let session = Session::begin(&app, &caller).await?;
    let cookies = [
        set_cookie(&app, &headers, SESSION_COOKIE, &session, LIFETIME),
        set_cookie(&app, &headers, TENANT_COOKIE, "", Duration::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(own_page(next))).into_response())
}

pub(super) async fn sign_out(
    State(app): Shared,
    headers: HeaderMap,
    Submitted(session, _): Submitted<IgnoredAny>,
) -> Result<Response, Problem> {
    session.end(&app).await?;
    Ok(([set_cookie(&app, &headers, SESSION_COOKIE, "", Duration::ZERO)], Redirect::to(SIGN_IN))
        .into_response())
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
    let caller = session.caller.acting_for(Some(choice.tenant))?;
    let cookie = set_cookie(&app, &headers, TENANT_COOKIE, caller.tenant().as_str(), LIFETIME);
    Ok(([cookie], Redirect::to(HOME)).into_response())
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
    cookies::set((name, value), HOME, lifetime, app.is_https || came_over_tls(request))
}

/// A browser's `Origin` tells, wherever TLS ended. None of these need be trusted: a lie only makes a cookie stricter.
fn came_over_tls(request: &HeaderMap) -> bool {
    let says = |name| header_text(request, name).unwrap_or_default().to_ascii_lowercase();
    says("origin").starts_with("https:")
        || says("x-forwarded-proto").starts_with("https")
        || says("forwarded").replace('"', "").contains("proto=https")
}
