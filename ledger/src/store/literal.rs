//! Values written into a Postgres statement, for where they cannot travel beside it.

use std::fmt::{self, Display, Formatter, Write};

use super::Value;

pub(super) struct Literal<'a>(pub &'a Value);

impl Display for Literal<'_> {
    /// `E'…'` reads the same whatever `standard_conforming_strings` says.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Integer(Some(number)) => write!(f, "'{number}'")?,
            Value::Id(Some(id)) => write!(f, "'{id}'")?,
            Value::Text(Some(text)) => {
                f.write_str("E'")?;
                text.chars().try_for_each(|character| match character {
                    '\'' => f.write_str("''"),
                    '\\' => f.write_str(r"\\"),
                    // It would end the statement early. Escaped, it is refused, as it is in a parameter.
                    '\0' => f.write_str(r"\000"),
                    _ => f.write_char(character),
                })?;
                f.write_char('\'')?;
            }
            Value::Bytes(Some(bytes)) => {
                f.write_str(r"E'\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                f.write_char('\'')?;
            }
            _ => f.write_str("NULL")?,
        }
        f.write_str(match self.0 {
            Value::Integer(_) => "::bigint",
            Value::Id(_) => "::uuid",
            Value::Text(_) => "::text",
            Value::Bytes(_) => "::bytea",
        })
    }
}

/// An empty one has no type of its own, so it fits only where a type is expected.
pub(super) fn array(values: impl IntoIterator<Item = Value>) -> String {
    let elements: Vec<_> = values.into_iter().map(|value| Literal(&value).to_string()).collect();
    if elements.is_empty() { "'{}'".to_owned() } else { format!("ARRAY[{}]", elements.join(",")) }
}
