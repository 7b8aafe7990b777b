//! The rules of admission, with no I/O and no clock.

mod breaker;
mod health;
mod limits;
mod sender;
mod suspicion;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    breaker::{Entry, PROBE_PAUSE, PROBE_TIMEOUT, TRIAL_SPACING},
    health::{Health, trial_claim, unreported_outage},
    limits::{Party, RateWindow, has_room_to_wait, is_crowded_out},
    sender::{Demand, Sender},
    suspicion::Finality,
};
