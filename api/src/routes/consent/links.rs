//! Making a link, confirming it, and asking what came of it.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use ledger::{Account, Connection, ConnectionId, Labels, Name, Owner, ProviderName, Timestamp, Token};
use refresher::consent::{ConsentFailure, Findings, Link, LinkId, LinkStatus, Terms};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    access::{ChangeConnections, May},
    app::{App, Shared},
    input::{Body, Segment},
    problem::{Problem, invalid, require},
    routes::authorizations::Scopes,
};

const DEFAULT_LIFETIME_S: u64 = 15 * 60;
const LIFETIMES_S: RangeInclusive<u64> = 1..=24 * 3600;
/// Most of it goes into a URL.
const MAX_TERMS_BYTES: usize = 8 * 1024;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LinkRequest {
    /// May be left out for a connection that exists.
    provider: Option<ProviderName>,
    /// By default those that the connection's last link asked for, or that it has, or else the provider's.
    scopes: Option<Scopes>,
    owner: Option<Owner>,
    labels: Option<Labels>,
    /// Lets another account, or another provider, take the connection's place. The old grant is revoked
    /// if it is surely another account's.
    #[serde(default)]
    allow_account_change: bool,
    /// Fills the `{shop}`-style parts of the provider's URLs.
    params: Option<BTreeMap<String, String>>,
    /// Added to the address of the provider's consent page, such as `login_hint`.
    authorize_params: Option<BTreeMap<String, String>>,
    /// Where the user goes afterwards. It must be in the config's `return_urls`.
    return_url: Option<String>,
    /// Seconds for which the link works.
    #[schema(minimum = 1, maximum = 86400, default = 900)]
    expires_in: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Link)]
pub(crate) struct LinkView {
    id: LinkId,
    /// Where to send the user. It is given once, and whoever has it can complete the connection.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// To be registered at the provider.
    redirect_uri: String,
    name: Name,
    provider: ProviderName,
    /// Those that it asks for; or, once it is connected, those that were granted.
    scopes: Vec<String>,
    /// Once it is connected: those that were asked for and not granted.
    missing_scopes: Vec<String>,
    /// Once it is connected, if the provider named it.
    account: Option<Account>,
    /// Until when it can be opened; or, while it is `unconfirmed`, confirmed.
    expires_at: Timestamp,
    status: LinkStatus,
    connection_id: Option<ConnectionId>,
    /// The connection `NAME:user`, where the provider gave a user's grant beside a bot's.
    user_connection_id: Option<ConnectionId>,
    /// Whether the connection has a refresh token. Without one, it ends when its access token does.
    refreshable: Option<bool>,
    /// Why it failed; or, while it is open, why the latest visit brought no code.
    error: Option<ConsentFailure>,
    /// What to do about the error.
    detail: Option<&'static str>,
}

impl LinkView {
    async fn new(app: &App, link: Link) -> Result<Self, Problem> {
        let now = app.ledger.now();
        let (status, error) = (link.status(now), link.error(now));
        let confirm_by = link.findings.as_ref().and_then(|found| found.confirm_by);
        // Until then the account may be a stranger's, whom the link's user has tricked.
        let findings = link.findings.filter(|_| status == LinkStatus::Connected);
        let mut refreshable = None;
        if let Some(id) = link.connection {
            // The connection may be newer than this request.
            app.ledger.catch_up().await?;
            refreshable = Some(app.ledger.reread::<Connection>(id).await?.state.tokens.refresh.is_some());
        }
        let Findings { account, scopes, missing_scopes, user_connection, .. } =
            findings.unwrap_or_else(|| Findings { scopes: link.terms.scopes, ..Findings::default() });
        Ok(Self {
            id: link.id,
            url: None,
            status,
            redirect_uri: link.terms.redirect_uri.into(),
            name: link.terms.name,
            provider: link.terms.provider,
            scopes,
            missing_scopes,
            account,
            expires_at: confirm_by.unwrap_or(link.terms.expires_at),
            connection_id: link.connection,
            user_connection_id: user_connection,
            refreshable,
            error,
            detail: error.map(ConsentFailure::advice),
        })
    }
}

