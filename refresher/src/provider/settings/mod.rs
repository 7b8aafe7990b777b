//! A `[providers.NAME]` table, checked once so that no request has to.

mod account;
mod client;
mod consent;
mod contract;
mod endpoints;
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
    revocation::Revocation,
};
pub use self::{
    endpoints::Endpoints,
    preset::{About, Preset, PresetSummary, presets},
    secret::{Secret, read_named_file},
};
use super::{
    address::Params,
    credentials::Credentials,
    reply::{Dialect, read_rules},
    request::{Encoding, TOKEN_FIELDS},
    table::{Keys, SettingError, flag, list, one_of, params_besides, text, text_table},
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
        let mut keys = Keys::new(table);
        let settings = Self::from_keys(&mut keys, config_dir);
        keys.finish().map(|()| settings)
    }

    fn from_keys(keys: &mut Keys, config_dir: &Path) -> Self {
        let preset = keys.get("preset", |value| Preset::named(&text(value)?));
        if let Some(preset) = preset {
            keys.table = preset.under(keys.table.clone());
        }
        let (contract, limits, endpoints) = (contract(keys), limits(keys), Endpoints::read(keys));
        let (credentials, secret_setting) = client::credentials(keys, config_dir);
        Self {
            preset: preset.map(|preset| preset.name),
            title: keys.get("title", text),
            private_roots: keys.get("ca_file", |path| client::private_roots(&config_dir.join(text(path)?))),
            revocation: Revocation::read(keys, &credentials),
            dpop: keys.get("dpop", flag).unwrap_or_default(),
            encoding: keys.get("body_encoding", one_of(&Encoding::NAMES)).unwrap_or_default(),
            refresh_params: keys.get("refresh_params", params_besides(TOKEN_FIELDS)).unwrap_or_default(),
            refresh_scopes: keys.get("refresh_scopes", consent::scopes).unwrap_or_default(),
            headers: keys.get("headers", headers).unwrap_or_default(),
            consent: Consent::read(keys),
            dialect: Dialect {
                rules: read_rules(keys, "errors"),
                extra: keys.get("extra", list(extra_field)).unwrap_or_default(),
                account: account::read(keys, &endpoints, &credentials.client_id),
                expires_only_if_stated: keys.get("expires_only_if_stated", flag).unwrap_or_default(),
                client_secret: credentials.secret().cloned(),
            },
            contract,
            limits,
            endpoints,
            credentials,
            secret_setting,
        }
    }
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
