//! What is known about particular providers, as settings that a user's own are laid over.

use serde::Deserialize;
use strum::IntoEnumIterator;
use toml::{Table, Value};

use super::contract::contract;
use crate::{
    Contract,
    provider::{
        address::Endpoint,
        table::{Keys, nearest},
    },
};

macro_rules! embed {
    ($($name:literal)*) => {
        &[$(Preset { name: $name, text: include_str!(concat!("../../../presets/", $name, ".toml")) }),*]
    };
}

const PRESETS: &[Preset] = embed! {
    "auth0" "airtable" "atlassian" "box" "calendly" "cloudflare-workers" "cognito" "discord"
    "django-oauth-toolkit" "docusign" "dropbox" "entra" "fitbit" "github" "gitlab" "google" "hubspot"
    "hydra" "intuit" "keycloak" "linear" "notion" "oidc-provider" "okta" "salesforce" "shopify" "slack"
    "spotify" "strava" "supabase" "twitch" "x" "xero" "zendesk" "zitadel" "zoho" "zoom"
};

#[derive(Clone, Copy)]
pub struct Preset {
    pub name: &'static str,
    text: &'static str,
}

pub struct PresetSummary {
    pub name: &'static str,
    pub about: About,
    pub contract: Contract,
    /// Where it learns the account, in words.
    pub account: &'static str,
}

/// A preset's `[about]` table: all in it that is not a setting.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct About {
    pub title: String,
    /// The settings that a user must add, besides the client's credentials.
    #[serde(default)]
    pub needs: Vec<String>,
    /// Whether the tests run it against the provider's real server. If not, it rests on its sources.
    #[serde(default)]
    pub tested: bool,
    pub note: String,
    pub sources: Vec<String>,
}

pub fn presets() -> Vec<PresetSummary> {
    PRESETS.iter().map(|preset| preset.summary()).collect()
}

impl Preset {
    pub fn named(name: &str) -> Result<Self, String> {
        PRESETS.iter().copied().find(|preset| preset.name == name).ok_or_else(|| {
            let nearest = nearest(name, PRESETS.iter().map(|preset| preset.name));
            format!("no such preset; did you mean `{nearest}`? `token-ledger providers` lists them")
        })
    }

    /// The user's keys replace the preset's, except that tables merge and error rules go first.
    pub fn under(self, user: Table) -> Table {
        let (_, mut merged) = self.parse();
        let had_lookup = merged.contains_key("account_url");
        follow_moved_server(&mut merged, &user);
        // A preset's account fields describe its own source's reply, and mean nothing in another.
        if had_lookup != user.get("account_url").or(merged.get("account_url")).is_some_and(Value::is_str) {
            merged.retain(|key, _| !matches!(key, "account_id" | "account_label"));
        }
        // A public client has nothing but PKCE to protect its code.
        if user.get("client_auth").and_then(Value::as_str) == Some("none") {
            merged.remove("pkce");
        }
        if user.contains_key("default_lifetime") {
            merged.remove("expires_only_if_stated");
        }
        for (key, value) in user {
            match (merged.get_mut(&key), value) {
                (Some(Value::Table(preset)), Value::Table(own)) => preset.extend(own),
                (Some(Value::Array(preset)), Value::Array(own)) if key.ends_with("errors") => {
                    preset.splice(..0, own);
                }
                (_, value) => drop(merged.insert(key, value)),
            }
        }
        merged
    }

    fn parse(self) -> (About, Table) {
        let parse = || {
            let mut settings: Table = self.text.parse().ok()?;
            Some((settings.remove("about")?.try_into().ok()?, settings))
        };
        parse().expect("every preset is loaded by a test")
    }

    fn summary(self) -> PresetSummary {
        let (about, table) = self.parse();
        let has = |endpoint: Endpoint| table.contains_key(endpoint.setting());
        let (can_revoke, can_introspect) = (has(Endpoint::Revocation), has(Endpoint::Introspection));
        let can_check_access = has(Endpoint::AccessCheck);
        let asks_for_id =
            |key| table.get(key).and_then(Value::as_array).is_some_and(|all| all.contains(&"openid".into()));
        let account = match (has(Endpoint::Account), table.contains_key("account_id")) {
            (true, _) => "lookup",
            (false, true) => "token reply",
            (false, false) if asks_for_id("required_scopes") => "ID token",
            (false, false) => "ID token, if one comes",
        };
        let contract = contract(&mut Keys::new(table));
        let contract = Contract { can_revoke, can_introspect, can_check_access, ..contract };
        PresetSummary { name: self.name, about, contract, account }
    }
}

/// A user who names another server must not have tokens sent to the preset's. Its paths move along if the
/// user's `token_url` or `base_url` shows where to, and its other endpoints are dropped.
fn follow_moved_server(preset: &mut Table, user: &Table) {
    let text = |table: &Table, key| table.get(key).and_then(Value::as_str).map(str::to_owned);
    if !["base_url", "issuer", "token_url"].iter().any(|key| user.contains_key(*key)) {
        return;
    }
    let implied_base = || {
        let path = text(preset, "token_url").filter(|url| url.starts_with('/'))?;
        let base = text(user, "token_url")?.strip_suffix(&path)?.to_owned();
        (!user.contains_key("issuer") && base.contains("://")).then_some(base)
    };
    let base = text(user, "base_url").or_else(implied_base);
    for endpoint in Endpoint::iter() {
        let Some(url) = text(preset, endpoint.setting()) else { continue };
        // Consent pages often have a host of their own, and are sent no token.
        let may_stay = endpoint == Endpoint::Authorization && !user.contains_key("issuer");
        let is_kept = if url.starts_with('/') { base.is_some() } else { may_stay };
        if !is_kept && url != Endpoint::Token.setting() {
            preset.remove(endpoint.setting());
        }
    }
    for key in ["base_url", "regions"] {
        preset.remove(key);
    }
    if !user.contains_key("regions") {
        preset.remove("callback_region");
    }
    preset.extend(base.map(|base| ("base_url".to_owned(), base.into())));
}
