//! Turning pages and problems into responses.

use askama::Template;
use axum::{
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};

use crate::problem::Problem;

pub(super) const HOME: &str = "/console";
pub(super) const SIGN_IN: &str = "/console/sign-in";

const SECURITY_HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a browser would not say where our own forms come from.
    (header::REFERRER_POLICY, "same-origin"),
];

pub(super) fn render(page: &impl Template) -> Response {
    page.render().map(Html).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    title: &'static str,
    detail: String,
}

/// Shows a problem as a page, wherever it arose, and adds the security headers.
pub(super) async fn finish(mut response: Response) -> Response {
    if let Some(Problem { title, detail, .. }) = response.extensions_mut().remove() {
        response = (response.status(), render(&ProblemPage { title, detail })).into_response();
    }
    response
        .headers_mut()
        .extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
