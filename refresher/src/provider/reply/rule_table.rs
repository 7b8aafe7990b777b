//! Reading rules from TOML: a provider's `errors` setting, and the standard ones.

use std::{ops::RangeInclusive, sync::LazyLock};

use ledger::Cause;
use reqwest::header::HeaderName;
use toml::{Table, Value};

use super::rule::{HeaderTest, Rule};
use crate::provider::table::{Keys, SettingError, list, one_of, text};

/// What a rule's `means` may be.
const MEANINGS: [Cause; 16] = [
    Cause::DeadGrant,
    Cause::Reused,
    Cause::RateLimited,
    Cause::TemporarilyUnavailable,
    Cause::Unreachable,
    Cause::Blocked,
    Cause::NonceRequired,
    Cause::InvalidClient,
    Cause::InvalidRequest,
    Cause::InvalidScope,
    Cause::InvalidProof,
    Cause::UnauthorizedClient,
    Cause::UnsupportedGrantType,
    Cause::Refused,
    Cause::Concurrent,
    Cause::ServerError,
];

/// The rules that every provider's own are followed by.
pub static STANDARD_RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut keys =
        Keys::new(include_str!("standard-errors.toml").parse().expect("the standard rules are TOML"));
    let rules = read_rules(&mut keys, "errors");
    keys.finish().expect("the standard rules are valid");
    rules
});

pub fn read_rules(keys: &mut Keys, key: &str) -> Vec<Rule> {
    let table = |value: &Value| value.as_table().cloned().ok_or("expected a list of tables".into());
    let tables = keys.get(key, list(table)).unwrap_or_default();
    let numbered = |(index, table)| {
        rule(table).map_err(|error| SettingError::new(format!("{key}[{index}].{}", error.key), error.problem))
    };
    keys.check(tables.into_iter().enumerate().map(numbered).collect()).unwrap_or_default()
}

fn rule(table: Table) -> Result<Rule, SettingError> {
    let mut keys = Keys::new(table);
    let statuses = keys.get("status", list(status)).unwrap_or_default();
    let headers = keys.get("headers", header_tests).unwrap_or_default();
    let codes = keys.get("code", list(text)).unwrap_or_default();
    let field = keys.get("field", text);
    let phrases = keys.get("says", list(phrase)).unwrap_or_default();
    let means = keys.get("means", one_of(&MEANINGS.map(|cause| (cause.as_str(), cause))));
    keys.finish()?;
    let missing = r#"missing: say what such a reply means, such as "dead_grant""#;
    let means = means.ok_or(SettingError::new("means", missing))?;
    let fits_anything = statuses.is_empty() && headers.is_empty() && phrases.is_empty();
    if codes.is_empty() && (field.is_some() || fits_anything) {
        let fix =
            "missing: a rule needs a `status`, `headers`, `code` or `says`, and a `field` needs a `code`";
        return Err(SettingError::new("code", fix));
    }
    Ok(Rule { statuses, headers, codes, field, phrases, means })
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
