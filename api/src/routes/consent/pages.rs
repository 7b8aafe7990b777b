//! What an application's user sees of us: plain words, and a way on. Advice for developers is in the API.

use askama::Template;
use axum::{
    http::{HeaderName, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use refresher::{Refusal, consent::ConsentFailure};
use url::Url;

use crate::consent_settings::Application;

/// The address holds a link's secret or a code, so it is never passed on.
const HEADERS: [(HeaderName, &str); 3] = [
    (header::REFERRER_POLICY, "no-referrer"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Page {
    Connected,
    Failed(ConsentFailure),
    Working,
    /// This browser has answered once already, and now brings another answer.
    AlreadyUsed,
    Gone,
    Unexpected,
    Unavailable,
}

/// Whom a page is about, as far as that is known.
#[derive(Default)]
pub(super) struct Context {
    pub application: Application,
    pub provider: Option<String>,
    pub account: Option<String>,
    pub try_again: Option<Url>,
    pub return_url: Option<Url>,
}

#[derive(Template)]
#[template(path = "consent.html")]
struct Rendered<'a> {
    application: Option<&'a str>,
    title: &'static str,
    text: String,
    /// The account is that of an earlier answer than the one just given.
    is_repeat: bool,
    account: Option<&'a str>,
    buttons: Vec<(String, &'a Url)>,
}

impl Page {
    fn heading(self) -> (StatusCode, &'static str) {
        match self {
            Self::Connected => (StatusCode::OK, "Connected"),
            Self::Failed(_) => (StatusCode::BAD_REQUEST, "Not connected"),
            Self::Working => (StatusCode::ACCEPTED, "Connecting"),
            Self::AlreadyUsed => (StatusCode::GONE, "Nothing was changed"),
            Self::Gone => (StatusCode::GONE, "This link no longer works"),
            Self::Unexpected => (StatusCode::BAD_REQUEST, "This browser did not start here"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "Not available just now"),
        }
    }

    fn text(self, application: &str, provider: &str) -> String {
        use ConsentFailure::*;
        let start_again = format!("Go back to {application} and start again.");
        match self {
            Self::Connected => {
                format!("Your account at {provider} is connected to {application}. You can close this tab.")
            }
            Self::Working => format!("Waiting for {provider}. This page reloads itself."),
            Self::AlreadyUsed => {
                format!(
                    "This link works once, and your first answer stands. To change that, go back to {application}."
                )
            }
            Self::Gone => {
                format!("It has been used or has expired, or the connection has changed since. {start_again}")
            }
            Self::Unexpected => {
                "Open your link again, and finish in the same browser, with cookies allowed.".into()
            }
            Self::Unavailable => "Reload this page in a moment.".into(),
            Self::Failed(AccessDenied) => {
                format!("You did not give {application} access at {provider}. Nothing was changed.")
            }
            Self::Failed(AccountMismatch) => format!(
                "This is not the account at {provider} that is connected to {application}, so nothing was changed. \
                 Sign in there with that account, then go back to {application} and start again."
            ),
            Self::Failed(NameMismatch) => format!("This link was made for someone else. {start_again}"),
            Self::Failed(Expired) => format!("This took too long, and the link has expired. {start_again}"),
            Self::Failed(ProviderUnavailable | NotStored) => {
                format!(
                    "Connecting to {provider} did not work just now. Go back to {application} and try again later."
                )
            }
            Self::Failed(NoRefreshToken | KnownToken) => format!(
                "Your earlier connection is in the way. In your settings at {provider}, remove the access that you \
                 gave to {application}, then go back and start again."
            ),
            Self::Failed(InvalidScope | InvalidClient | RequestRefused | WrongIssuer | CodeRefused) => {
                format!(
                    "There is a fault in how {application} is set up for {provider}. You did nothing wrong. Please tell \
                 its support."
                )
            }
        }
    }

    pub fn show(self, context: &Context) -> Response {
        let back_url = context.return_url.as_ref().or(context.application.url.as_ref());
        let name = context.application.name.as_deref().or_else(|| back_url?.host_str());
        let (application, provider) = (name.unwrap_or("the application"), context.provider.as_deref());
        let try_again = context.try_again.iter().map(|url| ("Try again".to_owned(), url));
        let back_url =
            back_url.filter(|_| self != Self::Working).map(|url| (format!("Back to {application}"), url));
        let (status, title) = self.heading();
        let page = Rendered {
            application: name,
            title,
            text: self.text(application, provider.unwrap_or("the other service")),
            is_repeat: self == Self::AlreadyUsed,
            account: context.account.as_deref(),
            buttons: try_again.chain(back_url).collect(),
        };
        let reload = (self == Self::Working).then_some([(header::REFRESH, "2")]);
        (status, HEADERS, reload, Html(page.render().unwrap_or_else(|_| title.to_owned()))).into_response()
    }
}

impl From<Refusal> for Page {
    fn from(refusal: Refusal) -> Self {
        tracing::warn!(%refusal, "cannot go on with a consent");
        Self::Unavailable
    }
}

pub(super) fn redirect(url: &Url) -> Response {
    (HEADERS, Redirect::to(url.as_str())).into_response()
}
