//! Incidents: what the events mean to the people who answer for a connection or a provider.

mod advice;
mod projection;
mod rules;

pub use self::advice::advise;
pub(crate) use self::{projection::Incidents, rules::effects};
pub use crate::{
    model::incident::{Evidence, Filter, Finding, Incident, IncidentStatus, Kind, Severity, Step},
    store::incidents::{catch_up, get, list},
};
