//! The types that projections and the store share. Nothing here does I/O.

pub(crate) mod incident;
pub(crate) mod outcomes;
pub(crate) mod projection;
pub(crate) mod view;
