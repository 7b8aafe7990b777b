//! The settings that say who we are and whom we trust, and the files and variables that they name.

use std::{env, fs::File, io::Read, path::Path, sync::Arc};

use ledger::Token;
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use toml::Value;

use super::keys::{Keys, SettingError, one_of, text};
use crate::provider::{
    credentials::{Credentials, Method},
    jwt::SigningKey,
};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
enum ClientAuth {
    Basic,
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
        ("post", ClientAuth::Post),
        ("none", ClientAuth::None),
        ("private_key_jwt", ClientAuth::PrivateKeyJwt),
    ];
    let client_secret = || secret(keys, "client_secret", config_dir, |text| Ok(Token::from(text)));
    let method = match keys.get("client_auth", one_of(&styles))?.unwrap_or(ClientAuth::Basic) {
        ClientAuth::Basic => Method::basic(&client_id, client_secret()?),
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

pub fn private_roots(keys: &Keys, config_dir: &Path) -> Result<Option<Arc<RootCertStore>>, SettingError> {
    keys.get("ca_file", |path| {
        let pem = from_file(path, config_dir)?;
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
    let given: Vec<_> = [&env_key, &file_key, name].into_iter().filter(|key| keys.has(key)).collect();
    let secret = match given[..] {
        [] => None,
        [key] if key == env_key => keys.get(key, |variable| parse(from_env(variable)?))?,
        [key] if key == file_key => keys.get(key, |path| parse(from_file(path, config_dir)?))?,
        [key] => keys.get(key, |inline| parse(text(inline)?))?,
        [key, other, ..] => {
            return Err(SettingError::new(key, format!("`{other}` is set too; keep only one")));
        }
    };
    secret.ok_or_else(|| {
        let fix = format!("set `{env_key}`, `{file_key}` or `{name}`, or choose another `client_auth`");
        SettingError::new(name, format!("missing: {fix}"))
    })
}

fn from_env(variable: &Value) -> Result<String, String> {
    let name = text(variable)?;
    env::var(&name).ok().filter(|secret| !secret.is_empty()).ok_or_else(|| {
        // Anything that does not look like a variable's name may be the secret itself.
        let is_name = |b: u8| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_';
        if name.bytes().all(is_name) && (name.len() < 16 || name.contains('_')) {
            format!("the environment variable {name} is empty or not set; set it to the secret")
        } else {
            "no such environment variable is set; give the variable's name, not its value".into()
        }
    })
}

fn from_file(path: &Value, config_dir: &Path) -> Result<String, String> {
    let mut content = String::new();
    File::open(config_dir.join(text(path)?))
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut content))
        .map_err(|error| {
            format!("cannot read the file: {error}; a relative path starts beside the config")
        })?;
    content.truncate(content.trim_end_matches(['\r', '\n']).len());
    if content.is_empty() { Err("the file is empty".into()) } else { Ok(content) }
}

fn signing_key(pem: String) -> Result<Box<SigningKey>, String> {
    let expected = "expected an unencrypted PEM private key: RSA of 2048 to 4096 bits, or P-256";
    SigningKey::from_pem(&pem).map(Box::new).ok_or_else(|| expected.into())
}
