//! The API's handlers, and the one list of their routes.

mod amendments;
mod authorizations;
mod connections;
mod consent;
mod events;
mod feed;
mod import;
mod incidents;
mod keys;
mod monitoring;
mod oauth;
mod openapi;
mod projections;
mod providers;
mod resolve;
mod search;
mod tokens;
mod trace;

use std::sync::Arc;

use axum::{Extension, Router, routing::get};
use utoipa_axum::{
    router::{OpenApiRouter, UtoipaMethodRouterExt},
    routes,
};

use self::{
    consent::{browser, links},
    feed::Streams,
};
use crate::{app::App, problem::Code};

pub(crate) fn all(app: Arc<App>, max_streams: usize) -> Router {
    let streams = Streams::start(app.ledger.clone(), max_streams, app.stopping.clone());
    let routes = OpenApiRouter::with_openapi(openapi::outline())
        .routes(routes!(tokens::token))
        .routes(routes!(tokens::refresh))
        .routes(routes!(tokens::proof))
        .routes(routes!(authorizations::put, amendments::patch, connections::show, connections::delete))
        .routes(routes!(connections::list))
        .routes(routes!(connections::revoke))
        .routes(routes!(connections::activate))
        .routes(routes!(resolve::one))
        .routes(routes!(resolve::many))
        .routes(routes!(events::of_connection))
        .routes(routes!(incidents::list))
        .routes(routes!(incidents::show))
        .routes(routes!(incidents::acknowledge))
        .routes(routes!(incidents::resolve))
        .routes(routes!(search::search))
        .routes(routes!(trace::trace))
        .routes(routes!(import::activate))
        .routes(routes!(oauth::token))
        .routes(routes!(links::create))
        .routes(routes!(links::show))
        .routes(routes!(links::confirm))
        .routes(routes!(projections::list))
        .routes(routes!(projections::rebuild))
        .routes(routes!(feed::read).layer(Extension(streams)))
        .routes(routes!(import::import).layer(Extension(import::budget())))
        .routes(routes!(keys::create, keys::list))
        .routes(routes!(keys::remove))
        .routes(routes!(providers::list))
        .routes(routes!(monitoring::health))
        .routes(routes!(monitoring::readiness))
        .routes(routes!(monitoring::metrics));
    let (router, document) = routes.split_for_parts();
    router
        .route("/openapi.json", openapi::route(document))
        .route("/connect/{secret}", get(browser::open))
        .route("/callback/{provider}", get(browser::callback))
        .merge(crate::console::routes())
        .fallback(async || Code::NotFound.because("There is no such route. /openapi.json lists them."))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("See the Allow header."))
        .with_state(app)
}
