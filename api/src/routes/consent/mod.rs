//! Consent: the application's routes for links, and the two that a user's browser visits.

pub(super) mod browser;
pub(super) mod links;
mod pages;
