//! The files and variables that a config names. No error quotes a value, which may be a misplaced secret.

use std::{env, fs::File, io::Read, path::Path};

use toml::Value;

use crate::provider::table::{Keys, SettingError, text};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What a table has under `NAME`, `NAME_env` and `NAME_file`.
pub struct Secret<'a> {
    pub name: &'a str,
    pub inline: Option<Value>,
    pub variable: Option<Value>,
    pub file: Option<Value>,
}

impl<'a> Secret<'a> {
    pub(super) fn from_keys(keys: &mut Keys, name: &'a str) -> Self {
        let mut get = |suffix| keys.get(&format!("{name}{suffix}"), |value| Ok(value.clone()));
        Self { name, inline: get(""), variable: get("_env"), file: get("_file") }
    }

    /// Names the key that is set. Show it only once the secret has been read, which proves the variable's name.
    pub(super) fn setting(&self) -> String {
        match (self.variable.as_ref().and_then(Value::as_str), &self.file) {
            (Some(variable), _) => format!("`{}_env` ({variable})", self.name),
            (None, Some(_)) => format!("`{}_file`", self.name),
            (None, None) => format!("`{}`", self.name),
        }
    }

    /// From the one key that is set, if any is.
    pub fn read<T: From<String>>(self, config_dir: &Path) -> Result<Option<T>, SettingError> {
        self.parse(config_dir, |secret| Ok(secret.into()))
    }

    pub(super) fn parse<T>(
        self,
        config_dir: &Path,
        parse: impl FnOnce(String) -> Result<T, String>,
    ) -> Result<Option<T>, SettingError> {
        let name = self.name;
        let (suffix, secret) = match (self.variable, self.file, self.inline) {
            (None, None, None) => return Ok(None),
            (Some(variable), None, None) => ("_env", from_env(&variable)),
            (None, Some(path), None) => ("_file", from_file(&path, config_dir)),
            (None, None, Some(inline)) => ("", text(&inline)),
            _ => ("", Err(format!("keep only one of `{name}`, `{name}_env` and `{name}_file`"))),
        };
        secret
            .and_then(parse)
            .map(Some)
            .map_err(|problem| SettingError::new(format!("{name}{suffix}"), problem))
    }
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

/// Without the byte order mark and the last line's end, which editors add.
fn from_file(path: &Value, config_dir: &Path) -> Result<String, String> {
    let content = read_named_file(&config_dir.join(text(path)?))?;
    match content.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => Err("the file is empty".into()),
        secret => Ok(secret.into()),
    }
}

/// The whole of a key, a certificate or a secret. The error says the fix.
pub fn read_named_file(path: &Path) -> Result<String, String> {
    let mut content = String::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut content)) {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => Ok(content),
        Ok(_) => Err(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)),
        Err(error) => Err(format!("cannot read the file: {error}; a relative path starts beside the config")),
    }
}
