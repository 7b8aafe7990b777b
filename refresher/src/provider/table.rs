//! Taking typed values from a TOML table, with errors that say the fix.
//!
//! serde's errors quote the offending value, which may be a misplaced secret, so it is not used here.

use std::{ops::RangeInclusive, time::Duration};

use toml::{Table, Value};

use super::{address::Params, recovery::in_words, request::check_reserved};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct SettingError {
    pub key: String,
    /// Says the fix, and never quotes a secret.
    pub problem: String,
}

impl SettingError {
    pub fn new(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { key: key.into(), problem: problem.into() }
    }
}

/// A table that is being read. A key is known if it is asked for, so ask for every key whatever the others hold.
///
/// Errors wait until [`finish`](Self::finish), so that a misspelt key is reported as that and not as missing.
pub struct Keys {
    pub table: Table,
    pub known: Vec<String>,
    first_error: Option<SettingError>,
}

impl Keys {
    pub fn new(table: Table) -> Self {
        Self { table, known: Vec::new(), first_error: None }
    }

    /// `false` stands for no value, which is how a user removes a preset's.
    pub fn is_off(&self, key: &str) -> bool {
        self.table.get(key) == Some(&Value::Boolean(false))
    }

    /// Gives `None` if the key has no value, or an invalid one.
    pub fn get<T>(&mut self, key: &str, read: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        self.known.push(key.into());
        let value = self.table.get(key).filter(|_| !self.is_off(key))?;
        self.check(read(value).map_err(|problem| SettingError::new(key, problem)))
    }

    /// Keeps an error for [`finish`](Self::finish).
    pub fn check<T>(&mut self, result: Result<T, SettingError>) -> Option<T> {
        result.map_err(|error| self.first_error.get_or_insert(error)).ok()
    }

    pub fn reject(&mut self, key: &str, problem: &str) {
        self.first_error.get_or_insert(SettingError::new(key, problem));
    }

    /// Nothing that was read may be used unless this succeeds.
    pub fn finish(self) -> Result<(), SettingError> {
        if let Some(key) = self.table.keys().find(|key| !self.known.contains(key)) {
            let nearest = nearest(key, self.known.iter().map(String::as_str));
            return Err(SettingError::new(key, format!("unknown key; did you mean `{nearest}`?")));
        }
        self.first_error.map_or(Ok(()), Err)
    }
}

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |known| strsim::jaro_winkler(word, known);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

pub fn text(value: &Value) -> Result<String, String> {
    let text = value.as_str().filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| "expected text in quotes, and not empty".into())
}

pub fn flag(value: &Value) -> Result<bool, String> {
    value.as_bool().ok_or_else(|| "expected true or false".into())
}

/// One value, or a list of them.
pub fn list<T>(read: impl Fn(&Value) -> Result<T, String>) -> impl Fn(&Value) -> Result<Vec<T>, String> {
    move |value| {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(&read).collect()
    }
}

pub fn text_table(value: &Value) -> Result<Params, String> {
    let table = value.as_table().ok_or(r#"expected a table, such as { name = "value" }"#)?;
    let entry = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => Ok((name.clone(), text.to_owned())),
        None => Err(format!("put the value of `{name}` in quotes")),
    };
    table.iter().map(entry).collect()
}

/// Parameters to add to a request, none of which may replace one of the protocol's own fields.
pub fn params_besides(reserved: &[&str]) -> impl Fn(&Value) -> Result<Params, String> {
    move |value| {
        let params = text_table(value)?;
        check_reserved(&params, reserved).map(|()| params)
    }
}

pub fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&Value) -> Result<T, String> {
    move |value| match choices.iter().find(|(word, _)| value.as_str() == Some(word)) {
        Some((_, choice)) => Ok(*choice),
        None => {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            Err(format!("expected one of: {}", words.join(", ")))
        }
    }
}

pub fn number(bounds: RangeInclusive<u32>) -> impl Fn(&Value) -> Result<u32, String> {
    move |value| {
        let number = value.as_integer().and_then(|number| number.try_into().ok());
        number
            .filter(|number| bounds.contains(number))
            .ok_or_else(|| format!("expected a whole number from {} to {}", bounds.start(), bounds.end()))
    }
}

pub fn duration(bounds: RangeInclusive<Duration>) -> impl Fn(&Value) -> Result<Duration, String> {
    move |value| match value.as_str().map(humantime::parse_duration) {
        Some(Ok(duration)) if bounds.contains(&duration) => Ok(duration),
        Some(Ok(_)) => {
            Err(format!("must be from {} to {}", in_words(*bounds.start()), in_words(*bounds.end())))
        }
        _ => Err(r#"expected a duration in quotes, such as "500ms", "30s" or "90d""#.into()),
    }
}

/// A duration, where zero and `"none"` mean that there is none.
pub fn optional_duration(
    bounds: RangeInclusive<Duration>,
) -> impl Fn(&Value) -> Result<Option<Duration>, String> {
    let read = duration(bounds);
    move |value| match value.as_str() {
        Some(text) if text == "none" || humantime::parse_duration(text) == Ok(Duration::ZERO) => Ok(None),
        _ => read(value).map(Some),
    }
}
