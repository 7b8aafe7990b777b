//! Routes for orchestrators and monitoring. They need no key, and show nothing of any tenant.

use axum::{extract::State, http::header, response::IntoResponse};

use crate::{app::Shared, problem::Problem};

/// Whether the process is running
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Whether this node can serve tokens
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = String)))]
pub(super) async fn readiness(State(app): Shared) -> Result<&'static str, Problem> {
    app.ledger.catch_up().await?;
    Ok("ready\n")
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
pub(super) async fn metrics(State(app): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.metrics.render())
}
