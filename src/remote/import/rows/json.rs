//! Rows in JSON: one on each line, or in an array, or over several lines each.

use std::{
    borrow::Cow,
    io::{BufRead, BufReader, Read},
};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Deserializer, Map, Value};

use super::lines::{Lines, MAX_ROW_BYTES};
use crate::remote::import::{
    intake::Intake,
    options::{Cell, Format, ReadOptions},
};

/// Whether it is JSON whose rows do not each have a line. JSON lines whose first is broken are not.
pub fn is_document(head: &[u8]) -> bool {
    let mut values = Deserializer::from_slice(head).into_iter::<IgnoredAny>();
    let first_line = head.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    match head {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b']', ..]),
        [b'{', ..] if matches!(values.next(), Some(Ok(_))) => values.byte_offset() != first_line.len(),
        _ => first_line == b"{",
    }
}

pub fn lines(text: impl Read, intake: &mut Intake) -> Result<()> {
    let (mut text, mut bytes) = (BufReader::new(text), Vec::new());
    for line in 1.. {
        bytes.clear();
        let length = text.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut bytes)? as u64;
        ensure!(length < MAX_ROW_BYTES, "line {line} is longer than 1 MiB");
        let cells = match serde_json::from_slice(&bytes) {
            _ if length == 0 => break,
            _ if bytes.trim_ascii().is_empty() => continue,
            Ok(Value::Object(fields)) => Ok(cells(fields, intake.options)),
            Ok(_) => Err("this is not a JSON object".to_owned()),
            Err(error) => Err(format!("this is not valid JSON, from column {}", error.column())),
        };
        intake.add(line, cells, Format::Json)?;
    }
    Ok(())
}

/// Reads one object at a time, so an array may be of any size. After a syntax error no next row can be found.
pub fn document(text: impl Read, intake: &mut Intake) -> Result<()> {
    let (mut text, mut byte) = (Lines::new(text), [0]);
    let (mut is_in_array, mut last_row) = (false, 0);
    while text.read(&mut byte)? == 1 {
        let object =
            (byte == *b"{").then(|| Map::deserialize(&mut Deserializer::from_reader(byte.chain(&mut text))));
        let line = text.end_row();
        match (object, &byte) {
            (Some(Ok(fields)), _) => {
                // Rows that share a line are numbered as if each had its own.
                last_row = line.max(last_row + 1);
                intake.add(last_row, Ok(cells(fields, intake.options)), Format::Json)?;
            }
            (Some(Err(error)), _) if error.is_io() => return Err(std::io::Error::from(error).into()),
            (Some(Err(error)), _) => bail!("line {}: this is not valid JSON", line + error.line() as u64 - 1),
            (None, b"[") if !is_in_array => is_in_array = true,
            (None, b"]") if is_in_array => is_in_array = false,
            (None, b"," | b" " | b"\t" | b"\r" | b"\n") => {}
            (None, _) => bail!("line {line}: expected a JSON object"),
        }
    }
    ensure!(!is_in_array, "its array does not end, so it may have been cut short");
    Ok(())
}

fn cells(fields: Map<String, Value>, options: &ReadOptions) -> Vec<Cell<'static>> {
    let cell = |(heading, value): (String, _)| Cell {
        column: Cow::Owned(options.column(&heading)),
        heading: heading.into(),
        value,
    };
    fields.into_iter().map(cell).collect()
}
