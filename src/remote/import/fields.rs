//! Turning what a row says into the fields of a PUT. The server judges them.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use clap::Args;
use ledger::ProviderName;
use serde_json::{Map, Value};

use super::time::Calendar;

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

const FIELDS: [(&str, Kind); 16] = [
    ("name", Kind::Text),
    ("tenant", Kind::Text),
    ("provider", Kind::Text),
    ("refresh_token", Kind::Text),
    ("access_token", Kind::Text),
    ("token_type", Kind::Text),
    ("expires_in", Kind::Seconds),
    ("expires_at", Kind::Time),
    ("authorized_at", Kind::Time),
    ("scopes", Kind::Scopes),
    ("owner", Kind::Text),
    ("params", Kind::Object),
    ("refresh_params", Kind::Object),
    ("extra", Kind::Object),
    ("dpop_key", Kind::Object),
    ("standby", Kind::Flag),
];

/// An unknown heading with one of these may be a misspelled field. Passing over a `standby` or an `expires_at`
/// would do harm that no second import undoes.
const STEMS: [&str; 11] =
    ["tok", "refresh", "access", "exp", "stan", "scop", "param", "dpop", "tenan", "provid", "own"];

/// How spreadsheets and database tools write that there is no value.
const NOTHING: [&str; 6] = ["", "NULL", "\\N", "N/A", "#N/A", "NaN"];

#[derive(Args, Default)]
pub struct Reading {
    /// For rows that name no provider
    #[arg(long)]
    provider: Option<ProviderName>,
    /// Put every new connection on standby, where nothing is sent until it is activated
    #[arg(long)]
    standby: bool,
    /// Columns or fields to leave out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    #[command(flatten)]
    calendar: Calendar,
}

#[derive(PartialEq)]
pub enum Column {
    Field(&'static str, Kind),
    /// One key of an object, such as `params.shop`.
    Key(&'static str, String),
    Ignored,
}

/// `Refresh Token`, `refresh-token` and `refreshToken` are all `refresh_token`.
pub fn normalized(heading: &str) -> Cow<'_, str> {
    let letters =
        || heading.bytes().filter(|byte| !b" _-".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    let mut fields = FIELDS.iter().map(|(field, _)| *field);
    match fields.clone().find(|field| *field == heading) {
        Some(field) => field.into(),
        None if letters().eq(*b"scope") => "scopes".into(),
        None => fields
            .find(|field| field.bytes().filter(|byte| *byte != b'_').eq(letters()))
            .map_or_else(|| heading.trim().to_lowercase().into(), Into::into),
    }
}

impl Reading {
    pub fn columns<'a>(&self, headings: impl Iterator<Item = Cow<'a, str>>) -> Result<Vec<Column>> {
        let (mut columns, mut unknown) = (Vec::new(), Vec::new());
        for heading in headings {
            let shown = quotable(&heading);
            match self.column(heading.trim()) {
                Some(column) => {
                    ensure!(
                        column == Column::Ignored || !columns.contains(&column),
                        "two columns are {shown:?}"
                    );
                    columns.push(column);
                }
                None if STEMS.iter().any(|stem| heading.to_lowercase().contains(stem)) => {
                    unknown.push(shown.trim().to_owned())
                }
                None => {
                    eprintln!("note: column {shown:?} is no field, and is left out");
                    columns.push(Column::Ignored);
                }
            }
        }
        ensure!(unknown.is_empty(), "{}", unknown_columns(&unknown.join(",")));
        Ok(columns)
    }

    fn column(&self, heading: &str) -> Option<Column> {
        let (field, key) = heading.split_once('.').map_or((heading, None), |(field, key)| (field, Some(key)));
        if heading.is_empty() || self.ignore.iter().any(|ignored| normalized(ignored) == normalized(heading))
        {
            return Some(Column::Ignored);
        }
        let key = key.map(|key| key_as_meant(field, key));
        let field = normalized(field);
        match (FIELDS.into_iter().find(|(known, _)| *known == field)?, key) {
            ((field, kind), None) => Some(Column::Field(field, kind)),
            ((field, Kind::Object), Some(key)) => Some(Column::Key(field, key)),
            _ => None,
        }
    }

    pub fn cells(&self, cells: Vec<(&Column, &str)>) -> Result<Item, String> {
        let mut item = Item::new();
        for (column, cell) in cells {
            let cell = cell.trim();
            if matches!(column, Column::Field("name", _)) && !cell.is_empty() {
                check_name(cell)?;
            }
            if !is_nothing(cell) {
                self.set(&mut item, column, cell.into())?;
            }
        }
        Ok(self.with_defaults(item))
    }

    pub fn object(&self, fields: Map<String, Value>) -> Result<Item, String> {
        let mut item = Item::with_capacity(fields.len());
        for (heading, value) in fields {
            // In a mangled row a token can stand where a field's name should.
            let is_word =
                heading.len() <= 24 && heading.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            let column = self
                .column(&heading)
                .ok_or_else(|| unknown_columns(if is_word { &heading } else { "…" }))?;
            if !value.is_null() && value != "" {
                self.set(&mut item, &column, value)?;
            }
        }
        Ok(self.with_defaults(item))
    }

    fn set(&self, item: &mut Item, column: &Column, value: Value) -> Result<(), String> {
        let (fields, field, value) = match column {
            Column::Ignored => return Ok(()),
            Column::Field(field, kind) => {
                (item, *field, self.typed(*kind, value).map_err(|rule| format!("{field}: {rule}"))?)
            }
            Column::Key(field, key) => {
                let object = item.entry(*field).or_insert_with(|| Map::new().into()).as_object_mut();
                (object.ok_or_else(|| format!("{field}: expected a JSON object"))?, key.as_str(), value)
            }
        };
        fields
            .insert(field.to_owned(), value)
            .map_or(Ok(()), |_| Err(format!("{}: this is given twice", quotable(field))))
    }

    fn typed(&self, kind: Kind, value: Value) -> Result<Value, String> {
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            value => return Ok(value),
        };
        Ok(match kind {
            Kind::Text if is_rounded_number(&text) => {
                return Err(
                    "a spreadsheet has rounded this to a number; format the column as text".to_owned()
                );
            }
            Kind::Text => text.into(),
            Kind::Time => self.calendar.read(&text)?.to_string().into(),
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
                scopes
                    .map(|scope| scope.trim_matches(['"', '\'']))
                    .filter(|scope| !scope.is_empty())
                    .collect()
            }
            Kind::Object => serde_json::from_str::<Item>(&text).map_err(|_| "expected a JSON object")?.into(),
        })
    }

    fn with_defaults(&self, mut item: Item) -> Item {
        if let Some(provider) = &self.provider {
            item.entry("provider").or_insert_with(|| provider.as_str().into());
        }
        if self.standby {
            item.insert("standby".to_owned(), true.into());
        }
        item
    }
}

