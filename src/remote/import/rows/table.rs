//! Rows under a CSV header.

use std::{borrow::Cow, io::Read};

use anyhow::{Context, Result};
use csv::{ByteRecord, ReaderBuilder};
use serde_json::Value;

use super::lines::Lines;
use crate::remote::import::{
    fields::{Field, check_name, is_null_marker},
    headings::{Hint, meaning},
    intake::Intake,
    mapping::Mapping,
    options::{Cell, Column, Format},
};

const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Default)]
struct Header {
    record: ByteRecord,
    headings: Vec<String>,
    columns: Vec<Column>,
    /// Whether each column is read. A row may leave out the last ones that are not.
    is_read: Vec<bool>,
    /// The column that is the name as it stands.
    name_at: Option<usize>,
}

pub fn read(text: impl Read, head: &[u8], intake: &mut Intake) -> Result<()> {
    let (header_at, delimiter) =
        find_header(head, &intake.options.mapping).with_context(|| no_header(head))?;
    let mut reader = records(Lines::new(text), delimiter);
    let (mut record, mut header) = (ByteRecord::new(), Header::default());
    for number in 0.. {
        if !reader.read_byte_record(&mut record)? {
            break;
        }
        let line = reader.get_mut().end_row();
        if number == header_at {
            header = Header::new(&record, intake).with_context(|| format!("line {line}"))?;
        } else if number > header_at && record != header.record && !record.as_slice().trim_ascii().is_empty()
        {
            intake.add(line, header.cells(&record), Format::Csv)?;
        }
    }
    Ok(())
}

fn records<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn headings(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect()
}

/// How many records, such as a title, come before the header, and its delimiter.
fn find_header(head: &[u8], mapping: &Mapping) -> Option<(usize, u8)> {
    let first = |is_header: &dyn Fn(&[String]) -> bool| {
        let position = |delimiter| {
            let mut records = records(head, delimiter).into_byte_records().map_while(Result::ok);
            Some((records.position(|record| record.len() > 1 && is_header(&headings(&record)))?, delimiter))
        };
        DELIMITERS.into_iter().filter_map(position).min()
    };
    let is_complete = |headings: &[String]| {
        let mapped = mapping.maps.iter().map(|map| map.field.clone());
        let fields: Vec<_> =
            headings.iter().filter_map(|heading| Field::named(heading)).chain(mapped).collect();
        mapping.sources().all(|(_, path)| headings.iter().any(|heading| path.starts_at(heading)))
            && (mapping.name.is_some() || fields.iter().any(|field| field.name == "name"))
            && fields.iter().any(Field::is_token)
    };
    // A header that lacks something is found too, so that the error can say what.
    let is_recognisable = |headings: &[String]| {
        headings.iter().any(|heading| {
            meaning(heading).is_some_and(|field| field.ends_with("_token"))
                || mapping.sources().any(|(_, path)| path.starts_at(heading))
        })
    };
    first(&is_complete).or_else(|| first(&is_recognisable))
}

fn no_header(head: &[u8]) -> String {
    let is_json = |line: &[u8]| matches!(line.trim_ascii(), [b'{' | b'[', ..]);
    match head.split(|byte| *byte == b'\n').position(is_json) {
        Some(at @ 1..) => format!("line {} looks like JSON; remove the text before it", at + 1),
        _ => "no header found: a CSV file needs a `name` column, and `refresh_token` or `access_token`; or the \
              columns that --name and --map give"
            .to_owned(),
    }
}

impl Header {
    fn new(record: &ByteRecord, intake: &mut Intake) -> Result<Self> {
        let (headings, options) = (headings(record), intake.options);
        let mut columns = options.columns(&headings)?;
        let mut is_read = Vec::new();
        for (heading, column) in headings.iter().zip(&mut columns) {
            let is_source = options.is_read_by_an_option(heading);
            is_read.push(is_source || matches!(column, Column::Field(_)));
            if *column == Column::Unknown && !is_source {
                intake.note_left_out(heading);
                if Hint::of(heading) == Hint::Bookkeeping {
                    *column = Column::Decided;
                }
            }
        }
        let is_name = |(heading, column): (&String, &Column)| match column {
            Column::Field(field) => field.name == "name",
            _ => options.mapping.maps.iter().any(|map| map.field.name == "name" && map.source.is(heading)),
        };
        let name_at =
            headings.iter().zip(&columns).position(is_name).filter(|_| options.mapping.name.is_none());
        Ok(Self { record: record.clone(), headings, columns, is_read, name_at })
    }

    fn cells(&self, record: &ByteRecord) -> Result<Vec<Cell<'_>>, String> {
        if record.iter().skip(self.columns.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            return Err(
                "it has more cells than the header; a cell that holds the delimiter needs quotes".to_owned()
            );
        }
        // It may have been cut off in the middle of a token.
        if self.is_read.iter().skip(record.len()).any(|is_read| *is_read) {
            return Err("it has fewer cells than the header".to_owned());
        }
        let mut cells = Vec::with_capacity(self.columns.len());
        for (at, ((heading, column), cell)) in self.headings.iter().zip(&self.columns).zip(record).enumerate()
        {
            let text =
                str::from_utf8(cell).map_err(|_| "this is not UTF-8; save the file as CSV UTF-8")?.trim();
            if self.name_at == Some(at) && !text.is_empty() {
                check_name(text)?;
            }
            if self.is_read[at] || *column == Column::Unknown {
                let value = if is_null_marker(text) { Value::Null } else { text.into() };
                cells.push(Cell { heading: heading.into(), column: Cow::Borrowed(column), value });
            }
        }
        Ok(cells)
    }
}
