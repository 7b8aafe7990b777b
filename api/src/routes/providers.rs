use axum::{Json, extract::State};

use crate::{
    access::{May, ReadConnections},
    app::Shared,
    operations::providers::{self, ProviderView},
    page::Page,
    problem::Problem,
};

/// List the providers that this node is configured with
#[utoipa::path(get, path = "/v1/providers", operation_id = "list_providers",
    responses((status = 200, body = Page<ProviderView>)))]
pub(super) async fn list(
    State(app): Shared,
    caller: May<ReadConnections>,
) -> Result<Json<Page<ProviderView>>, Problem> {
    Ok(Json(Page { items: providers::list(&app, &caller).await?, next: None }))
}
