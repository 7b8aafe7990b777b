//! Consent: the application's routes for links, and the two that a user's browser visits.

mod browser;
mod links;
mod pages;

use axum::routing::get;
use utoipa_axum::routes;

use crate::app::Routes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(links::create))
        .routes(routes!(links::show))
        .routes(routes!(links::confirm))
        .route("/connect/{secret}", get(browser::open))
        .route("/callback/{provider}", get(browser::callback))
}
