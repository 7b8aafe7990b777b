//! Where browsers reach this service, and where they may be sent afterwards.

use refresher::provider::{SettingError, is_loopback, require_https};
use serde::Deserialize;
use url::Url;

use crate::problem::{Problem, invalid};

/// What we add to a return URL.
const RESULT_FIELDS: [&str; 5] = ["link", "status", "connection_id", "error", "code"];

#[derive(Clone)]
pub struct ConsentSettings {
    public_url: Option<Url>,
    return_urls: Vec<Url>,
    pub(crate) application: Application,
}

/// Whose pages they are, as far as a user is concerned.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Application {
    pub(crate) name: Option<String>,
    /// Where a page's button leads when its link has no return address.
    pub(crate) url: Option<Url>,
}

impl ConsentSettings {
    pub fn new(
        public_url: Option<&str>,
        return_urls: &[String],
        application: Application,
    ) -> Result<Self, SettingError> {
        let read = |key, url| plain_url(url).map_err(|rule| SettingError::new(key, rule));
        if let Some(url) = &application.url {
            require_https(url).map_err(|rule| SettingError::new("application.url", rule))?;
        }
        Ok(Self {
            application,
            public_url: public_url.map(|url| read("public_url", url)).transpose()?,
            return_urls: return_urls.iter().map(|url| read("return_urls", url)).collect::<Result<_, _>>()?,
        })
    }

    /// Without a `public_url`, a server on loopback is reached where it listens.
    pub fn or_listening_at(self, url: &str) -> Self {
        Self { public_url: self.public_url.or_else(|| url.parse().ok().filter(is_loopback)), ..self }
    }

    pub(crate) fn url(&self, path: [&str; 2]) -> Result<Url, Problem> {
        let mut url = self.public_url.clone().ok_or_else(|| {
            invalid("Set `public_url` in the server's config, to the address at which browsers reach it.")
        })?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        Ok(url)
    }

    /// All but the query must be as listed.
    pub(crate) fn return_url(&self, text: &str) -> Result<Url, Problem> {
        let is_listed = |url: &Url| {
            let mut bare = url.clone();
            bare.set_query(None);
            self.return_urls.contains(&bare)
        };
        let url = text.parse().ok().filter(is_listed).ok_or_else(|| {
            invalid("return_url: add it, without its query, to `return_urls` in the server's config")
        })?;
        match RESULT_FIELDS.into_iter().find(|field| url.query_pairs().any(|(name, _)| name == *field)) {
            Some(field) => {
                Err(invalid(format!("return_url: remove `{field}`, which the result is given in")))
            }
            None => Ok(url),
        }
    }
}

fn plain_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "expected a URL that starts with https://")?;
    require_https(&url)?;
    if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
        return Err("remove the user name, password, ?query or #fragment from the URL");
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_listener_stands_in_for_the_public_url() {
        let link = |listening_at| {
            ConsentSettings::new(None, &[], Application::default())
                .unwrap()
                .or_listening_at(listening_at)
                .url(["connect", "a"])
                .ok()
        };

        assert_eq!(link("http://127.0.0.1:7420").unwrap().as_str(), "http://127.0.0.1:7420/connect/a");
        assert_eq!(link("http://0.0.0.0:7420"), None);
        assert_eq!(link("https://[::]:7420"), None);
    }
}
