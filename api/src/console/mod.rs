//! The console: pages drawn on the server, with no script.
//!
//! A page calls the API's `operations` as the key that signed in, so both follow the same rules. To add one, write
//! a handler that takes a `Session` (or a `Submitted` form, to change something) and a template that extends
//! `frame.html`, and list it in [`routes`].

mod chart;
mod connections;
mod forms;
mod frame;
mod health;
mod html;
mod incidents;
mod session;
mod sign_in;
mod store;
mod timeline;

use std::sync::Arc;

use axum::{
    Extension, Router,
    http::header,
    middleware::map_response,
    response::Redirect,
    routing::{any, get, post},
};
use projector::incidents::IncidentStatus;

use self::html::{HOME, SIGN_IN, finish};
use crate::{app::App, problem::Code};

const STYLE: &str = include_str!("../../templates/console.css");
const ICON: &str = include_str!("../../templates/icon.svg");

pub(crate) fn routes() -> Router<Arc<App>> {
    let step = |to| post(incidents::take_step).layer(Extension(to));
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
        .route("/console/incidents/{id}/acknowledge", step(IncidentStatus::Acknowledged))
        .route("/console/incidents/{id}/resolve", step(IncidentStatus::Resolved))
        .route(SIGN_IN, get(sign_in::form).post(sign_in::submit))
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
