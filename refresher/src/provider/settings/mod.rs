//! A `[providers.NAME]` table, checked once so that no request has to.

mod account;
mod client;
mod consent;
mod contract;
mod endpoints;
mod keys;
mod preset;
mod revocation;
mod secret;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rustls::RootCertStore;
use toml::{Table, Value};

use self::{
    consent::{Consent, extra_field},
    contract::{contract, limits},
    keys::KEYS,
    revocation::Revocation,
};
pub use self::{
    endpoints::Endpoints,
    preset::{Preset, PresetSummary, presets},
    secret::{Secret, read_named_file},
};
use super::{
    address::Params,
    credentials::Credentials,
    reply::{Dialect, read_rules},
    request::{Encoding, check_refresh_params},
    table::{Keys, SettingError, flag, list, one_of, text, text_table},
};
use crate::{Contract, Limits};

pub struct Settings {
    pub preset: Option<&'static str>,
    pub title: Option<String>,
    pub endpoints: Endpoints,
    pub private_roots: Option<Arc<RootCertStore>>,
    pub credentials: Credentials,
    pub secret_setting: Option<String>,
    pub dpop: bool,
    pub encoding: Encoding,
    pub refresh_params: Params,
    pub refresh_scopes: Vec<String>,
    pub revocation: Revocation,
    pub headers: HeaderMap,
    pub dialect: Dialect,
    pub consent: Consent,
    /// Without the `can_` fields, which follow from the endpoints.
    pub contract: Contract,
    pub limits: Limits,
}

impl Settings {
    pub fn read(table: Table, config_dir: &Path) -> Result<Self, SettingError> {
        let own = Keys::new(table.clone(), KEYS)?;
        let preset = own.get("preset", |value| Preset::named(&text(value)?))?;
        let keys = match preset {
            Some(preset) => Keys::new(preset.under(table), KEYS)?,
            None => own,
        };
        let (contract, limits, endpoints) = (contract(&keys)?, limits(&keys)?, Endpoints::read(&keys)?);
        let credentials = client::credentials(&keys, config_dir)?;
        let account = account::read(&keys, &endpoints, credentials.client_id())?;
        Ok(Self {
            preset: preset.map(|preset| preset.name),
            title: keys.get("title", text)?,
            contract,
            limits,
            endpoints,
            private_roots: client::private_roots(&keys, config_dir)?,
            secret_setting: client::secret_setting(&keys, &credentials),
            revocation: Revocation::read(&keys, &credentials)?,
            credentials,
            dpop: keys.get("dpop", flag)?.unwrap_or_default(),
            encoding: keys.get("body_encoding", one_of(&Encoding::NAMES))?.unwrap_or_default(),
            refresh_params: keys.get("refresh_params", refresh_params)?.unwrap_or_default(),
            refresh_scopes: keys.get("refresh_scopes", consent::scopes)?.unwrap_or_default(),
            headers: keys.get("headers", headers)?.unwrap_or_default(),
            consent: Consent::read(&keys)?,
            dialect: Dialect {
                rules: read_rules(&keys, "errors")?,
                extra: keys.get("extra", list(extra_field))?.unwrap_or_default(),
                account,
                expires_only_if_stated: keys.get("expires_only_if_stated", flag)?.unwrap_or_default(),
            },
        })
    }
}

fn refresh_params(value: &Value) -> Result<Params, String> {
    let params = text_table(value)?;
    check_refresh_params(&params).map(|()| params)
}

fn headers(value: &Value) -> Result<HeaderMap, String> {
    const OURS: [&str; 7] = [
        "accept-encoding",
        "authorization",
        "content-length",
        "content-type",
        "dpop",
        "host",
        "transfer-encoding",
    ];
    let header = |(name, value): (String, String)| {
        let name = HeaderName::try_from(name).map_err(|_| "a name is not valid for an HTTP header")?;
        if OURS.contains(&name.as_str()) {
            return Err(format!("remove `{name}`, which is part of the protocol"));
        }
        let mut value =
            HeaderValue::try_from(value).map_err(|_| format!("`{name}` must be one line of text"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    text_table(value)?.into_iter().map(header).collect()
}
