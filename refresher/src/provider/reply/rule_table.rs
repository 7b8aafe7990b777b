//! Reading rules from TOML: a provider's `errors` setting, and the standard ones.

use std::{ops::RangeInclusive, sync::LazyLock};

use ledger::Cause;
use reqwest::header::HeaderName;
use toml::{Table, Value};

use super::rule::{HeaderTest, Meaning, Rule};
use crate::provider::table::{Keys, SettingError, list, one_of, text};

const MEANINGS: &[(&str, Meaning)] = &[
    ("dead_grant", Meaning::Dead { reused: false }),
    ("reused", Meaning::Dead { reused: true }),
    ("rate_limited", Meaning::Refused(Cause::RateLimited)),
    ("temporarily_unavailable", Meaning::Refused(Cause::TemporarilyUnavailable)),
    ("unreachable", Meaning::Refused(Cause::Unreachable)),
    ("blocked", Meaning::Refused(Cause::Blocked)),
    ("use_dpop_nonce", Meaning::Refused(Cause::NonceRequired)),
    ("invalid_client", Meaning::Refused(Cause::InvalidClient)),
    ("invalid_request", Meaning::Refused(Cause::InvalidRequest)),
    ("invalid_scope", Meaning::Refused(Cause::InvalidScope)),
    ("invalid_dpop_proof", Meaning::Refused(Cause::InvalidProof)),
    ("unauthorized_client", Meaning::Refused(Cause::UnauthorizedClient)),
    ("unsupported_grant_type", Meaning::Refused(Cause::UnsupportedGrantType)),
    ("refused", Meaning::Refused(Cause::Refused)),
    ("concurrent_request", Meaning::Unknown(Cause::Concurrent)),
    ("server_error", Meaning::Unknown(Cause::ServerError)),
];

/// The rules that every provider's own are followed by.
pub fn standard_rules() -> &'static [Rule] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let table = include_str!("standard-errors.toml").parse().expect("the standard rules are TOML");
        Keys::new(table, &["errors"])
            .and_then(|keys| read_rules(&keys, "errors"))
            .expect("the standard rules are valid")
    });
    &RULES
}

pub fn read_rules(keys: &Keys, key: &str) -> Result<Vec<Rule>, SettingError> {
    let table =
        |value: &Value| value.as_table().cloned().ok_or_else(|| "expected a list of tables".to_owned());
    let tables = keys.get(key, list(table))?.unwrap_or_default();
    let numbered = |(index, table)| {
        rule(table).map_err(|error| SettingError::new(format!("{key}[{index}].{}", error.key), error.problem))
    };
    tables.into_iter().enumerate().map(numbered).collect()
}

fn rule(table: Table) -> Result<Rule, SettingError> {
    let keys = Keys::new(table, &["status", "headers", "code", "field", "says", "means"])?;
    let missing =
        || SettingError::new("means", r#"missing: say what such a reply means, such as "dead_grant""#);
    let rule = Rule {
        statuses: keys.get("status", list(status))?.unwrap_or_default(),
        headers: keys.get("headers", header_tests)?.unwrap_or_default(),
        codes: keys.get("code", list(text))?.unwrap_or_default(),
        field: keys.get("field", text)?,
        phrases: keys.get("says", list(phrase))?.unwrap_or_default(),
        means: keys.get("means", one_of(MEANINGS))?.ok_or_else(missing)?,
    };
    let fits_anything = rule.statuses.is_empty() && rule.headers.is_empty() && rule.phrases.is_empty();
    if rule.codes.is_empty() && (rule.field.is_some() || fits_anything) {
        let fix =
            "missing: a rule needs a `status`, `headers`, `code` or `says`, and a `field` needs a `code`";
        return Err(SettingError::new("code", fix));
    }
    Ok(rule)
}

fn phrase(value: &Value) -> Result<String, String> {
    text(value).map(|phrase| phrase.to_lowercase())
}

fn header_tests(value: &Value) -> Result<Vec<(HeaderName, HeaderTest)>, String> {
    let table = value.as_table().ok_or(r#"expected a table, such as { x-reason = "blocked" }"#)?;
    let test = |(name, value): (&String, &Value)| {
        let name = HeaderName::try_from(name).map_err(|_| "a name is not valid for an HTTP header")?;
        let test = match (value.as_bool(), phrase(value)) {
            (Some(true), _) => HeaderTest::Present,
            (Some(false), _) => HeaderTest::Absent,
            (None, Ok(phrase)) => HeaderTest::Contains(phrase),
            (None, Err(_)) => return Err(format!("give `{name}` a phrase in quotes, true or false")),
        };
        Ok((name, test))
    };
    table.iter().map(test).collect()
}

fn status(value: &Value) -> Result<RangeInclusive<u16>, String> {
    match (value.as_integer(), value.as_str()) {
        (Some(status @ 200..=599), _) => Ok(status as u16..=status as u16),
        (_, Some("2xx")) => Ok(200..=299),
        (_, Some("3xx")) => Ok(300..=399),
        (_, Some("4xx")) => Ok(400..=499),
        (_, Some("5xx")) => Ok(500..=599),
        _ => Err(r#"expected an HTTP status from 200 to 599, or "2xx", "3xx", "4xx" or "5xx""#.into()),
    }
}
