//! What a link was made for.

use std::collections::BTreeMap;

use ledger::{Actor, Details, Labels, Name, Owner, ProviderName, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

/// What the application asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub name: Name,
    pub provider: ProviderName,
    pub scopes: Vec<String>,
    pub owner: Option<Owner>,
    pub params: BTreeMap<String, String>,
    pub authorize_params: BTreeMap<String, String>,
    pub redirect_uri: Url,
    pub return_url: Option<Url>,
    pub expires_at: Timestamp,
    pub by: Actor,
    #[serde(default)]
    pub allow_account_change: bool,
    #[serde(default)]
    pub labels: Option<Labels>,
    /// No connection had the name when the link was made.
    #[serde(default)]
    pub is_for_new_name: bool,
}

impl Terms {
    pub(crate) fn details(&self) -> Details {
        Details { params: self.params.clone(), ..Details::default() }
    }
}