/// Whatever put `PARAMS.SHOP` in capitals was not the provider, which does choose `extra.accountId`.
fn key_as_meant(field: &str, key: &str) -> String {
    let is_hump = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let is_recased = field.starts_with(char::is_uppercase) && !key.as_bytes().windows(2).any(is_hump);
    if is_recased { key.to_lowercase() } else { key.to_owned() }
}

fn is_nothing(cell: &str) -> bool {
    NOTHING.iter().any(|nothing| nothing.eq_ignore_ascii_case(cell))
}

fn check_name(cell: &str) -> Result<(), String> {
    let cause = match cell.strip_suffix(".0").map(str::parse::<u64>) {
        Some(Ok(_)) => "a numeric id with `.0` added",
        _ if is_nothing(cell) => "a tool's word for no value",
        _ => return Ok(()),
    };
    Err(format!("name: this looks like {cause}; if it is meant so, use JSON lines"))
}

/// A header that has lost its line break runs on into the first row, so a heading can be a token.
fn quotable(heading: &str) -> &str {
    let may_be_token = |word: &str| {
        word.len() > 40 || word.len() >= 16 && word.bytes().filter(u8::is_ascii_digit).count() > 1
    };
    if heading.split_whitespace().any(may_be_token) { "…" } else { heading }
}

fn unknown_columns(names: &str) -> String {
    let fields = FIELDS.map(|(field, _)| field).join(", ");
    format!("{names:?}: no such field. Rename it, or pass --ignore {names:?}. The fields are: {fields}")
}

/// `3.600` is an hour in some countries and not in others.
fn seconds(text: &str) -> Option<f64> {
    let may_be_grouped =
        text.split_once('.').is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3);
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && !may_be_grouped)
}

/// Such as `1.23457E+17`, which is all that is left of a long numeric id.
fn is_rounded_number(text: &str) -> bool {
    text.len() <= 24 && text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}
