//! The settings that say how a user is asked for consent.

use std::collections::BTreeMap;

use toml::Value;

use crate::provider::{
    address::Params,
    reply::is_token_field,
    request::{AUTHORIZE_FIELDS, CODE_FIELDS, TOKEN_FIELDS},
    scopes::ScopeReports,
    table::{Keys, flag, list, one_of, params_besides, text},
};

pub struct Consent {
    pub scopes: Vec<String>,
    pub required_scopes: Vec<String>,
    /// The required scopes, asked for alone, would then narrow the grant.
    pub no_scope_means_all: bool,
    pub scope_separator: &'static str,
    pub scope_reports: ScopeReports,
    pub pkce: bool,
    pub shared_accounts: bool,
    pub authorize_params: Params,
    pub code_params: Params,
    pub callback_extra: Vec<String>,
    /// The callback's field that names a server among the `regions`.
    pub callback_region: Option<String>,
    pub response_issuer: Option<String>,
}

impl Consent {
    pub(super) fn read(keys: &mut Keys) -> Self {
        let code_fields = [TOKEN_FIELDS, CODE_FIELDS].concat();
        Self {
            scopes: keys.get("scopes", scopes).unwrap_or_default(),
            required_scopes: keys.get("required_scopes", scopes).unwrap_or_default(),
            no_scope_means_all: keys.get("no_scope_means_all", flag).unwrap_or_default(),
            scope_separator: keys.get("scope_separator", separator).unwrap_or(" "),
            scope_reports: ScopeReports {
                aliases: keys.get("scope_aliases", aliases).unwrap_or_default(),
                unreported: keys.get("unreported_scopes", scopes).unwrap_or_default(),
            },
            shared_accounts: keys.get("shared_accounts", flag).unwrap_or_default(),
            pkce: keys.get("pkce", flag).unwrap_or(!keys.is_off("pkce")),
            authorize_params: keys
                .get("authorize_params", params_besides(AUTHORIZE_FIELDS))
                .unwrap_or_default(),
            code_params: keys.get("code_params", params_besides(&code_fields)).unwrap_or_default(),
            callback_extra: keys.get("callback_extra", list(callback_field)).unwrap_or_default(),
            callback_region: keys.get("callback_region", callback_field),
            response_issuer: keys.get("response_issuer", text),
        }
    }
}

pub(super) fn scopes(value: &Value) -> Result<Vec<String>, String> {
    Ok(list(text)(value)?.join(" ").split_whitespace().map(str::to_owned).collect())
}

fn aliases(value: &Value) -> Result<BTreeMap<String, Vec<String>>, String> {
    let table = value.as_table().ok_or(r#"expected a table, such as { "read_*" = "write_*" }"#)?;
    table.iter().map(|(asked, reported)| Ok((asked.clone(), scopes(reported)?))).collect()
}

fn separator(value: &Value) -> Result<&'static str, String> {
    one_of(&[(" ", " "), (",", ",")])(value).map_err(|_| r#"expected " " or ",""#.into())
}

pub(super) fn extra_field(value: &Value) -> Result<String, String> {
    let name = text(value)?;
    if is_token_field(&name) {
        Err(format!("remove `{name}`: `extra` never holds a token"))
    } else {
        Ok(name)
    }
}

fn callback_field(value: &Value) -> Result<String, String> {
    match extra_field(value)? {
        name if name == "code" || name == "state" => {
            Err(format!("remove `{name}`, which is part of the protocol"))
        }
        name => Ok(name),
    }
}
