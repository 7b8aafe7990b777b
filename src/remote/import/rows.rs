//! Finding a file's rows, as JSON lines or under a CSV header.

#[cfg(test)]
mod fuzz;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use super::fields::{Column, Item, Reading, normalized};

/// How far into a file its header is looked for.
const HEAD_BYTES: u64 = 64 << 10;
/// Keeps a quote that is never closed from drawing the whole file into memory.
const MAX_ROW_BYTES: u64 = 1 << 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub struct Row {
    pub line: u64,
    pub item: Result<Item, String>,
}

pub fn read(source: impl Read, reading: &Reading, take: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let whole = Cursor::new(&head).chain(text);
    match head.trim_ascii_start() {
        [] => bail!("it is empty"),
        [b'{', ..] => json_lines(BufReader::new(whole), reading, take),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            bail!("it is one JSON array; `jq -c '.[]'` turns that into JSON lines")
        }
        start if start.starts_with(b"age-encryption.org/") => bail!("it is encrypted; give --identity"),
        _ => {
            let found = DELIMITERS
                .into_iter()
                .filter_map(|delimiter| Some((header_at(&head, delimiter)?, delimiter)));
            let (header, delimiter) = found.min().context(
                "no header found: a CSV file needs a `name` column, and `refresh_token` or `access_token`",
            )?;
            table(whole, delimiter, header, reading, take)
        }
    }
}

fn json_lines(
    mut text: impl BufRead,
    reading: &Reading,
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        let length = text.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut bytes)? as u64;
        ensure!(length < MAX_ROW_BYTES, "line {line} is longer than 1 MiB");
        let item = match serde_json::from_slice(&bytes) {
            _ if length == 0 => break,
            _ if bytes.trim_ascii().is_empty() => continue,
            Ok(Value::Object(fields)) => reading.object(fields),
            Ok(_) => Err("this is not a JSON object".to_owned()),
            Err(error) => Err(format!("this is not valid JSON, from column {}", error.column())),
        };
        take(Row { line, item })?;
    }
    Ok(())
}

fn records<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// How many records, such as a title, come before the header.
fn header_at(head: &[u8], delimiter: u8) -> Option<usize> {
    records(head, delimiter).into_byte_records().map_while(Result::ok).position(|record| {
        let has = |field| record.iter().any(|cell| normalized(&String::from_utf8_lossy(cell)) == field);
        has("name") && (has("refresh_token") || has("access_token"))
    })
}

fn table(
    text: impl Read,
    delimiter: u8,
    header_at: usize,
    reading: &Reading,
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let mut reader = records(Lines::new(text), delimiter);
    let (mut record, mut header, mut columns) = (ByteRecord::new(), ByteRecord::new(), Vec::new());
    for number in 0.. {
        if !reader.read_byte_record(&mut record)? {
            break;
        }
        let line = reader.get_mut().end_row();
        if number == header_at {
            let headings = record.iter().map(String::from_utf8_lossy);
            columns = reading.columns(headings).with_context(|| format!("line {line}"))?;
            header = record.clone();
        } else if number > header_at && record != header && !record.as_slice().trim_ascii().is_empty() {
            take(Row { line, item: cells(&record, &columns).and_then(|cells| reading.cells(cells)) })?;
        }
    }
    Ok(())
}

fn cells<'a>(record: &'a ByteRecord, columns: &'a [Column]) -> Result<Vec<(&'a Column, &'a str)>, String> {
    if record.iter().skip(columns.len()).any(|cell| !cell.trim_ascii().is_empty()) {
        return Err(
            "it has more cells than the header; a cell that holds the delimiter needs quotes".to_owned()
        );
    }
    // It may have been cut off in the middle of a token.
    if columns.iter().skip(record.len()).any(|column| !matches!(column, Column::Ignored)) {
        return Err("it has fewer cells than the header".to_owned());
    }
    let cells: Result<_, _> = columns
        .iter()
        .zip(record)
        .map(|(column, cell)| str::from_utf8(cell).map(|cell| (column, cell)))
        .collect();
    cells.map_err(|_| "this is not UTF-8; save the file as CSV UTF-8".to_owned())
}

/// Gives the CSV reader one line at a time, and so knows where each row began. The reader's own count is off
/// after an empty line or a carriage return.
struct Lines<R> {
    text: BufReader<R>,
    ended: u64,
    last_byte: u8,
    row_line: Option<u64>,
    row_bytes: u64,
}

impl<R: Read> Lines<R> {
    fn new(text: R) -> Self {
        Self { text: BufReader::new(text), ended: 0, last_byte: 0, row_line: None, row_bytes: 0 }
    }

    /// The line on which the row that was just read began.
    fn end_row(&mut self) -> u64 {
        self.row_bytes = 0;
        self.row_line.take().unwrap_or(self.ended)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(line) = self.row_line.filter(|_| self.row_bytes > MAX_ROW_BYTES) {
            return Err(io::Error::other(format!(
                "the row on line {line} does not end; is a quote left open?"
            )));
        }
        let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
        let length =
            self.text.fill_buf()?.split_inclusive(is_break).next().map_or(0, <[u8]>::len).min(out.len());
        self.text.read_exact(&mut out[..length])?;
        if let [first, ..] = out[..length] {
            if !is_break(&first) {
                self.row_line.get_or_insert(self.ended + 1);
            }
            let ends_a_line = is_break(&out[length - 1]) && (self.last_byte, first) != (b'\r', b'\n');
            self.ended += u64::from(ends_a_line);
            self.last_byte = out[length - 1];
            self.row_bytes += length as u64;
        }
        Ok(length)
    }
}
