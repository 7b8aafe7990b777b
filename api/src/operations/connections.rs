//! Showing, listing and revoking connections.

use std::collections::BTreeMap;

use ledger::{
    Account, Cause, Connection, ConnectionId, Extra, Generation, Labels, Name, Need, Needs, Owner,
    ProviderName, Record, RevocationStatus, RevokeReason, Status, StoreError, Tag, Timestamp, Version, words,
};
use projector::view::{Filter, Start};
use refresher::Stored;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{Caller, ChangeConnections, May, ReadConnections, SeePersonalData},
    app::App,
    page::{Limit, Page, cursor},
    problem::{Problem, invalid},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Connection)]
pub(crate) struct ConnectionView {
    pub id: ConnectionId,
    pub name: Option<Name>,
    pub provider: ProviderName,
    pub owner: Option<Owner>,
    pub status: Status,
    pub needs: Needs,
    /// Null if it needs nothing.
    pub cause: Option<Cause>,
    /// Its refresh token may be live, yet is not sent until an operator allows it.
    pub held: bool,
    pub generation: Generation,
    pub version: Version,
    #[schema(value_type = Vec<String>)]
    pub scopes: ledger::Scopes,
    pub expires_at: Option<Timestamp>,
    pub refresh_expires_at: Option<Timestamp>,
    pub last_success_at: Option<Timestamp>,
    pub revoked_reason: Option<RevokeReason>,
    /// On a grant that the provider called dead: until when a resend can try its refresh token.
    pub kept_until: Option<Timestamp>,
    pub provider_revocation: Option<RevocationStatus>,
    #[serde(flatten)]
    #[schema(value_type = Personal)]
    pub personal: Option<Personal>,
}

/// Left out for an auditor's key, and for the past.
#[derive(Serialize, ToSchema)]
pub(crate) struct Personal {
    /// Null until the provider has named it.
    pub account: Option<Account>,
    #[schema(required = false)]
    pub labels: Labels,
    /// Null if an older release stored it nested past the limit. It is still served with the token.
    #[schema(value_type = Option<Object>)]
    extra: Option<Extra>,
    #[schema(required = false)]
    params: BTreeMap<String, String>,
}

impl Personal {
    pub fn of(record: &Record<Connection>, caller: &Caller) -> Option<Self> {
        let details = &record.secrets.details;
        (caller.can::<SeePersonalData>() && !record.state.erased).then(|| Self {
            account: details.account.clone(),
            labels: details.labels.clone(),
            extra: Some(details.extra.clone()).filter(|extra| !extra.is_too_deep()),
            params: details.params.clone(),
        })
    }
}

impl ConnectionView {
    pub async fn new(app: &App, record: &Record<Connection>, caller: &Caller) -> Result<Self, StoreError> {
        let view =
            Self::with_need(app.refresher.need(record).await?, app.refresher.is_held(&record.state), record);
        Ok(Self { personal: Personal::of(record, caller), ..view })
    }

    pub fn with_need(Need { needs, cause }: Need, held: bool, record: &Record<Connection>) -> Self {
        let state = &record.state;
        Self {
            id: record.id,
            name: record.name.clone(),
            provider: state.provider.clone(),
            owner: state.owner.clone(),
            status: state.status(),
            needs,
            cause,
            held,
            generation: state.generation,
            version: record.version,
            scopes: state.tokens.scopes.clone().unwrap_or_default(),
            expires_at: state.tokens.expires_at,
            refresh_expires_at: state.tokens.refresh_expires_at,
            last_success_at: state.last_success_at,
            revoked_reason: state.revoked,
            kept_until: state.kept.map(|kept| kept.until),
            provider_revocation: state.provider_revocation(),
            personal: None,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    status: Option<Status>,
    needs: Option<Needs>,
    /// An account's id at its provider. Not for an auditor's key.
    account: Option<String>,
    /// As `key:value`. Not for an auditor's key.
    label: Option<String>,
    /// Only names that begin so, in order of name. Otherwise the oldest connection comes first.
    prefix: Option<String>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

pub(crate) async fn list(
    app: &App,
    caller: &May<ReadConnections>,
    listing: Listing,
) -> Result<Page<ConnectionView>, Problem> {
    let Listing { provider, owner, status, needs, account, label, prefix, cursor: after, limit } = listing;
    let start = match &prefix {
        Some(prefix) if prefix.contains(char::is_control) => {
            return Err(invalid("prefix: no name has control characters"));
        }
        Some(prefix) => Start::Named { prefix, after: cursor(after.as_deref())? },
        None => Start::After(cursor(after.as_deref())?),
    };
    let by_need = match needs {
        Some(needs) => Some((needs, app.refresher.providers_that_cause(caller.tenant(), needs).await?)),
        None => None,
    };
    let tags = tags(account.as_deref(), label.as_deref(), caller)?;
    let tags = tags.into_iter().map(|tag| tag.fingerprint(app.ledger.keyring(), caller.tenant())).collect();
    let filter = Filter { provider, owner, status, needs: by_need, tags };
    let page = app.connections(caller, &filter, start, limit).await?;
    let mut items = Vec::with_capacity(page.items.len());
    for record in page.items {
        items.push(ConnectionView::new(app, &record, caller).await?);
    }
    // The view has only their own needs, over which a provider's trouble may lie.
    items.retain(|item| needs.is_none_or(|needs| item.needs == needs));
    Ok(Page { items, next: page.next })
}

fn tags<'a>(
    account: Option<&'a str>,
    label: Option<&'a str>,
    caller: &Caller,
) -> Result<Vec<Tag<'a>>, Problem> {
    // A filter would let a key test its guesses.
    if account.or(label).is_some() {
        caller.require::<SeePersonalData>()?;
    }
    let label = label
        .map(|label| label.split_once([':', '=']).ok_or_else(|| invalid("label: write it as key:value")));
    let label = label.transpose()?.map(|(key, value)| Tag::Label { key, value });
    Ok(account.map(|id| Tag::Account { id }).into_iter().chain(label).collect())
}

words!(Reason {
    Logout = "logout",
    Compromised = "compromised",
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revocation {
    /// `logout` unless given.
    reason: Option<Reason>,
}

pub(crate) async fn revoke(
    app: &App,
    caller: &May<ChangeConnections>,
    target: &str,
    revocation: Revocation,
) -> Result<Stored, Problem> {
    let reason = match revocation.reason {
        Some(Reason::Compromised) => RevokeReason::Compromised,
        Some(Reason::Logout) | None => RevokeReason::Logout,
    };
    Ok(app.refresher.revoke(app.connection(caller, target).await?, reason, caller.actor()).await?)
}
