//! Columns that are no field: whether leaving one out could lose something, and what to advise then.

use ledger::Timestamp;
use serde_json::Value;

use super::{
    fields::{Item, field_names, is_empty, tokens},
    headings::{Hint, meaning, redacted},
    time::{TimeOptions, resembles_time},
};

const SHORTEST_TOKEN: usize = 16;
const SHORTEST_LIFETIME_S: f64 = 60.0;
/// No export has a longer path, so such a one is not looked into.
const MAX_PATH_BYTES: usize = 200;
const MAX_NAMED: usize = 20;

/// Looks through what a row has beyond its fields.
pub struct Search<'a> {
    pub item: &'a Item,
    pub times: &'a TimeOptions,
    /// Whether an option maps or ignores this path.
    pub is_decided: &'a dyn Fn(&str) -> bool,
    /// The paths that need a decision, fit to be quoted.
    pub found: Vec<String>,
}

impl Search<'_> {
    pub fn visit(&mut self, path: &str, shown: &str, value: &Value) {
        if is_empty(value) || self.found.len() >= MAX_NAMED || (self.is_decided)(path) {
            return;
        }
        let mut enter = |key: &str, value| {
            self.visit(&format!("{path}.{key}"), &format!("{shown}.{}", redacted(key)), value);
        };
        match value {
            _ if path.len() > MAX_PATH_BYTES => self.found.push(shown.to_owned()),
            Value::Object(fields) => fields.iter().for_each(|(key, value)| enter(key, value)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| enter(&at.to_string(), item))
            }
            _ if self.may_matter(path, value) => self.found.push(shown.to_owned()),
            _ => {}
        }
    }

    /// No list of words knows every heading, so a value is judged too, by what its row lacks.
    fn may_matter(&self, path: &str, value: &Value) -> bool {
        let hint = Hint::of(path);
        if hint != Hint::None {
            return hint.needs_a_decision();
        }
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if resembles_time(&text) {
            // A refresh token outlasts its access token.
            let expiry = self.item.get("expires_at").and_then(|at| at.as_str()?.parse::<Timestamp>().ok());
            return expiry.zip(self.times.read(&text).ok()).is_none_or(|(expiry, time)| time > expiry);
        }
        let has = |field| self.item.contains_key(field);
        let lacks_expiry = has("access_token") && !has("expires_at") && !has("expires_in");
        // A column of numbers with no heading is the rows' index.
        let is_lifetime = !path.is_empty() && text.parse().is_ok_and(|n: f64| n >= SHORTEST_LIFETIME_S);
        (lacks_expiry && is_lifetime)
            || (tokens(self.item).count() < 2 && text.split_whitespace().any(resembles_token))
    }
}

fn resembles_token(word: &str) -> bool {
    word.len() >= SHORTEST_TOKEN && word.is_ascii() && !word.contains('@') && !word.starts_with("http")
}

/// What to do about these columns. Only bookkeeping is ever offered for `--ignore`, since advice gets pasted.
pub fn advice(columns: &[String], is_filled: impl Fn(&str) -> bool) -> String {
    let columns = &columns[..columns.len().min(MAX_NAMED)];
    let claims = |field| columns.iter().filter(|column| meaning(column) == Some(field)).count();
    let has_refresh_token = is_filled("refresh_token") || claims("refresh_token") > 0;
    let (mut options, mut harmless, mut open) = (Vec::new(), Vec::new(), Vec::new());
    for column in columns {
        // A lone `token` could be either.
        let is_clear = |field: &&'static str| {
            *field != "access_token" || has_refresh_token || column.to_lowercase().contains("access")
        };
        let is_plain = column.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-.".contains(&byte));
        match meaning(column).filter(is_clear).filter(|field| !is_filled(field) && claims(field) == 1) {
            Some(field) => options.push(option("--map", &format!("{field}={column}"))),
            None if is_plain && Hint::of(column) == Hint::Bookkeeping => harmless.push(column.as_str()),
            None => open.push(column.clone()),
        }
    }
    options.extend((!harmless.is_empty()).then(|| option("--ignore", &harmless.join(","))));

    let mut advice = format!("{}: no such field.", listed(columns));
    if !options.is_empty() {
        advice += &format!(" Pass {} to go on.", options.join(" "));
    }
    if !open.is_empty() {
        advice += &format!(
            " Look at {}, where a token, an expiry or a setting could be lost: use `--map FIELD=COLUMN` to keep \
             a column, or `--ignore COLUMN` if you are sure that it is not needed. The fields are: {}",
            listed(&open),
            field_names(),
        );
    }
    advice
}

fn option(flag: &str, value: &str) -> String {
    if value.contains(' ') { format!("{flag} '{value}'") } else { format!("{flag} {value}") }
}

fn listed(columns: &[String]) -> String {
    columns.iter().map(|column| format!("{column:?}")).collect::<Vec<_>>().join(", ")
}
