use axum::{Json, extract::State};
use ledger::{Cause, ProviderName};
use refresher::provider::after_lost_reply;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Shared, auth::AnyRole, page::Page, problem::Problem};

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

/// List the providers that this node is configured with
#[utoipa::path(get, path = "/v1/providers", operation_id = "list_providers",
    responses((status = 200, body = Page<ProviderView>)))]
pub(crate) async fn list(State(app): Shared, caller: AnyRole) -> Result<Json<Page<ProviderView>>, Problem> {
    let mut items = Vec::new();
    for provider in app.refresher.providers() {
        items.push(ProviderView {
            name: provider.name().clone(),
            preset: provider.preset().map(str::to_owned),
            after_lost_reply: after_lost_reply(&provider.contract()),
            down: app.ledger.health(&caller.tenant, provider.name()).await?.state.down,
        });
    }
    Ok(Json(Page { items, next: None }))
}
