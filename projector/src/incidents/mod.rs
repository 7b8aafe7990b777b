//! Incidents: what the events mean to the people who answer for a connection or a provider.

mod advice;
mod projection;
mod query;
mod rules;

pub use self::{
    advice::advise,
    query::{catch_up, get, list},
};
pub(crate) use self::{
    projection::Incidents,
    rules::{RELEVANT, effects},
};
pub use crate::model::incident::{Evidence, Filter, Finding, Incident, IncidentStatus, Kind, Severity, Step};
