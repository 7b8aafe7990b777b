//! Passing rows on, once the file has shown every column and path that the options name.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::{
    fields::Item,
    headings::redacted,
    options::{Cell, Column, Format, ReadOptions, find},
    path::Path,
};

/// JSON has no header, so this much is held back while a path may yet turn out to be misspelled.
const MAX_HELD_ROWS: usize = 10_000;
const MAX_HELD_BYTES: usize = 16 << 20;
const MAX_NOTES: usize = 50;

pub struct Row {
    pub line: u64,
    pub item: Result<Item, String>,
}

pub struct Intake<'a> {
    pub options: &'a ReadOptions,
    take: &'a mut dyn FnMut(Row) -> Result<()>,
    unseen: Vec<(&'static str, &'a Path)>,
    /// Each line with its item as JSON, which can be a hundredth of its size when parsed.
    held: Vec<(u64, Result<String, String>)>,
    held_bytes: usize,
    noted: HashSet<String>,
    kept: usize,
    passed_over: usize,
}

impl<'a> Intake<'a> {
    pub fn new(options: &'a ReadOptions, take: &'a mut dyn FnMut(Row) -> Result<()>) -> Self {
        let unseen = options.mapping.sources().collect();
        let (held, held_bytes, noted, kept, passed_over) = Default::default();
        Self { options, take, unseen, held, held_bytes, noted, kept, passed_over }
    }

    pub fn add(&mut self, line: u64, cells: Result<Vec<Cell>, String>, format: Format) -> Result<()> {
        let Some(item) = cells.and_then(|cells| self.item(cells, format)).transpose() else { return Ok(()) };
        if self.unseen.is_empty() {
            self.release()?;
            return (self.take)(Row { line, item });
        }
        let item = item.map(|item| Value::from(item).to_string());
        self.held_bytes += item.as_ref().map_or_else(String::len, String::len);
        self.held.push((line, item));
        if let Some((option, path)) = self.unseen.first()
            && (self.held.len() >= MAX_HELD_ROWS || self.held_bytes >= MAX_HELD_BYTES)
        {
            bail!("{option}: no row up to line {line} has {path}; if a later one does, move that to the top");
        }
        Ok(())
    }

    fn release(&mut self) -> Result<()> {
        self.held.drain(..).try_for_each(|(line, json)| {
            let parse = |json: String| {
                serde_json::from_str(&json).map_err(|_| "this is nested too deeply".to_owned())
            };
            (self.take)(Row { line, item: json.and_then(parse) })
        })
    }

    /// Gives the number of rows that `--where` passed over.
    pub fn finish(mut self) -> Result<usize> {
        // If no row could be read at all, the rows' own failures say more.
        if let Some((option, path)) = self.unseen.first().filter(|_| self.kept + self.passed_over > 0) {
            bail!("{option}: no row has {path}; check its spelling, and that the export includes it");
        }
        self.release()?;
        ensure!(self.kept > 0 || self.passed_over == 0, "--where passes over every row");
        Ok(self.passed_over)
    }

    /// Is `None` for a row that `--where` passes over.
    fn item(&mut self, mut cells: Vec<Cell>, format: Format) -> Result<Option<Item>, String> {
        cells.iter_mut().for_each(open_json);
        self.unseen.retain(|(_, path)| matches!(find(path, &cells), Ok(None)));
        if !self.options.keeps(&cells)? {
            self.passed_over += 1;
            return Ok(None);
        }
        self.kept += 1;
        let item = self.options.item(&mut cells, format)?;
        for cell in cells.iter().filter(|cell| *cell.column == Column::Unknown) {
            self.note_left_out(&cell.heading);
        }
        Ok(Some(item))
    }

    pub fn note_left_out(&mut self, heading: &str) {
        let shown = redacted(heading);
        let is_new = !shown.is_empty() && self.noted.len() < MAX_NOTES && !self.noted.contains(shown);
        if is_new && !self.options.is_read_by_an_option(heading) {
            eprintln!("note: column {shown:?} is no field, and is left out");
            self.noted.insert(shown.to_owned());
        }
    }
}

/// Tables often keep a whole token reply as JSON in one column of text.
fn open_json(Cell { column, value, .. }: &mut Cell) {
    if !matches!(**column, Column::Field(_))
        && let Some(text) = value.as_str().filter(|text| text.starts_with('{'))
        && let Ok(object) = serde_json::from_str(text)
    {
        *value = object;
    }
}
