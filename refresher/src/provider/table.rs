//! Taking typed values from a TOML table, with errors that say the fix.
//!
//! serde would do this, but its errors quote the offending value, which may be a misplaced secret.

use std::{collections::BTreeMap, ops::RangeInclusive, time::Duration};

use toml::{Table, Value};

use super::recovery::in_words;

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

/// A table whose keys are all known.
pub struct Keys(Table);

impl Keys {
    pub fn new(table: Table, known: &[&'static str]) -> Result<Self, SettingError> {
        match table.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => {
                let nearest = nearest(key, known.iter().copied());
                Err(SettingError::new(key, format!("unknown key; did you mean `{nearest}`?")))
            }
            None => Ok(Self(table)),
        }
    }

    /// `false` stands for no value, which is how a user removes a preset's.
    pub fn is_off(&self, key: &str) -> bool {
        self.0.get(key) == Some(&Value::Boolean(false))
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|_| !self.is_off(key))
    }

    pub fn get<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>, SettingError> {
        self.value(key).map(read).transpose().map_err(|problem| SettingError::new(key, problem))
    }
}

pub fn nearest(word: &str, known: impl Iterator<Item = &'static str>) -> &'static str {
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

pub fn text_table(value: &Value) -> Result<BTreeMap<String, String>, String> {
    let table = value.as_table().ok_or(r#"expected a table, such as { name = "value" }"#)?;
    let entry = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => Ok((name.clone(), text.to_owned())),
        None => Err(format!("put the value of `{name}` in quotes")),
    };
    table.iter().map(entry).collect()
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
