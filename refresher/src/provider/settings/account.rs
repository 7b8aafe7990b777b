//! The settings that say where a provider names the account.

use toml::Value;

use super::endpoints::Endpoints;
use crate::provider::{
    address::{Endpoint, Role},
    reply::{AccountFields, AccountSource, is_token_field},
    table::{Keys, SettingError, list, text},
};

const ID_CLAIMS: [&str; 1] = ["sub"];
const LABEL_CLAIMS: [&str; 3] = ["email", "preferred_username", "name"];

pub fn read(keys: &Keys, endpoints: &Endpoints, client_id: &str) -> Result<AccountFields, SettingError> {
    let (id, label) = (keys.get("account_id", list(path))?, keys.get("account_label", list(path))?);
    let source = match (endpoints.get(Role::Account), &id) {
        (Endpoint::At(_), _) => AccountSource::Lookup,
        (_, Some(_)) => AccountSource::TokenReply,
        (_, None) => AccountSource::IdToken { client_id: client_id.into() },
    };
    Ok(AccountFields {
        source,
        id: id.unwrap_or_else(|| ID_CLAIMS.map(str::to_owned).into()),
        label: label.unwrap_or_else(|| LABEL_CLAIMS.map(str::to_owned).into()),
    })
}

fn path(value: &Value) -> Result<String, String> {
    let path = text(value)?;
    if path.split(['.', '+']).any(is_token_field) {
        return Err(format!("remove `{path}`: an account never holds a token"));
    }
    Ok(path)
}
