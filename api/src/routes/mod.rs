mod amendments;
mod authorizations;
mod connections;
mod consent;
mod events;
mod feed;
mod forensics;
mod import;
mod incidents;
mod keys;
mod monitoring;
mod oauth;
mod openapi;
mod projections;
mod providers;
mod resolve;
mod tokens;

use std::sync::Arc;

use axum::Router;
use utoipa_axum::routes;

pub(crate) use self::feed::Streams;
use crate::{
    app::{App, Routes},
    problem::Code,
};

pub(crate) fn all(app: Arc<App>, streams: Arc<Streams>) -> Router {
    let routes = Routes::with_openapi(openapi::outline())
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
        .merge(incidents::routes())
        .merge(feed::routes(streams))
        .merge(forensics::routes())
        .merge(import::routes())
        .merge(oauth::routes())
        .merge(consent::routes())
        .merge(projections::routes())
        .routes(routes!(keys::create, keys::list))
        .routes(routes!(keys::remove))
        .routes(routes!(providers::list))
        .routes(routes!(monitoring::health))
        .routes(routes!(monitoring::readiness))
        .routes(routes!(monitoring::metrics));
    let (router, document) = routes.split_for_parts();
    router
        .route("/openapi.json", openapi::route(document))
        .merge(crate::console::routes())
        .fallback(async || Code::NotFound.because("There is no such route. /openapi.json lists them."))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("See the Allow header."))
        .with_state(app)
}
