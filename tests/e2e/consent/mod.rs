//! Consent: from a link to a stored authorization.

mod exchange;
mod guards;
mod real_server;
mod stage;
