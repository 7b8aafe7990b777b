//! Turning a row's cells into an item, as the options say.

use std::{borrow::Cow, mem};

use anyhow::{Result, bail, ensure};
use clap::Args;
use ledger::ProviderName;
use serde_json::Value;

use super::{
    fields::{Field, Item, check_name, tokens},
    headings::{Hint, letters, redacted},
    mapping::Mapping,
    path::Path,
    time::TimeOptions,
    unknown::{Search, advice},
};

/// A shorter token could turn up in a name by chance.
const DISTINCTIVE_BYTES: usize = 12;
/// A nonce of 24 bytes, a tag of 16 and one of text, as better-auth encrypts tokens.
const SHORTEST_CIPHERTEXT_HEX: usize = 82;

const NO_NAME: &str =
    "name: this is missing; give it, or make it from columns as in --name '{provider}:{userId}'";
const TOKEN_IN_NAME: &str = "name: this holds one of the row's tokens, and names are not kept secret";

#[derive(Args, Default)]
pub struct ReadOptions {
    /// For rows that name no provider
    #[arg(long)]
    provider: Option<ProviderName>,
    /// Put every new connection on standby, where nothing is sent until it is activated
    #[arg(long)]
    standby: bool,
    #[command(flatten)]
    pub mapping: Mapping,
    /// Columns, or dotted paths in JSON, to leave out whatever they hold
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// The tokens of a mapped file are not encrypted, although they look so
    #[arg(long)]
    plain_tokens: bool,
    #[command(flatten)]
    times: TimeOptions,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Json,
}

#[derive(Clone, PartialEq)]
pub enum Column {
    Field(Field),
    /// Mapped, ignored, or known to be of no use.
    Decided,
    Unknown,
}

pub struct Cell<'a> {
    pub heading: Cow<'a, str>,
    pub column: Cow<'a, Column>,
    pub value: Value,
}

pub fn find<'a>(path: &Path, cells: &'a [Cell]) -> Result<Option<&'a Value>, String> {
    path.find(cells.iter().map(|cell| (&*cell.heading, &cell.value)))
}

impl ReadOptions {
    pub fn column(&self, heading: &str) -> Column {
        match Field::named(heading) {
            _ if self.is_decided(heading) => Column::Decided,
            Some(field) if !self.mapping.fills(&field) => Column::Field(field),
            Some(field) if !field.is_token() && !field.is_expiry() => Column::Decided,
            _ => Column::Unknown,
        }
    }

    fn is_decided(&self, path: &str) -> bool {
        let is_same = |ignored: &String| {
            letters(ignored).eq(letters(path))
                || Field::named(ignored.trim()).is_some_and(|field| Field::named(path) == Some(field))
        };
        self.mapping.takes(path) || self.ignore.iter().any(is_same)
    }

    pub fn is_read_by_an_option(&self, heading: &str) -> bool {
        self.mapping.sources().any(|(_, path)| path.starts_at(heading))
    }

    /// The columns of a CSV header, if they can be imported.
    pub fn columns(&self, headings: &[String]) -> Result<Vec<Column>> {
        for (option, path) in self.mapping.sources() {
            ensure!(headings.iter().any(|heading| path.starts_at(heading)), "{option}: no column is {path}");
        }
        let (mut columns, mut undecided) = (Vec::new(), Vec::new());
        for heading in headings {
            let (column, shown) = (self.column(heading), redacted(heading));
            // What a map leaves of a cell with JSON in it is judged row by row.
            let is_entered = self.mapping.maps.iter().any(|map| map.source.starts_at(heading));
            match column {
                Column::Field(_) if columns.contains(&column) => bail!("two columns are {shown:?}"),
                Column::Unknown if !is_entered && Hint::of(heading).needs_a_decision() => {
                    undecided.push(shown.to_owned());
                }
                _ => {}
            }
            columns.push(column);
        }
        let is_filled = |name: &str| self.is_filled(name, columns.iter());
        let mut faults = Vec::from_iter((!undecided.is_empty()).then(|| advice(&undecided, is_filled)));
        if !is_filled("name") && self.mapping.name.is_none() {
            faults.push(NO_NAME.to_owned());
        }
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(columns)
    }

