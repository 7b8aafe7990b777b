//! The settings that say how a user is asked for consent.

use toml::Value;

use super::keys::{Keys, SettingError, list, one_of, text, text_table};
use crate::provider::{
    address::Params,
    request::{check_authorize_params, check_code_params},
};

pub struct Consent {
    pub scopes: Vec<String>,
    pub required_scopes: Vec<String>,
    pub scope_separator: &'static str,
    pub authorize_params: Params,
    pub code_params: Params,
    pub callback_extra: Vec<String>,
    pub response_issuer: Option<String>,
}

impl Consent {
    pub(super) fn read(keys: &Keys) -> Result<Self, SettingError> {
        let params = |key, check: fn(&Params) -> Result<(), String>| {
            let read = |value: &Value| text_table(value).and_then(|params| check(&params).map(|()| params));
            keys.get(key, read).map(Option::unwrap_or_default)
        };
        Ok(Self {
            scopes: keys.get("scopes", scopes)?.unwrap_or_default(),
            required_scopes: keys.get("required_scopes", scopes)?.unwrap_or_default(),
            scope_separator: keys.get("scope_separator", separator)?.unwrap_or(" "),
            authorize_params: params("authorize_params", check_authorize_params)?,
            code_params: params("code_params", check_code_params)?,
            callback_extra: keys.get("callback_extra", list(callback_field))?.unwrap_or_default(),
            response_issuer: keys.get("response_issuer", text)?,
        })
    }
}

fn scopes(value: &Value) -> Result<Vec<String>, String> {
    Ok(list(text)(value)?.join(" ").split_whitespace().map(str::to_owned).collect())
}

fn separator(value: &Value) -> Result<&'static str, String> {
    one_of(&[(" ", " "), (",", ",")])(value).map_err(|_| r#"expected " " or ",""#.into())
}

fn callback_field(value: &Value) -> Result<String, String> {
    match super::extra_field(value)? {
        name if name == "code" || name == "state" => {
            Err(format!("remove `{name}`, which is part of the protocol"))
        }
        name => Ok(name),
    }
}
