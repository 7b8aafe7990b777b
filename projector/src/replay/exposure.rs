//! What a revocation leaves open.

use ledger::{Connection, ConnectionId, Ledger, StoreError, Timestamp, TokenSet, Version};
use serde::Serialize;
use utoipa::ToSchema;

use super::describe;

/// How far back to look for an access token that outlives the newest.
const RECENT_EVENTS: u32 = 1000;

#[derive(Default, Serialize, ToSchema)]
pub struct Exposure {
    /// On a revoked connection, when the last of its access tokens expires. An API that checks tokens by itself
    /// accepts one until then, whatever the provider confirmed. Null if there was none, or one has no expiry.
    pub access_may_work_until: Option<Timestamp>,
    /// On a revoked connection, what the provider confirmed and what may still work, in plain words.
    pub exposure: Option<String>,
}

impl Exposure {
    /// What is left open of a connection that had `state` at `version`. It is empty unless that was revoked.
    pub async fn of(
        ledger: &Ledger,
        id: ConnectionId,
        state: &Connection,
        version: Version,
        now: Timestamp,
    ) -> Result<Self, StoreError> {
        if state.revoked.is_none() {
            return Ok(Self::default());
        }
        let after = Version(version.0 - i64::from(RECENT_EVENTS));
        let recent = ledger.history(id.into(), after, RECENT_EVENTS).await?;
        let recent = recent.iter().filter(|recorded| recorded.version <= version);
        Ok(Self::new(state, recent.filter_map(|recorded| recorded.event.tokens()), now))
    }

    /// Superseded tokens count, and so do those that came after the revocation.
    fn new<'a>(state: &'a Connection, others: impl Iterator<Item = &'a TokenSet>, now: Timestamp) -> Self {
        let issued = others.chain([&state.tokens]).filter(|tokens| tokens.access.is_some());
        let last = issued.map(|tokens| tokens.expires_at).reduce(|a, b| Some(a?.max(b?)));
        let access = match last {
            None => "No access token was held.".to_owned(),
            Some(None) => {
                "An access token has no known expiry, and may work until the provider ends it.".into()
            }
            Some(Some(at)) if at <= now => format!("The last access token expired at {at}."),
            Some(Some(at)) => format!("An access token may still work until {at}."),
        };
        let provider = describe::as_sentence(describe::at_provider(state.provider_revocation()));
        Self { access_may_work_until: last.flatten(), exposure: Some(format!("{provider} {access}")) }
    }
}
