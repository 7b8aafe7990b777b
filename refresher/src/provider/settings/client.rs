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
enum ClientAuth {
    Basic,
    BasicUnencoded,
    Post,
    None,
    PrivateKeyJwt,
}

pub fn credentials(keys: &Keys, config_dir: &Path) -> Result<Credentials, SettingError> {
    let missing_id =
        || SettingError::new("client_id", "missing: set it to the id that the provider gave your app");
    let client_id = keys.get("client_id", text)?.ok_or_else(missing_id)?;
    let styles = [
        ("basic", ClientAuth::Basic),
        ("basic_unencoded", ClientAuth::BasicUnencoded),
        ("post", ClientAuth::Post),
        ("none", ClientAuth::None),
        ("private_key_jwt", ClientAuth::PrivateKeyJwt),
    ];
    let client_secret = || secret(keys, "client_secret", config_dir, |text| Ok(Token::from(text)));
    let method = match keys.get("client_auth", one_of(&styles))?.unwrap_or(ClientAuth::Basic) {
        ClientAuth::Basic => Method::basic(&client_id, client_secret()?),
        ClientAuth::BasicUnencoded if client_id.contains(':') => {
            let fix = "`basic_unencoded` cannot send a `client_id` with a colon; use `basic` or `post`";
            return Err(SettingError::new("client_auth", fix));
        }
        ClientAuth::BasicUnencoded => Method::basic_unencoded(&client_id, client_secret()?),
        ClientAuth::Post => Method::Post { secret: client_secret()? },
        ClientAuth::None => Method::None,
        ClientAuth::PrivateKeyJwt => Method::PrivateKeyJwt {
            key: secret(keys, "private_key", config_dir, signing_key)?,
            key_id: keys.get("private_key_id", text)?,
            audience: keys.get("assertion_audience", text)?,
        },
    };
    Ok(Credentials::new(client_id, method))
}

/// Names the setting that the credentials were read from. A variable that was found is no misplaced secret.
pub fn secret_setting(keys: &Keys, credentials: &Credentials) -> Option<String> {
    let name = credentials.secret_kind()?;
    let (env_key, file_key) = (format!("{name}_env"), format!("{name}_file"));
    Some(match keys.value(&env_key).and_then(toml::Value::as_str) {
        Some(variable) => format!("`{env_key}` ({variable})"),
        None if keys.value(&file_key).is_some() => format!("`{file_key}`"),
        None => format!("`{name}`"),
    })
}

pub fn private_roots(keys: &Keys, config_dir: &Path) -> Result<Option<Arc<RootCertStore>>, SettingError> {
    keys.get("ca_file", |path| {
        let pem = read_named_file(&config_dir.join(text(path)?))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        if roots.is_empty() {
            Err("the file holds no certificate in PEM form".into())
        } else {
            Ok(roots.into())
        }
    })
}

/// From exactly one of `NAME_env`, `NAME_file` and `NAME`.
fn secret<T>(
    keys: &Keys,
    name: &str,
    config_dir: &Path,
    parse: impl Fn(String) -> Result<T, String>,
) -> Result<T, SettingError> {
    let (env_key, file_key) = (format!("{name}_env"), format!("{name}_file"));
    let [inline, variable, file] = [name, &env_key, &file_key].map(|key| keys.value(key).cloned());
    Secret { name, inline, variable, file }.parse(config_dir, parse)?.ok_or_else(|| {
        let fix = format!("set `{env_key}`, `{file_key}` or `{name}`, or choose another `client_auth`");
        SettingError::new(name, format!("missing: {fix}"))
    })
}

fn signing_key(pem: String) -> Result<Box<SigningKey>, String> {
    let expected = "expected an unencrypted PEM private key: RSA of 2048 to 4096 bits, or P-256";
    SigningKey::from_pem(&pem).map(Box::new).ok_or_else(|| expected.into())
}