/// Make a link at which a user gives consent
///
/// It creates the connection, or authorizes it anew, and works once.
#[utoipa::path(post, path = "/v1/connections/{c}/link", operation_id = "create_link", request_body = LinkRequest,
    responses((status = 201, body = LinkView)))]
pub(crate) async fn create(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    Body(request): Body<LinkRequest>,
) -> Result<(StatusCode, Json<LinkView>), Problem> {
    let name = app.name_to_authorize(&caller, &target).await?;
    let existing = app.named(&caller, &name).await?;
    let provider = (request.provider.or_else(|| Some(existing.as_ref()?.state.provider.clone())))
        .ok_or_else(|| invalid("provider: a new connection needs one, named as in the server's config"))?;
    let is_for_new_name = existing.is_none();
    let existing = existing.filter(|record| record.state.provider == provider);
    let lifetime_s = request.expires_in.unwrap_or(DEFAULT_LIFETIME_S);
    require(LIFETIMES_S.contains(&lifetime_s), "expires_in: give from 1 to 86400 seconds")?;

    let settings = app.consent.borrow().clone();
    let scopes = request.scopes.map(Scopes::into_list);
    let earlier_scopes = existing.as_ref().and_then(|record| {
        let Connection { authorization, tokens, .. } = &record.state;
        Some(authorization.asked_scopes.as_ref().or(tokens.scopes.as_ref())?.to_vec())
    });
    let terms = Terms {
        name,
        scopes: scopes.or(earlier_scopes).unwrap_or_default(),
        owner: request.owner,
        params: (request.params.or_else(|| Some(existing?.secrets.details.params.clone())))
            .unwrap_or_default(),
        authorize_params: request.authorize_params.unwrap_or_default(),
        redirect_uri: settings.url(["callback", provider.as_str()])?,
        return_url: request.return_url.map(|url| settings.return_url(&url)).transpose()?,
        provider,
        expires_at: app.ledger.now() + Duration::from_secs(lifetime_s),
        by: caller.actor(),
        allow_account_change: request.allow_account_change,
        labels: request.labels,
        is_for_new_name,
    };
    check(&terms)?;
    let (link, secret) = app.refresher.make_link(caller.tenant(), terms).await?;
    let url = settings.url(["connect", secret.expose()])?;
    Ok((StatusCode::CREATED, Json(LinkView { url: Some(url.into()), ..LinkView::new(&app, link).await? })))
}

fn check(terms: &Terms) -> Result<(), Problem> {
    let is_scope = |scope: &String| !scope.is_empty() && !scope.contains(char::is_control);
    require(
        terms.scopes.iter().all(is_scope),
        "scopes: a scope is not empty, and has no control characters",
    )?;
    let fits = serde_json::to_vec(terms).is_ok_and(|json| json.len() <= MAX_TERMS_BYTES);
    require(fits, "A link's name, scopes, labels, parameters and return URL may be 8 KiB in all.")
}

/// Show what came of a link
///
/// A link is forgotten about ten minutes after its use or its expiry.
#[utoipa::path(get, path = "/v1/links/{id}", operation_id = "get_link", responses((status = 200, body = LinkView)))]
pub(crate) async fn show(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(id): Segment,
) -> Result<Json<LinkView>, Problem> {
    Ok(Json(LinkView::new(&app, app.link(&caller, &id).await?).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Confirmation {
    /// From the query of the return address.
    #[schema(value_type = String)]
    code: Token,
    /// The connection that the application's signed-in user may have. Never take it from the link or the request.
    name: Name,
}

/// Confirm who came back from a link
///
/// Its tokens are stored only if `name` is the connection that the link was made for. With another name they are
/// destroyed. It works once.
#[utoipa::path(post, path = "/v1/links/{id}/confirm", operation_id = "confirm_link", request_body = Confirmation,
    responses((status = 200, body = LinkView)))]
pub(crate) async fn confirm(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(id): Segment,
    Body(Confirmation { code, name }): Body<Confirmation>,
) -> Result<Json<LinkView>, Problem> {
    let link = app.refresher.confirm_link(app.link(&caller, &id).await?, code.expose(), &name).await?;
    Ok(Json(LinkView::new(&app, link).await?))
}
