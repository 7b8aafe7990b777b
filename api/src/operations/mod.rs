//! What the API and the console both do. Each function takes a caller with the permission that it needs, and knows
//! nothing of requests or responses.

pub(crate) mod connections;
pub(crate) mod details;
pub(crate) mod incidents;
pub(crate) mod providers;
pub(crate) mod resends;
