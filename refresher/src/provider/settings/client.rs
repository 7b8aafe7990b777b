//! The settings that say who we are and whom we trust.

use std::{path::Path, sync::Arc};

use ledger::Token;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::secret::{Secret, read_named_file};
use crate::provider::{
    credentials::{Credentials, Method},
    jwt::SigningKey,
    table::{Keys, SettingError, one_of, text},
};

#[derive(Clone, Copy)]
enum Style {
    Secret(fn(Token) -> Method),
    None,
    PrivateKeyJwt,
}

const STYLES: [(&str, Style); 5] = [
    ("basic", Style::Secret(Method::Basic)),
    ("basic_unencoded", Style::Secret(Method::BasicUnencoded)),
    ("post", Style::Secret(Method::Post)),
    ("none", Style::None),
    ("private_key_jwt", Style::PrivateKeyJwt),
];

/// The credentials, and the setting that holds their secret or key, in words that are safe to show.
pub fn credentials(keys: &mut Keys, config_dir: &Path) -> (Credentials, Option<String>) {
    let client_id = keys.get("client_id", text).unwrap_or_default();
    if client_id.is_empty() {
        keys.reject("client_id", "missing: set it to the id that the provider gave your app");
    }
    let style = keys.get("client_auth", one_of(&STYLES)).unwrap_or(Style::Secret(Method::Basic));
    let (secret, key) = (Secret::from_keys(keys, "client_secret"), Secret::from_keys(keys, "private_key"));
    let (key_id, audience) = (keys.get("private_key_id", text), keys.get("assertion_audience", text));
    let (setting, method) = match style {
        Style::None => (None, Ok(Method::None)),
        Style::Secret(method) => {
            (Some(secret.setting()), required(secret, config_dir, |text| Ok(method(text.into()))))
        }
        Style::PrivateKeyJwt => {
            let method =
                |pem: String| Ok(Method::PrivateKeyJwt { key: signing_key(&pem)?, key_id, audience });
            (Some(key.setting()), required(key, config_dir, method))
        }
    };
    let method = keys.check(method).unwrap_or(Method::None);
    if matches!(method, Method::BasicUnencoded(_)) && client_id.contains(':') {
        let fix = "`basic_unencoded` cannot send a `client_id` with a colon; use `basic` or `post`";
        keys.reject("client_auth", fix);
    }
    (Credentials { client_id, method }, setting)
}

pub fn private_roots(ca_file: &Path) -> Result<Arc<RootCertStore>, String> {
    let pem = read_named_file(ca_file)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    if roots.is_empty() { Err("the file holds no certificate in PEM form".into()) } else { Ok(roots.into()) }
}

fn required(
    secret: Secret<'_>,
    config_dir: &Path,
    method: impl FnOnce(String) -> Result<Method, String>,
) -> Result<Method, SettingError> {
    let name = secret.name;
    let missing =
        format!("missing: set `{name}_env`, `{name}_file` or `{name}`, or choose another `client_auth`");
    secret.parse(config_dir, method)?.ok_or(SettingError::new(name, missing))
}

fn signing_key(pem: &str) -> Result<SigningKey, &'static str> {
    SigningKey::from_pem(pem)
        .ok_or("expected an unencrypted PEM private key: RSA of 2048 to 4096 bits, or P-256")
}
