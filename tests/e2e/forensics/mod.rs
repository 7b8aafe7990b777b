//! forensics.
