//! The real binary against real servers, judged by the provider's own record. Run with `tests/run`.
//!
//! A test waits for conditions and never for time. A scenario that does not depend on the store takes a
//! `Store` and is listed in its file's `on_both_stores!`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails, in its helpers too")]

#[macro_use]
mod support;

mod access;
mod bad_requests;
mod chaos;
mod commands;
mod connections;
mod consent;
mod consistency;
mod console;
mod database;
mod demo;
mod deployment;
mod disk;
mod feeds;
mod field_cases;
mod forensics;
mod integrity;
mod interruptions;
mod kept_json;
mod key_removal;
mod moving;
mod oauth_clients;
mod oidc_provider;
mod operations;
mod presets;
mod probe;
mod provider_answers;
mod real_providers;
mod recovery;
mod releases;
mod replays;
mod restore;
mod revocation;
mod secrets;
mod single_flight;
mod startup;
