//! Where a provider's endpoints are, and which addresses may be trusted with a secret.

use std::collections::BTreeMap;

use url::{Host, Url};

pub type Params = BTreeMap<String, String>;

/// The param that chooses among a provider's `regions`.
pub const REGION: &str = "region";
const LABEL_RULE: &str = "one DNS label: 1 to 63 ASCII letters, digits or inner hyphens";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Endpoint {
    Token,
    Revocation,
    Introspection,
    AccessCheck,
    Account,
    Authorization,
}

impl Endpoint {
    /// The endpoints that we send tokens to.
    pub const WITH_TOKENS: [Self; 5] =
        [Self::Token, Self::Revocation, Self::Introspection, Self::AccessCheck, Self::Account];

    pub fn setting(self) -> &'static str {
        match self {
            Self::Token => "token_url",
            Self::Revocation => "revocation_url",
            Self::Introspection => "introspection_url",
            Self::AccessCheck => "access_check_url",
            Self::Account => "account_url",
            Self::Authorization => "authorize_url",
        }
    }
}

/// A URL that may have `{shop}`-style parts. However those are filled, it stays inside one domain.
pub struct Address {
    template: String,
    /// The provider-wide value of each part that has one.
    defaults: Params,
    /// The URL itself if it has no parts. Otherwise an example, with the same scheme and domain as any other.
    pub example: Url,
    /// A connection's params can choose the host.
    pub host_varies: bool,
    /// The same endpoint on the provider's other servers.
    regions: BTreeMap<String, Address>,
}

impl Address {
    pub fn parse(template: &str, defaults: &Params) -> Result<Self, String> {
        let example = checked_url(&substitute(template, |_| Ok("part"))?)?;
        let other = checked_url(&substitute(template, |_| Ok("other"))?)?;
        let host_varies = example.host() != other.host();
        if host_varies && !share_a_domain(&example, &other) {
            return Err("a {part} in the host must be followed by a fixed domain, as in \
                        `{shop}.example.com`; otherwise a connection could send the client's secret anywhere"
                .into());
        }
        let (template, defaults) = (template.into(), defaults.clone());
        Ok(Self { template, defaults, example, host_varies, regions: BTreeMap::new() })
    }

    pub fn with_regions(self, regions: BTreeMap<String, Self>) -> Self {
        Self { host_varies: self.host_varies || !regions.is_empty(), regions, ..self }
    }

    /// Its own example, and each region's.
    pub fn examples(&self) -> impl Iterator<Item = &Url> {
        self.regions.values().chain([self]).map(|address| &address.example)
    }

    pub fn fill(&self, params: &Params) -> Result<Url, String> {
        let region = params.get(REGION).or_else(|| self.defaults.get(REGION));
        if let Some(region) = region.filter(|_| !self.regions.is_empty()) {
            let known = || self.regions.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let address = self.regions.get(region);
            return address
                .ok_or_else(|| format!("`params.{REGION}` must be one of: {}", known()))?
                .fill(params);
        }
        if !self.template.contains('{') {
            return Ok(self.example.clone());
        }
        let filled =
            substitute(&self.template, |part| match params.get(part).or_else(|| self.defaults.get(part)) {
                Some(value) if is_dns_label(value) => Ok(value),
                Some(_) => {
                    Err(format!("`params.{part}` is malformed: it must be {LABEL_RULE}, with no dots"))
                }
                None => Err(format!("`params` needs `{part}`, to fill the provider's URLs")),
            })?;
        Url::parse(&filled).map_err(|_| "`params` do not make a valid URL".into())
    }
}

pub fn check_params(params: &Params) -> Result<(), String> {
    let is_valid = params.values().all(|value| is_dns_label(value));
    is_valid.then_some(()).ok_or_else(|| format!("a value is malformed: each must be {LABEL_RULE}"))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

pub fn require_https(url: &Url) -> Result<(), &'static str> {
    let is_safe = url.scheme() == "https" || url.scheme() == "http" && is_loopback(url);
    is_safe.then_some(()).ok_or("use https; plain http is only for loopback addresses")
}

fn checked_url(text: &str) -> Result<Url, String> {
    let url =
        Url::parse(text).map_err(|error| format!("expected a URL that starts with https:// ({error})"))?;
    require_https(&url)?;
    if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
        return Err("remove the user name, password or #fragment from the URL".into());
    }
    Ok(url)
}

fn substitute<'a>(template: &str, value: impl Fn(&str) -> Result<&'a str, String>) -> Result<String, String> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece
            .split_once('}')
            .filter(|(name, _)| is_name(name))
            .ok_or("write a part as {name}, with letters, digits or `_` between the braces")?;
        filled.extend([value(name)?, rest]);
    }
    Ok(filled)
}

fn share_a_domain(one: &Url, other: &Url) -> bool {
    fn last_two_labels(url: &Url) -> Option<[&str; 2]> {
        let mut labels = url.domain()?.trim_end_matches('.').rsplit('.');
        Some([labels.next()?, labels.next()?])
    }
    last_two_labels(one).is_some_and(|labels| Some(labels) == last_two_labels(other))
}

pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}
