//! Counting lines, and bounding rows, underneath a parser.

use std::io::{self, BufRead, BufReader, Read};

/// Keeps a quote that is never closed from drawing the whole file into memory.
pub const MAX_ROW_BYTES: u64 = 1 << 20;

/// Gives a parser one line at a time, and so knows where each row began. The CSV reader's own count is off
/// after an empty line or a carriage return.
pub struct Lines<R> {
    text: BufReader<R>,
    ended: u64,
    last_byte: u8,
    row_line: Option<u64>,
    row_bytes: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R) -> Self {
        Self { text: BufReader::new(text), ended: 0, last_byte: 0, row_line: None, row_bytes: 0 }
    }

    /// The line on which the row that was just read began.
    pub fn end_row(&mut self) -> u64 {
        self.row_bytes = 0;
        self.row_line.take().unwrap_or(self.ended)
    }
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(line) = self.row_line.filter(|_| self.row_bytes > MAX_ROW_BYTES) {
            return Err(io::Error::other(format!(
                "the row on line {line} does not end within 1 MiB; is a quote left open?"
            )));
        }
        let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n');
        let waiting = self.text.fill_buf()?;
        let fitting = &waiting[..waiting.len().min(out.len())];
        let length = fitting.split_inclusive(is_break).next().map_or(0, <[u8]>::len);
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
