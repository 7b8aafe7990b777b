//! What is derived from the events: the current token view, the incidents, the feeds and the owners' alerts.
//!
//! Each is a `Projection` on the one runner, which commits its cursor together with its output. Refresh
//! decisions never read any of them, so a projection that lags or fails delays no token. All SQL is in `store`,
//! and the types that it stores are in `model`.
//!
//! To add one, give it a [`ProjectionName`], implement `Projection` and start it in [`Projector::start`].

pub mod alerts;
mod error;
pub mod feed;
mod gauges;
pub mod incidents;
mod json;
mod model;
mod nats;
pub mod outcomes;
mod projection;
mod projector;
mod rebuild;
pub mod replay;
mod runner;
mod store;
#[cfg(test)]
mod testing;
pub mod view;

pub use self::{
    error::Error,
    model::projection::{Progress, ProjectionName},
    nats::{NatsCredentials, NatsNames, NatsProbe, NatsSettings, Served},
    projector::Projector,
};
