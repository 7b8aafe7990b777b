//! The fields of a PUT, and the values that a file can give them. The server judges them.

use serde_json::{Map, Value};

use super::{
    headings::{letters, redacted},
    time::TimeOptions,
};

pub type Item = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Seconds,
    Time,
    Flag,
    Scopes,
    Object,
}

const FIELDS: [(&str, Kind); 19] = [
    ("name", Kind::Text),
    ("tenant", Kind::Text),
    ("provider", Kind::Text),
    ("refresh_token", Kind::Text),
    ("access_token", Kind::Text),
    ("token_type", Kind::Text),
    ("expires_in", Kind::Seconds),
    ("expires_at", Kind::Time),
    ("refresh_token_expires_in", Kind::Seconds),
    ("refresh_expires_at", Kind::Time),
    ("authorized_at", Kind::Time),
    ("scopes", Kind::Scopes),
    ("owner", Kind::Text),
    ("labels", Kind::Object),
    ("params", Kind::Object),
    ("refresh_params", Kind::Object),
    ("extra", Kind::Object),
    ("dpop_key", Kind::Object),
    ("standby", Kind::Flag),
];

pub const TOKENS: [&str; 2] = ["access_token", "refresh_token"];

/// How spreadsheets and database tools write that there is no value.
const NULL_MARKERS: [&str; 6] = ["", "NULL", "\\N", "N/A", "#N/A", "NaN"];

#[derive(Clone, PartialEq)]
pub struct Field {
    pub name: &'static str,
    /// One key of an object, such as the `shop` of `params.shop`.
    pub key: Option<String>,
    kind: Kind,
}

impl Field {
    /// `Refresh Token`, `refresh-token` and `refreshToken` are all `refresh_token`.
    pub fn named(heading: &str) -> Option<Self> {
        if let Some(&(name, kind)) = FIELDS.iter().find(|(name, _)| *name == heading) {
            return Some(Self { name, key: None, kind });
        }
        let (field, key) = heading.split_once('.').map_or((heading, None), |(field, key)| (field, Some(key)));
        let meant = if letters(field).eq("scope".chars()) { "scopes" } else { field };
        let (name, kind) = FIELDS.into_iter().find(|(name, _)| letters(name).eq(letters(meant)))?;
        let key = key.map(|key| key_as_meant(field, key));
        (key.is_none() || kind == Kind::Object).then_some(Self { name, key, kind })
    }

    pub fn is_token(&self) -> bool {
        TOKENS.contains(&self.name)
    }

    pub fn is_expiry(&self) -> bool {
        self.name.contains("expires")
    }

    pub fn set(&self, item: &mut Item, value: Value, times: &TimeOptions) -> Result<(), String> {
        let Self { name, key, kind } = self;
        let (fields, field, value) = match key {
            _ if is_empty(&value) => return Ok(()),
            None => (item, *name, typed(*kind, value, times).map_err(|rule| format!("{name}: {rule}"))?),
            Some(key) => {
                let object = item.entry(*name).or_insert_with(|| Map::new().into()).as_object_mut();
                (object.ok_or_else(|| format!("{name}: expected a JSON object"))?, key.as_str(), value)
            }
        };
        fields
            .insert(field.to_owned(), value)
            .map_or(Ok(()), |_| Err(format!("{}: this is given twice", redacted(field))))
    }
}

pub fn field_names() -> String {
    FIELDS.map(|(name, _)| name).join(", ")
}

pub fn tokens(item: &Item) -> impl Iterator<Item = &str> {
    TOKENS.into_iter().filter_map(|field| item.get(field)?.as_str())
}

pub fn is_empty(value: &Value) -> bool {
    matches!(value, Value::Null) || matches!(value, Value::String(text) if text.is_empty())
}

fn typed(kind: Kind, value: Value, times: &TimeOptions) -> Result<Value, String> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        value => return Ok(value),
    };
    Ok(match kind {
        Kind::Text => {
            check_not_rounded(&text)?;
            text.into()
        }
        Kind::Time => times.read(&text)?.to_string().into(),
        Kind::Seconds => seconds(&text).ok_or("expected a number of seconds, such as 3600")?.into(),
        Kind::Flag => match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => true.into(),
            "false" | "f" | "no" | "n" | "0" => false.into(),
            _ => return Err("expected true or false".to_owned()),
        },
        // This also takes apart a JSON list and a Postgres array.
        Kind::Scopes => {
            let scopes = text
                .trim_matches(['[', ']', '{', '}'])
                .split(|c: char| c.is_whitespace() || ",;".contains(c));
            scopes.map(|scope| scope.trim_matches(['"', '\''])).filter(|scope| !scope.is_empty()).collect()
        }
        Kind::Object => serde_json::from_str::<Item>(&text).map_err(|_| "expected a JSON object")?.into(),
    })
}

/// Whatever put `PARAMS.SHOP` in capitals was not the provider, which does choose `extra.accountId`.
fn key_as_meant(field: &str, key: &str) -> String {
    let is_camel_case = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let is_recased = field.starts_with(char::is_uppercase) && !key.as_bytes().windows(2).any(is_camel_case);
    if is_recased { key.to_lowercase() } else { key.to_owned() }
}

pub fn is_null_marker(cell: &str) -> bool {
    NULL_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell))
}

/// For a CSV cell that is a name, or a part of one.
pub fn check_name(cell: &str) -> Result<(), String> {
    let cause = match cell.strip_suffix(".0").map(str::parse::<u64>) {
        Some(Ok(_)) => "a numeric id with `.0` added",
        _ if is_null_marker(cell) => "a tool's word for no value",
        _ => return check_not_rounded(cell).map_err(|rule| format!("name: {rule}")),
    };
    Err(format!("name: this looks like {cause}; if it is meant so, use JSON lines"))
}

/// `3.600` is an hour in some countries and not in others.
fn seconds(text: &str) -> Option<f64> {
    let may_be_grouped =
        text.split_once('.').is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3);
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && !may_be_grouped)
}

/// `1.23457E+17` is all that is left of a long numeric id.
fn check_not_rounded(text: &str) -> Result<(), &'static str> {
    if text.len() <= 24 && text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() {
        return Err("a spreadsheet has rounded this to a number; format the column as text");
    }
    Ok(())
}
