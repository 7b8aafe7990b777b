//! JSON of any shape that is kept for a caller.
//!
//! It stays text. Parsed, many tiny objects take up to a hundred times their size, and a parser limits their depth.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Number, Value, value::RawValue};

use crate::model::json::to_json;

/// Levels of objects and arrays, counting the outermost. Common parsers still read a reply that holds this many.
const MAX_DEPTH: usize = 64;
/// serde_json keeps this key for itself, and does not take an object that begins with it as text.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidJson {
    #[error("expected a JSON object")]
    NotAnObject,
    #[error("objects and arrays may be nested {MAX_DEPTH} deep at most")]
    TooDeep,
    #[error("a number is too large for a 64-bit float")]
    Number,
    #[error("a \\u escape is half of a surrogate pair")]
    Escape,
    #[error("the key {RESERVED_KEY} is reserved")]
    ReservedKey,
}

/// A JSON object without whitespace. `Deserialize` checks nothing, since what was stored must open: outside input
/// goes through [`Extra::parse`].
#[derive(Clone, Default, Deserialize)]
pub struct Extra(Option<Arc<RawValue>>);

impl Extra {
    pub fn parse(json: &RawValue) -> Result<Self, InvalidJson> {
        if !json.get().starts_with('{') {
            return Err(InvalidJson::NotAnObject);
        }
        let json = compact(json.get())?;
        // In any place, since a later change can make it the first.
        if json.contains(&format!(r#","{RESERVED_KEY}":"#)) {
            return Err(InvalidJson::ReservedKey);
        }
        let json = RawValue::from_string(json).map_err(|_| InvalidJson::NotAnObject)?;
        Ok(Self(Some(json.into())))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_deref().map_or("{}", RawValue::get)
    }

    pub fn is_empty(&self) -> bool {
        self.as_str() == "{}"
    }

    /// Only what an older release stored can be. A reply that held it would not parse in many clients.
    pub fn is_too_deep(&self) -> bool {
        let brackets = self.as_str().bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
        brackets > MAX_DEPTH && compact(self.as_str()) == Err(InvalidJson::TooDeep)
    }

    pub fn fields(&self) -> BTreeMap<String, &RawValue> {
        serde_json::from_str(self.as_str()).unwrap_or_default()
    }

    /// Adds the other's fields, in place of any of the same name.
    pub fn extend(&mut self, other: Self) {
        if !other.is_empty() {
            let mut fields = self.fields();
            fields.extend(other.fields());
            *self = Self::of(&fields);
        }
    }

    /// Sets the fields of `changes`, and removes those that it gives as null.
    pub fn patched(&self, changes: &Self) -> Self {
        let mut fields = self.fields();
        for (name, value) in changes.fields() {
            match value.get() {
                "null" => fields.remove(&name),
                _ => fields.insert(name, value),
            };
        }
        Self::of(&fields)
    }

    /// For a map or struct of our own making.
    pub fn of(fields: &impl Serialize) -> Self {
        Self(RawValue::from_string(rename_reserved_key(&to_json(fields))).ok().map(Arc::from))
    }
}

/// For values of our own making, whose depth is known.
impl From<Map<String, Value>> for Extra {
    fn from(fields: Map<String, Value>) -> Self {
        Self::of(&fields)
    }
}

/// The order of the fields makes no difference.
impl PartialEq for Extra {
    fn eq(&self, other: &Self) -> bool {
        let text = |(name, value): (String, &RawValue)| (name, value.get().to_owned());
        self.as_str() == other.as_str()
            || self.fields().into_iter().map(text).eq(other.fields().into_iter().map(text))
    }
}

impl Serialize for Extra {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(json) => json.serialize(serializer),
            None => Map::new().serialize(serializer),
        }
    }
}

/// For JSON that cannot be refused: a provider's reply, or what an older release stored. The key gains a `_`.
pub(crate) fn rename_reserved_key(json: &str) -> String {
    json.replace(&format!(r#"{{"{RESERVED_KEY}":"#), &format!(r#"{{"_{RESERVED_KEY}":"#))
}

/// Takes well-formed JSON. Numbers keep their digits. Strings lose needless escapes, behind which a token could hide.
fn compact(mut json: &str) -> Result<String, InvalidJson> {
    let (mut compact, mut depth) = (String::with_capacity(json.len()), 0);
    while let Some(first) = json.bytes().next() {
        let is_in_number = |c: char| matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E');
        let (part, rest) = json.split_at(match first {
            b'"' => string_length(json),
            b'-' | b'0'..=b'9' => json.find(|c| !is_in_number(c)).unwrap_or(json.len()),
            _ => 1,
        });
        json = rest;
        match first {
            b' ' | b'\t' | b'\r' | b'\n' => continue,
            b'"' if part.contains('\\') => {
                compact += &to_json(&serde_json::from_str::<String>(part).map_err(|_| InvalidJson::Escape)?);
                continue;
            }
            b'-' | b'0'..=b'9' if part.parse::<Number>().is_err() => return Err(InvalidJson::Number),
            b'{' | b'[' if depth == MAX_DEPTH => return Err(InvalidJson::TooDeep),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        compact += part;
    }
    Ok(compact)
}

/// Of the string that `json` begins with, counting both quotes.
fn string_length(json: &str) -> usize {
    let mut is_escaped = true;
    let end = json.bytes().position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    end.map_or(json.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secrets;

    fn stored(extra: &str) -> Extra {
        let plaintext = format!(r#"{{"tokens":[],"details":{{"extra":{extra}}}}}"#);
        Secrets::from_plaintext(plaintext.as_bytes()).unwrap().details.extra
    }

    #[test]
    fn what_an_older_release_stored_with_the_reserved_key_opens_and_can_be_changed() {
        let renamed = format!(r#"{{"_{RESERVED_KEY}":1,"a":2}}"#);
        assert_eq!(stored(&format!(r#"{{"{RESERVED_KEY}":1,"a":2}}"#)).as_str(), renamed);

        let mut extra = stored(&format!(r#"{{"a":0,"{RESERVED_KEY}":1}}"#));
        extra.extend(stored(r#"{"a":2}"#));
        assert_eq!(extra.as_str(), renamed);
    }
}
