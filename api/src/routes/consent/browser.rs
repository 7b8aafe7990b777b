//! The user's way to the provider and back.

use std::time::Duration;

use axum::{
    extract::{RawQuery, State},
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use refresher::consent::{Browser, Callback, Link, LinkId, LinkStatus};
use tokio::time::timeout;

use super::pages::{Page, redirect};
use crate::{
    App, Shared,
    input::{Segment, cookies},
};

/// So that a user who comes back late, or reloads, is told what happened.
const COOKIE_OUTLIVES_LINK_BY: Duration = Duration::from_mins(15);

pub(super) async fn open(State(app): Shared, secret: Segment, headers: HeaderMap) -> Result<Response, Page> {
    let (link, now) = (find(&app, app.refresher.link_id(&secret.0)).await?, app.ledger.now());
    if link.status(now) != LinkStatus::Open {
        return Err(Page::Gone);
    }
    let browser = recognize(&link, &headers).unwrap_or_else(Browser::generate);
    let consent_url = app.refresher.consent_url(&link, &browser).await?;
    // Lax, because the way back is a navigation from the provider's site.
    let cookie = format!(
        "{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}",
        cookie_name(&link),
        browser.cookie(),
        (link.terms.expires_at.since(now) + COOKIE_OUTLIVES_LINK_BY).as_secs(),
        if is_secure(&link) { "; Secure" } else { "" },
    );
    Ok(([(header::SET_COOKIE, cookie)], redirect(&consent_url)).into_response())
}

pub(super) async fn callback(
    State(app): Shared,
    provider: Segment,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Page> {
    let callback = provider.0.parse().ok().zip(query).and_then(|(name, query)| Callback::parse(name, &query));
    let callback = callback.ok_or(Page::Unexpected)?;
    let mut link = find(&app, callback.link().ok_or(Page::Unexpected)?).await?;
    let browser = recognize(&link, &headers).filter(|browser| link.awaits(&callback, browser));
    let browser = browser.ok_or(Page::Unexpected)?;

    if link.status(app.ledger.now()) == LinkStatus::Open {
        let redeemed = app.refresher.redeem(link.clone(), browser.clone(), callback);
        timeout(app.caller_wait / 2, redeemed).await.map_err(|_| Page::Working)??;
        link = find(&app, link.id).await?;
    }
    match link.status(app.ledger.now()) {
        LinkStatus::Open => Ok(result(&link)),
        _ if !link.was_used_by(&browser) => Err(Page::Gone),
        LinkStatus::Exchanging => Err(Page::Working),
        _ => Ok(result(&link)),
    }
}

async fn find(app: &App, id: LinkId) -> Result<Link, Page> {
    app.refresher.link(id).await.map_err(refresher::Refusal::from)?.ok_or(Page::Gone)
}

fn result(link: &Link) -> Response {
    let (page, status, detail) = match (link.connection, link.failure) {
        (Some(id), _) => (Page::Connected, LinkStatus::Connected, ("connection_id", id.to_string())),
        (None, Some(failure)) => (Page::Failed(failure), LinkStatus::Failed, ("error", failure.to_string())),
        (None, None) => return Page::Working.into_response(),
    };
    let Some(mut url) = link.terms.return_url.clone() else { return page.into_response() };
    url.query_pairs_mut().extend_pairs([
        ("link", link.id.to_string()),
        ("status", status.to_string()),
        detail,
    ]);
    redirect(&url)
}

fn recognize(link: &Link, headers: &HeaderMap) -> Option<Browser> {
    cookies(headers, &cookie_name(link)).find_map(Browser::from_cookie)
}

/// One for each link, so that several can be under way at once. `__Host-` keeps sibling hosts from setting it.
fn cookie_name(link: &Link) -> String {
    format!("{}consent-{}", if is_secure(link) { "__Host-" } else { "" }, link.id)
}

fn is_secure(link: &Link) -> bool {
    link.terms.redirect_uri.scheme() == "https"
}
