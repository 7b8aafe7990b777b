//! The HTTP API and the console.
//!
//! A handler extracts its caller and its input, looks up through `access`, acts, and renders. What both the API and
//! the console do is a function in `operations`.
//!
//! To add a route, write its handler in `routes`, with a `May<…>` parameter that names the permission it needs, and
//! list it in `routes::all`. That also puts it in the OpenAPI document.

mod access;
mod app;
mod bodies;
mod consent_settings;
mod console;
mod cookies;
mod http;
mod input;
mod operations;
mod page;
mod problem;
mod routes;
mod server;
mod tls;
mod worker;

pub use self::{
    app::App,
    consent_settings::{Application, ConsentSettings},
    http::REQUEST_TIMEOUT,
    server::{DEFAULT_MAX_CONNECTIONS, Listener, serve},
    tls::{Tls, TlsError},
    worker::WorkerThread,
};