    fn is_filled<'a>(&self, name: &str, mut columns: impl Iterator<Item = &'a Column>) -> bool {
        self.mapping.maps.iter().any(|map| map.field.name == name)
            || columns.any(|column| matches!(column, Column::Field(field) if field.name == name))
    }

    pub fn keeps(&self, cells: &[Cell]) -> Result<bool, String> {
        let mut filters = self.mapping.filters.iter();
        filters.try_fold(true, |kept, filter| Ok(kept && filter.keeps(find(&filter.column, cells)?)))
    }

    pub fn item(&self, cells: &mut [Cell], format: Format) -> Result<Item, String> {
        let mut item = Item::with_capacity(cells.len());
        for map in &self.mapping.maps {
            let value = find(&map.source, cells)?.cloned().unwrap_or_default();
            map.field.set(&mut item, value, &self.times)?;
        }
        for Cell { column, value, .. } in &mut *cells {
            if let Column::Field(field) = &**column {
                field.set(&mut item, mem::take(value), &self.times)?;
            }
        }
        self.check_nothing_is_lost(&item, cells, format)?;
        self.complete(&mut item);
        if self.mapping.is_given() {
            item.extend(self.name(&item, cells, format)?.map(|name| ("name".to_owned(), name.into())));
            self.check_tokens(&item)?;
        }
        if item.contains_key("name") { Ok(item) } else { Err(NO_NAME.to_owned()) }
    }

    fn check_nothing_is_lost(&self, item: &Item, cells: &[Cell], format: Format) -> Result<(), String> {
        // JSON with no mapping was written for this command, so a stray field is a mistake.
        let is_strict = format == Format::Json && !self.mapping.is_given();
        let is_decided =
            &|path: &str| self.is_decided(path) || self.mapping.placeholders().any(|named| named.is(path));
        let mut search = Search { item, times: &self.times, is_decided, found: Vec::new() };
        for Cell { heading, value, .. } in cells.iter().filter(|cell| *cell.column == Column::Unknown) {
            let (shown, before) = (redacted(heading), search.found.len());
            search.visit(heading, shown, value);
            if is_strict && search.found.len() == before {
                search.found.push(shown.to_owned());
            }
        }
        if search.found.is_empty() {
            return Ok(());
        }
        Err(advice(&search.found, |name| self.is_filled(name, cells.iter().map(|cell| &*cell.column))))
    }

    fn complete(&self, item: &mut Item) {
        for rename in &self.mapping.renames {
            if let Some(provider) = item.get_mut("provider").filter(|provider| **provider == rename.old) {
                *provider = rename.new.as_str().into();
                break;
            }
        }
        if let Some(provider) = &self.provider {
            item.entry("provider").or_insert_with(|| provider.as_str().into());
        }
        if self.standby {
            item.insert("standby".to_owned(), true.into());
        }
    }

    /// The template's name. A placeholder that names a field gets the value that will be stored.
    fn name(&self, item: &Item, cells: &[Cell], format: Format) -> Result<Option<String>, String> {
        let value_of = |path: &Path| {
            let is_field = Field::named(path.as_str()).is_some();
            let stored = path.find(item.iter().map(|(field, value)| (field.as_str(), value)))?;
            let value = if is_field && stored.is_some() { stored } else { find(path, cells)? };
            match value.and_then(Value::as_str) {
                Some(text) if tokens(item).any(|token| token == text) => return Err(TOKEN_IN_NAME.to_owned()),
                Some(text) if format == Format::Csv => check_name(text)?,
                _ => {}
            }
            Ok(value)
        };
        self.mapping.name.as_ref().map(|template| template.fill(value_of)).transpose()
    }

    fn check_tokens(&self, item: &Item) -> Result<(), String> {
        let name = item.get("name").and_then(Value::as_str).unwrap_or_default();
        if tokens(item).any(|token| token.len() >= DISTINCTIVE_BYTES && name.contains(token)) {
            return Err(TOKEN_IN_NAME.to_owned());
        }
        // Some providers do issue long hex refresh tokens, so the access token speaks for both.
        let is_hex = |token: &str| {
            token.len() >= SHORTEST_CIPHERTEXT_HEX && token.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let looks_encrypted =
            || tokens(item).any(|token| token.starts_with("$ba$")) || tokens(item).next().is_some_and(is_hex);
        if !self.plain_tokens && looks_encrypted() {
            return Err(
                "the tokens look encrypted; decrypt them first, or pass --plain-tokens if they are not"
                    .to_owned(),
            );
        }
        Ok(())
    }
}
