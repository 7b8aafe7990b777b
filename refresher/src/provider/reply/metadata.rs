//! The fields that come with tokens. One that cannot be read, or is not safe to keep, is left out.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

use super::{
    document::Document,
    json::Node,
    tokens::{Pair, is_token_field},
};

/// A field that names its unit goes first: beside one, `expires_in` may be in milliseconds.
pub const ACCESS_EXPIRY: [&str; 8] = [
    "expires_in_sec",
    "expires_in_seconds",
    "expires_in",
    "access_token_expires_in",
    "expires_at",
    "expires_on",
    "expires",
    "expiry",
];
pub const REFRESH_EXPIRY: [&str; 4] = [
    "refresh_token_expires_in",
    "refresh_expires_in",
    "x_refresh_token_expires_in",
    "refresh_token_expires_at",
];
pub const MAX_LIFETIME: Duration = Duration::from_hours(24 * 3650);
const MAX_SCOPES: usize = 256;
const MAX_SCOPE_BYTES: usize = 256;
const MAX_EXTRA_BYTES: usize = 8 << 10;

pub struct Metadata<'a> {
    /// Beside the tokens, then at the top of the reply.
    pub objects: Vec<&'a Node<'a>>,
    /// How many of them speak of these tokens' lifetimes and scopes.
    own_objects: usize,
    secrets: Vec<&'a str>,
}

impl<'a> Metadata<'a> {
    pub fn new(document: &'a Document<'a>, pair: &'a Pair<'a>, mut secrets: Vec<&'a str>) -> Self {
        let id_tokens = pair.holder.get("id_token").filter(|node| !node.is_blank()).filter_map(Node::scalar);
        secrets.extend(pair.tokens().chain(id_tokens.take(1)));
        secrets.retain(|secret| !secret.is_empty());
        let objects: Vec<_> =
            [pair.holder].into_iter().chain(pair.other_half).chain([&document.root]).collect();
        Self { own_objects: objects.len(), objects, secrets }
    }

    /// The lifetime and scopes at the top of the reply are then the first grant's.
    pub fn of_second_grant(self) -> Self {
        Self { own_objects: 1, ..self }
    }

    pub fn is_dpop(&self) -> bool {
        self.get("token_type")
            .find_map(Node::scalar)
            .is_some_and(|kind| kind.trim().eq_ignore_ascii_case("dpop"))
    }

    fn get(&self, name: &str) -> impl Iterator<Item = &'a Node<'a>> {
        self.objects.iter().take(self.own_objects).flat_map(move |object| object.get(name))
    }

    pub fn lifetime(&self, names: &[&str], now: DateTime<Utc>) -> Option<Duration> {
        let mut values = names.iter().flat_map(|name| self.get(name)).filter_map(Node::scalar);
        values.find_map(|text| time_left(text.trim(), now))
    }

    pub fn scopes(&self) -> Option<Vec<String>> {
        let is_text = |node: &&Node<'_>| matches!(node, Node::Text(_) | Node::List(_));
        let field = self
            .get("scope")
            .chain(self.get("scopes"))
            .filter(is_text)
            .min_by_key(|field| field.is_blank())?;
        let mut scopes = Vec::new();
        for item in field.each().iter().take(MAX_SCOPES) {
            let Node::Text(text) = item else { continue };
            // Before splitting, since a secret may itself hold a separator. No scope may hold a NUL.
            let text = self.secrets.iter().fold(text.to_string(), |text, secret| text.replace(secret, "\0"));
            scopes.extend(scopes_in(&text).into_iter().take(MAX_SCOPES - scopes.len()));
        }
        Some(scopes)
    }

    pub fn extra(&self, names: &[String]) -> Map<String, Value> {
        let mut room = MAX_EXTRA_BYTES;
        let keep = |name: &String| {
            let value = (self.objects.iter().flat_map(|object| object.get(name)))
                .find_map(|node| self.without_secrets(node).filter(|value| !value.is_null()))?;
            room = room.checked_sub(name.len() + value.to_string().len())?;
            Some((name.clone(), value))
        };
        names.iter().filter_map(keep).collect()
    }

    /// `None` if any part of the value is a secret, or was not read whole.
    fn without_secrets(&self, node: &Node<'_>) -> Option<Value> {
        match node {
            Node::Text(text) => self.is_safe_to_keep(text).then(|| text.as_ref().into()),
            Node::Word(word) => word.parse().ok().filter(|_| self.is_safe_to_keep(word)),
            Node::List(items) => items.iter().map(|item| self.without_secrets(item)).collect(),
            Node::Object(members) => (members.iter())
                .map(|(name, value)| {
                    let value = self.without_secrets(value)?;
                    (self.is_safe_to_keep(name) && !is_token_field(name)).then(|| (name.to_string(), value))
                })
                .collect(),
            Node::Lost => None,
        }
    }

    pub fn is_safe_to_keep(&self, text: &str) -> bool {
        // A token inside a URL is percent-encoded.
        let holds = |secret: &&str| {
            text.contains(secret)
                || text.len() > secret.len()
                    && text.contains('%')
                    && text.contains(&form_urlencoded::byte_serialize(secret.as_bytes()).collect::<String>())
        };
        !text.contains(['\0', char::REPLACEMENT_CHARACTER]) && !self.secrets.iter().any(holds)
    }
}

/// From seconds to go, a Unix time in seconds or milliseconds, or an RFC 3339 time. Names are no guide, since
/// some providers put a time in `expires_in`, but sizes are: a billion seconds is 31 years, or the year 2001.
fn time_left(text: &str, now: DateTime<Utc>) -> Option<Duration> {
    let now_seconds = now.timestamp() as f64;
    let seconds = match text.parse::<f64>() {
        Ok(number) if !number.is_finite() => return None,
        Ok(millis @ 1e12..) => millis / 1e3 - now_seconds,
        Ok(time @ 1e9..) => time - now_seconds,
        Ok(seconds) => seconds,
        Err(_) => (DateTime::parse_from_rfc3339(text).ok()?.to_utc() - now).as_seconds_f64(),
    };
    (seconds >= 0.001).then(|| Duration::from_secs_f64(seconds.min(MAX_LIFETIME.as_secs_f64())))
}

pub fn scopes_in(text: &str) -> Vec<String> {
    let named = text.split([' ', ',', '\t', '\r', '\n']).filter(|scope| is_scope(scope));
    named.take(MAX_SCOPES).map(str::to_owned).collect()
}

/// RFC 6749 section 3.3.
fn is_scope(text: &str) -> bool {
    (1..=MAX_SCOPE_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\'))
}
