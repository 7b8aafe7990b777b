//! The configured providers, and how each is doing for a tenant.

use ledger::{Cause, ProviderName, StoreError};
use refresher::provider::after_lost_reply;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    access::{May, ReadConnections},
    app::App,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Provider)]
pub(crate) struct ProviderView {
    pub name: ProviderName,
    pub preset: Option<String>,
    /// What the contract allows, in plain words.
    pub after_lost_reply: String,
    /// Why the breaker has stopped sending, if it has.
    pub down: Option<Cause>,
}

pub(crate) async fn list(app: &App, caller: &May<ReadConnections>) -> Result<Vec<ProviderView>, StoreError> {
    let mut items = Vec::new();
    for provider in app.refresher.providers() {
        items.push(ProviderView {
            name: provider.name().clone(),
            preset: provider.preset().map(str::to_owned),
            after_lost_reply: after_lost_reply(&provider.contract()),
            down: app.ledger.health(caller.tenant(), provider.name()).await?.state.down,
        });
    }
    Ok(items)
}
