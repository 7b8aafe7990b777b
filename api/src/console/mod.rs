//! The console: pages drawn on the server, with no script.
//!
//! A page calls the API's own handlers as the key that signed in, so both follow the same rules. To add one, write
//! a handler that takes a `Session` (or a `Submitted` form, to change something) and a template that extends
//! `frame.html`, and list it in [`routes`].

mod chart;
mod connections;
mod forms;
mod frame;
mod health;
mod incidents;
mod session;
mod sign_in;
mod timeline;

use std::sync::Arc;

use askama::Template;
use axum::{
    Router,
    body::to_bytes,
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::map_response,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{any, get, post},
};
use serde::Deserialize;

use crate::{App, problem::Code};

const HOME: &str = "/console";
const STYLE: &str = include_str!("../../templates/console.css");
const ICON: &str = include_str!("../../templates/icon.svg");

const PRECAUTIONS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a browser would not say where our own forms come from.
    (header::REFERRER_POLICY, "same-origin"),
];

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(HOME, get(health::overview))
        .route("/console/", get(async || Redirect::permanent(HOME)))
        .route("/console/providers", get(health::providers))
        .route("/console/connections", get(connections::list))
        .route("/console/connections/{c}", get(connections::show))
        .route("/console/connections/{c}/resend", post(connections::resend))
        .route("/console/connections/{c}/revoke", post(connections::revoke))
        .route("/console/incidents", get(incidents::list))
        .route("/console/incidents/{id}", get(incidents::show))
        .route("/console/incidents/{id}/acknowledge", post(incidents::acknowledge))
        .route("/console/incidents/{id}/resolve", post(incidents::resolve))
        .route("/console/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/tenant", post(sign_in::choose_tenant))
        .route("/console/console.css", get(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .route("/console/icon.svg", get(([(header::CONTENT_TYPE, "image/svg+xml")], ICON)))
        .route("/console/{*rest}", any(async || Code::NotFound.because("There is no such page.")))
        .method_not_allowed_fallback(async || {
            Code::MethodNotAllowed.because("This address cannot be used so.")
        })
        .layer(map_response(finish))
}

fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

/// One of the API's problem documents.
#[derive(Deserialize, Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    title: String,
    detail: String,
}

/// Shows a problem as a page, wherever it arose, and adds the precautions.
async fn finish(mut response: Response) -> Response {
    if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/problem+json") {
        let status = response.status();
        let document = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
        let page = serde_json::from_slice::<ProblemPage>(&document).map(|page| render(&page));
        response = (status, page.unwrap_or_default()).into_response();
    }
    response.headers_mut().extend(PRECAUTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
