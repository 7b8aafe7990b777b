//! The settings that say where a provider is.

use toml::Value;
use url::Url;

use crate::provider::{
    address::{Address, Endpoint, Params, Role, check_params},
    table::{Keys, SettingError, text, text_table},
};

pub struct Endpoints {
    pub issuer: Option<Url>,
    by_role: [Endpoint; Role::ALL.len()],
    /// Each region's `base_url`.
    regions: Params,
}

impl Endpoints {
    pub(super) fn read(keys: &Keys) -> Result<Self, SettingError> {
        let params = keys.get("params", params)?.unwrap_or_default();
        let base = keys.get("base_url", |value| base_url(value, &params))?;
        let issuer = keys.get("issuer", |value| issuer(value, &params))?;
        let regions = keys.get("regions", |value| regions(value, &params))?.unwrap_or_default();
        let mut by_role: [Endpoint; _] = Default::default();
        for role in Role::ALL {
            let key = role.setting();
            let under = |url: &str, base: Option<&str>| {
                let url = in_full(url.into(), key, base)?;
                Address::parse(&url, &params).map_err(|problem| SettingError::new(key, problem))
            };
            let url = match keys.get(key, text)? {
                Some(other) if other == Role::Token.setting() => keys.get(&other, text)?,
                url => url,
            };
            by_role[role as usize] = match url {
                Some(url) => {
                    let regional = (regions.iter().filter(|_| url.starts_with('/')))
                        .map(|(region, base)| Ok((region.clone(), under(&url, Some(base))?)))
                        .collect::<Result<_, SettingError>>()?;
                    Endpoint::At(under(&url, base.as_deref())?.with_regions(regional).into())
                }
                None if keys.is_off(key) => Endpoint::Off,
                None => Endpoint::Unset,
            };
        }
        let endpoints = Self { issuer, by_role, regions };
        match (endpoints.get(Role::Token), &endpoints.issuer) {
            (Endpoint::At(_), _) | (Endpoint::Unset, Some(_)) => Ok(endpoints),
            _ => Err(SettingError::new("token_url", "missing: set it, or an `issuer` to discover it from")),
        }
    }

    pub fn get(&self, role: Role) -> &Endpoint {
        &self.by_role[role as usize]
    }

    pub fn region_at(&self, base_url: &str) -> Option<&str> {
        let found = self.regions.iter().find(|(_, listed)| *listed == base_url.trim_end_matches('/'));
        found.map(|(region, _)| region.as_str())
    }

    /// The configured URLs that we make requests to, with stand-ins for their parts.
    pub fn called(&self) -> impl Iterator<Item = &Url> {
        let given = Role::WITH_TOKENS.into_iter().filter_map(|role| match self.get(role) {
            Endpoint::At(address) => Some(address.example()),
            Endpoint::Unset | Endpoint::Off => None,
        });
        given.chain(&self.issuer)
    }
}

fn params(value: &Value) -> Result<Params, String> {
    let params = text_table(value)?;
    check_params(&params).map(|()| params)
}

fn base_url(value: &Value, params: &Params) -> Result<String, String> {
    let url = text(value)?;
    without_query(Address::parse(&url, params)?.example())?;
    Ok(url.trim_end_matches('/').into())
}

fn regions(value: &Value, params: &Params) -> Result<Params, String> {
    let region = |(name, url): (String, String)| {
        check_params(&[(String::new(), name.clone())].into()).map_err(|_| "name each region like `eu-1`")?;
        Ok((name, base_url(&url.into(), params)?))
    };
    text_table(value)?.into_iter().map(region).collect()
}

/// Discovery is done once for all connections, so only the provider's own params can fill an issuer.
fn issuer(value: &Value, params: &Params) -> Result<Url, String> {
    let url = Address::parse(&text(value)?, params)?.fill(params)?;
    without_query(&url).map(|()| url)
}

fn without_query(url: &Url) -> Result<(), String> {
    if url.query().is_some() { Err("remove the ?query from the URL".into()) } else { Ok(()) }
}

fn in_full(url: String, key: &str, base: Option<&str>) -> Result<String, SettingError> {
    match base {
        _ if !url.starts_with('/') => Ok(url),
        Some(base) => Ok(format!("{base}{url}")),
        None => Err(SettingError::new(
            "base_url",
            format!(
                r#"missing: `{key}` is a path, so give the server's address, such as "https://auth.example.com""#
            ),
        )),
    }
}
