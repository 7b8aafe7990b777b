//! The user's way to the provider and back.

#![expect(clippy::disallowed_methods, reason = "a browser has no key: it holds its link's secret")]

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{RawQuery, State},
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use ledger::Timestamp;
use refresher::{
    Refusal,
    consent::{Browser, Callback, ConsentFailure, Link, LinkId, LinkStatus},
};
use tokio::time::timeout;
use url::Url;

use super::pages::{Context, Page, redirect};
use crate::{
    app::{App, Shared},
    cookies,
    input::Segment,
};

/// So that a user who comes back late, or reloads, is told what happened.
const COOKIE_OUTLIVES_LINK_BY: Duration = Duration::from_mins(15);
const COOKIE_PREFIX: &str = "consent-";
/// How many of a browser's links are looked at, for a refusal that names none.
const MAX_LINKS: usize = 8;

pub(crate) async fn open(State(app): Shared, secret: Segment, headers: HeaderMap) -> Response {
    let sent_on = async {
        let link = find(&app, app.refresher.link_id(&secret.0)).await?;
        send_to_provider(&app, &link, &headers).await
    };
    sent_on.await.unwrap_or_else(|page| page.show(&context(&app, None)))
}

async fn send_to_provider(app: &App, link: &Link, headers: &HeaderMap) -> Result<Response, Page> {
    let now = app.ledger.now();
    if !link.is_usable(now) {
        return Ok(Page::Gone.show(&context(app, Some(link))));
    }
    let browser = recognize(link, headers).unwrap_or_else(Browser::generate);
    let consent_url = app.refresher.consent_url(link, &browser).await?;
    let lifetime = link.terms.expires_at.since(now) + COOKIE_OUTLIVES_LINK_BY;
    let cookie = cookies::set((&cookie_name(link), browser.cookie()), "/", lifetime, is_secure(link));
    Ok(([cookie], redirect(&consent_url)).into_response())
}

pub(crate) async fn callback(
    State(app): Shared,
    provider: Segment,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let callback = provider.0.parse().ok().zip(query).and_then(|(name, query)| Callback::parse(name, &query));
    let Some(callback) = callback else { return Page::Unexpected.show(&context(&app, None)) };
    let known =
        Context { provider: app.refresher.provider_title(callback.provider()), ..context(&app, None) };
    let answered = match callback.stateless_refusal() {
        Some(failure) => take_stateless_refusal(&app, &callback, failure, &headers).await,
        None => take_answer(&app, callback, &headers).await,
    };
    answered.unwrap_or_else(|page| page.show(&known))
}

async fn take_answer(app: &Arc<App>, callback: Callback, headers: &HeaderMap) -> Result<Response, Page> {
    let mut link = find(app, callback.link().ok_or(Page::Unexpected)?).await?;
    let browser = recognize(&link, headers).filter(|browser| link.awaits(&callback, browser));
    let browser = browser.ok_or(Page::Unexpected)?;

    if link.is_usable(app.ledger.now()) {
        let redeemed = app.refresher.redeem(link.clone(), browser.clone(), callback.clone());
        timeout(app.caller_wait / 2, redeemed).await.map_err(|_| Page::Working)??;
        link = find(app, link.id).await?;
    }
    Ok(match (link.was_used_otherwise(&callback, &browser), link.was_used_by(&browser)) {
        (false, _) => result(app, &link, &browser).await,
        (true, true) => Page::AlreadyUsed
            .show(&Context { account: account(&link, &browser), ..context(app, Some(&link)) }),
        (true, false) => Page::Gone.show(&context(app, Some(&link))),
    })
}

/// Anyone can send a browser here, but a refusal uses nothing up. It goes to the browser's newest link.
async fn take_stateless_refusal(
    app: &App,
    callback: &Callback,
    failure: ConsentFailure,
    headers: &HeaderMap,
) -> Result<Response, Page> {
    let ids = cookies::all(headers).filter_map(|(name, _)| name.split_once(COOKIE_PREFIX)?.1.parse().ok());
    // A browser sends its oldest cookies first.
    for id in ids.collect::<Vec<_>>().into_iter().rev().take(MAX_LINKS) {
        let link = app.refresher.link(id).await.map_err(Refusal::from)?;
        let link = link
            .filter(|link| link.terms.provider == *callback.provider() && link.is_usable(app.ledger.now()));
        if let Some((link, browser)) =
            link.and_then(|link| recognize(&link, headers).map(|browser| (link, browser)))
        {
            app.refresher.note_refusal(&link, failure).await?;
            return Ok(result(app, &find(app, id).await?, &browser).await);
        }
    }
    Err(Page::Failed(failure))
}

async fn find(app: &App, id: LinkId) -> Result<Link, Page> {
    app.refresher.link(id).await.map_err(Refusal::from)?.ok_or(Page::Gone)
}

async fn result(app: &App, link: &Link, browser: &Browser) -> Response {
    let now = app.ledger.now();
    let page = match (link.status(now), link.error(now)) {
        (LinkStatus::Exchanging, _) | (LinkStatus::Open, None) => {
            return Page::Working.show(&context(app, Some(link)));
        }
        (_, Some(failure)) => Page::Failed(failure),
        (_, None) => Page::Connected,
    };
    if let Some(mut url) = return_url(link, now) {
        let code = link.confirmation_code(browser).filter(|_| link.status(now) == LinkStatus::Unconfirmed);
        url.query_pairs_mut().extend_pairs(code.map(|code| ("code", code)));
        return redirect(&url);
    }
    let may_try_again = page == Page::Failed(ConsentFailure::AccessDenied) && link.is_usable(now);
    let try_again = if may_try_again { app.refresher.consent_url(link, browser).await.ok() } else { None };
    page.show(&Context { account: account(link, browser), try_again, ..context(app, Some(link)) })
}

/// With the link's state as the API gives it, and without its confirmation code.
fn return_url(link: &Link, now: Timestamp) -> Option<Url> {
    let mut url = link.terms.return_url.clone()?;
    url.query_pairs_mut()
        .extend_pairs([("link", link.id.to_string()), ("status", link.status(now).to_string())])
        .extend_pairs(link.connection.map(|id| ("connection_id", id.to_string())))
        .extend_pairs(link.error(now).map(|failure| ("error", failure.as_str())));
    Some(url)
}

fn context(app: &App, link: Option<&Link>) -> Context {
    Context {
        application: app.consent.borrow().application.clone(),
        provider: link.and_then(|link| app.refresher.provider_title(&link.terms.provider)),
        return_url: link.and_then(|link| return_url(link, app.ledger.now())),
        ..Context::default()
    }
}

fn account(link: &Link, browser: &Browser) -> Option<String> {
    link.account_of(browser).map(|account| account.label.as_ref().unwrap_or(&account.id).clone())
}

fn recognize(link: &Link, headers: &HeaderMap) -> Option<Browser> {
    cookies::named(headers, &cookie_name(link)).find_map(Browser::from_cookie)
}

/// One for each link, so that several can be under way at once. `__Host-` keeps sibling hosts from setting it.
fn cookie_name(link: &Link) -> String {
    format!("{}{COOKIE_PREFIX}{}", if is_secure(link) { "__Host-" } else { "" }, link.id)
}

fn is_secure(link: &Link) -> bool {
    link.terms.redirect_uri.scheme() == "https"
}
