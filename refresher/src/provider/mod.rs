//! Speaking to providers.
