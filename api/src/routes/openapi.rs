//! The parts of the OpenAPI document that all routes share.

use std::sync::Arc;

use axum::{
    Json,
    routing::{MethodRouter, get},
};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, ObjectBuilder, Ref, Required, ResponseBuilder, Type,
        path::{ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use crate::{access::TENANT_HEADER, app::App, page::Limit, problem::Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "token-ledger", description = "Holds your users' OAuth tokens and refreshes them safely."),
    components(schemas(Problem, Limit))
)]
struct Outline;

pub(super) fn outline() -> openapi::OpenApi {
    let mut document = Outline::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document
}

pub(super) fn route(mut document: openapi::OpenApi) -> MethodRouter<Arc<App>> {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let problem =
        ResponseBuilder::new().description("A problem").content("application/problem+json", problem).build();
    let text = |name: &str, location, required, description: &str| {
        let parameter = ParameterBuilder::new().name(name).parameter_in(location).required(required);
        parameter
            .description(Some(description))
            .schema(Some(ObjectBuilder::new().schema_type(Type::String)))
            .build()
    };

    for (path, item) in &mut document.paths.paths {
        for operation in [&mut item.get, &mut item.put, &mut item.patch, &mut item.post, &mut item.delete]
            .into_iter()
            .flatten()
        {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
            if !path.starts_with("/v1/") {
                continue;
            }
            operation.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
            let parameters = operation.parameters.get_or_insert_default();
            parameters.push(
                text(TENANT_HEADER, ParameterIn::Header, Required::False, "For the server's admin key")
                    .into(),
            );
            for (name, description) in [("c", "A connection's name or id"), ("id", "An id")] {
                if path.contains(&format!("{{{name}}}")) {
                    parameters.push(text(name, ParameterIn::Path, Required::True, description).into());
                }
            }
        }
    }
    let document = Arc::new(document);
    get(async move || Json(document))
}
