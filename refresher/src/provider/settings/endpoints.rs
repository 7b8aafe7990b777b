//! The settings that say where a provider is.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;
use toml::Value;
use url::Url;

use crate::provider::{
    address::{Address, Endpoint, Params, check_params, is_dns_label},
    table::{Keys, SettingError, text, text_table},
};

pub struct Endpoints {
    pub issuer: Option<Url>,
    /// `None` turns an endpoint off, even if discovery finds it.
    configured: BTreeMap<Endpoint, Option<Address>>,
    /// Each region's `base_url`.
    regions: Params,
}

impl Endpoints {
    pub(super) fn read(keys: &mut Keys) -> Self {
        let params = keys.get("params", params).unwrap_or_default();
        let base = keys.get("base_url", |value| base_url(value, &params));
        let issuer = keys.get("issuer", |value| issuer(value, &params));
        let regions = keys.get("regions", |value| regions(value, &params)).unwrap_or_default();
        let address = |key: &str, url: &str| {
            let parse = |base: &str| {
                Address::parse(&format!("{base}{url}"), &params)
                    .map_err(|problem| SettingError::new(key, problem))
            };
            if !url.starts_with('/') {
                return parse("");
            }
            let usual = parse(base.as_deref().ok_or_else(|| missing_base(key))?)?;
            let regional = regions.iter().map(|(region, base)| Ok((region.clone(), parse(base)?)));
            Ok(usual.with_regions(regional.collect::<Result<_, _>>()?))
        };
        let mut configured = BTreeMap::new();
        for endpoint in Endpoint::iter() {
            let key = endpoint.setting();
            let url = match keys.get(key, text) {
                Some(other) if other == Endpoint::Token.setting() => keys.get(&other, text),
                url => url,
            };
            if url.is_some() || keys.is_off(key) {
                configured.insert(endpoint, url.and_then(|url| keys.check(address(key, &url))));
            }
        }
        let endpoints = Self { issuer, configured, regions };
        if endpoints.get(Endpoint::Token).is_none() && !endpoints.is_left_to_discovery(Endpoint::Token) {
            keys.reject("token_url", "missing: set it, or an `issuer` to discover it from");
        }
        endpoints
    }

    pub fn get(&self, endpoint: Endpoint) -> Option<&Address> {
        self.configured.get(&endpoint)?.as_ref()
    }

    pub fn is_left_to_discovery(&self, endpoint: Endpoint) -> bool {
        self.issuer.is_some() && !self.configured.contains_key(&endpoint)
    }

    pub fn region_at(&self, base_url: &str) -> Option<&str> {
        let found = self.regions.iter().find(|(_, listed)| *listed == base_url.trim_end_matches('/'));
        found.map(|(region, _)| region.as_str())
    }

    /// The configured URLs that we make requests to, with examples in their placeholders.
    pub fn called(&self) -> impl Iterator<Item = &Url> {
        let given = Endpoint::WITH_TOKENS.into_iter().filter_map(|endpoint| self.get(endpoint));
        given.flat_map(Address::examples).chain(&self.issuer)
    }
}

fn params(value: &Value) -> Result<Params, String> {
    let params = text_table(value)?;
    check_params(&params).map(|()| params)
}

fn base_url(value: &Value, params: &Params) -> Result<String, String> {
    let url = text(value)?;
    without_query(&Address::parse(&url, params)?.example)?;
    Ok(url.trim_end_matches('/').into())
}

fn regions(value: &Value, params: &Params) -> Result<Params, String> {
    let region = |(name, url): (String, String)| {
        is_dns_label(&name).then_some(()).ok_or("name each region like `eu-1`")?;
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

fn missing_base(key: &str) -> SettingError {
    let fix = r#"give the server's address, such as "https://auth.example.com""#;
    SettingError::new("base_url", format!("missing: `{key}` is a path, so {fix}"))
}
