//! Finding a file's rows, in JSON or under a CSV header.

#[cfg(test)]
mod fuzz;
mod json;
mod lines;
mod table;

use std::io::{Cursor, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    intake::{Intake, Row},
    options::ReadOptions,
};

/// How far into a file its header is looked for.
const HEAD_BYTES: u64 = 64 << 10;

/// Gives the number of rows that `--where` passed over.
pub fn read(
    source: impl Read,
    options: &ReadOptions,
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<usize> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let whole = Cursor::new(&head).chain(text);
    let mut intake = Intake::new(options, &mut take);
    match head.trim_ascii_start() {
        [] => bail!("it is empty"),
        start if json::is_document(start) => json::document(whole, &mut intake)?,
        [b'{', ..] => json::lines(whole, &mut intake)?,
        start if start.starts_with(b"age-encryption.org/") => bail!("it is encrypted; give --identity"),
        _ => table::read(whole, &head, &mut intake)?,
    }
    intake.finish()
}
