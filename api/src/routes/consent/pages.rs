//! What a user sees of us. Every word is a constant, so nothing that a provider or a visitor sends can appear.

use axum::{
    http::{HeaderName, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use refresher::{Refusal, consent::ConsentFailure};
use url::Url;

/// The address holds a link's secret or a code, so it is never passed on.
const HEADERS: [(HeaderName, &str); 3] = [
    (header::REFERRER_POLICY, "no-referrer"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

pub(super) enum Page {
    Connected,
    Failed(ConsentFailure),
    Working,
    Gone,
    Unexpected,
    Unavailable,
}

impl Page {
    fn content(&self) -> (StatusCode, &'static str, &'static str) {
        match self {
            Self::Connected => {
                (StatusCode::OK, "Connected", "Your account is connected. You can close this tab.")
            }
            Self::Failed(failure) => (StatusCode::BAD_REQUEST, "Not connected", failure.advice()),
            Self::Working => {
                (StatusCode::ACCEPTED, "Connecting", "Waiting for the provider. This page reloads itself.")
            }
            Self::Gone => (
                StatusCode::GONE,
                "This link no longer works",
                "It has been used or has expired. Go back to the application for a new one.",
            ),
            Self::Unexpected => (
                StatusCode::BAD_REQUEST,
                "This browser did not start here",
                "Open your link again, and finish in the same browser, with cookies allowed.",
            ),
            Self::Unavailable => {
                (StatusCode::SERVICE_UNAVAILABLE, "Not available just now", "Reload this page in a moment.")
            }
        }
    }
}

impl From<Refusal> for Page {
    fn from(refusal: Refusal) -> Self {
        tracing::warn!(%refusal, "cannot go on with a consent");
        Self::Unavailable
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let (status, title, text) = self.content();
        let text: String = (text.split('`').zip(["", "code"].into_iter().cycle()))
            .map(
                |(part, tag)| if tag.is_empty() { part.to_owned() } else { format!("<{tag}>{part}</{tag}>") },
            )
            .collect();
        let reload = matches!(self, Self::Working).then_some([(header::REFRESH, "2")]);
        let html = format!(include_str!("page.html"), title = title, text = text);
        (status, HEADERS, reload, Html(html)).into_response()
    }
}

pub(super) fn redirect(url: &Url) -> Response {
    (HEADERS, Redirect::to(url.as_str())).into_response()
}
