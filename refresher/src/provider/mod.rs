//! Speaking to providers: their settings, the requests we send them, and what their replies mean.
//!
//! Providers differ only in data. To support another, add a file to `presets/` and its name to
//! `settings/preset.rs`.
//! Nothing that a provider says leaves this module, except as a token, a scope, an account or a listed `extra` field.

mod address;
mod client;
mod code;
mod compression;
mod consent;
mod credentials;
mod discovery;
mod dpop;
mod http;
mod jwt;
mod recovery;
mod refresh;
mod reply;
mod request;
mod scopes;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod token_status;

pub use self::{
    address::{is_loopback, require_https},
    client::{Grant, Provider, Site},
    dpop::dpop_proof,
    http::install_crypto,
    recovery::after_lost_reply,
    settings::{About, PresetSummary, Secret, presets, read_named_file},
    table::SettingError,
};
#[cfg(test)]
pub(crate) use self::{http::Http, reply::Reply, settings::Settings};
