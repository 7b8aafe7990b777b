//! How far the projections have come, and making one again. They span all tenants.

use axum::{Json, extract::State, http::StatusCode};
use ledger::Position;
use projector::{Progress, ProjectionName};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    access::{ManageProjections, May},
    app::Shared,
    input::{Body, Segment},
    page::Page,
    problem::{Code, Problem, invalid, require},
};

/// List the projections and their progress
///
/// For the server's admin key only.
#[utoipa::path(get, path = "/v1/projections", operation_id = "list_projections",
    responses((status = 200, body = Page<Progress>)))]
pub(super) async fn list(
    State(app): Shared,
    _: May<ManageProjections>,
) -> Result<Json<Page<Progress>>, Problem> {
    Ok(Json(Page { items: app.projector.progress().await?, next: None }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rebuild {
    /// For `nats` and `webhooks`, which need it: send the messages after this position again.
    after: Option<u64>,
}

/// Rebuild a projection, or republish a feed
///
/// For the server's admin key only. It is done when the projection's `rebuilding` is null.
#[utoipa::path(post, path = "/v1/projections/{name}/rebuild", operation_id = "rebuild_projection",
    params(("name" = ProjectionName, Path)), request_body = Rebuild, responses((status = 202)))]
pub(super) async fn rebuild(
    State(app): Shared,
    _: May<ManageProjections>,
    Segment(name): Segment,
    Body(Rebuild { after }): Body<Rebuild>,
) -> Result<StatusCode, Problem> {
    let unknown = |rule| Code::NotFound.because(format!("There is no such projection; {rule}"));
    let name: ProjectionName = name.parse().map_err(unknown)?;
    let progress = app.projector.progress().await?.into_iter().find(|progress| progress.name == name);
    let head = progress.ok_or_else(|| invalid("This node is not set up to use NATS."))?.head;
    let needs_after = matches!(name, ProjectionName::Nats | ProjectionName::Webhooks);
    match after {
        None => {
            require(!needs_after, "after: give the position after which to send again, or 0 for everything")?
        }
        Some(_) => require(!name.is_table(), "after: this is always rebuilt from the start")?,
    }
    let after = after.unwrap_or(0);
    require(after <= head.0.cast_unsigned(), format_args!("after: the ledger ends at position {head}"))?;
    app.projector.rebuild(name, Position(after.cast_signed())).await?;
    tracing::info!(projection = %name, after, "a rebuild was asked for");
    Ok(StatusCode::ACCEPTED)
}
