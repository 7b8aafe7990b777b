//! The settings that say where a provider names the account.

use toml::Value;

use super::endpoints::Endpoints;
use crate::provider::{
    address::Endpoint,
    reply::{AccountFields, AccountSource, is_token_field},
    table::{Keys, list, text},
};

const ID_CLAIMS: [&str; 1] = ["sub"];
const LABEL_CLAIMS: [&str; 3] = ["email", "preferred_username", "name"];

pub fn read(keys: &mut Keys, endpoints: &Endpoints, client_id: &str) -> AccountFields {
    let (id, label) = (keys.get("account_id", list(path)), keys.get("account_label", list(path)));
    let source = match (endpoints.get(Endpoint::Account), &id) {
        (Some(_), _) => AccountSource::Lookup,
        (None, Some(_)) => AccountSource::TokenReply,
        (None, None) => AccountSource::IdToken { client_id: client_id.into() },
    };
    AccountFields {
        source,
        id: id.unwrap_or_else(|| ID_CLAIMS.map(str::to_owned).into()),
        label: label.unwrap_or_else(|| LABEL_CLAIMS.map(str::to_owned).into()),
    }
}

fn path(value: &Value) -> Result<String, String> {
    let path = text(value)?;
    if path.split(['.', '+']).any(is_token_field) {
        return Err(format!("remove `{path}`: an account never holds a token"));
    }
    Ok(path)
}
