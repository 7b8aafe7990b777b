//! The size of a live SQLite database, by <https://sqlite.org/fileformat2.html#the_write_ahead_log>.

use std::{fs, path::Path};

use anyhow::{Context, Result};

const LOG_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

/// The file grows only at a checkpoint, but each commit in the log says how many pages there now are.
pub fn stored_bytes(database: &Path) -> Result<u64> {
    let log = fs::read(database.with_extension("db-wal"))?;
    let Some((header, frames)) = log.split_at_checked(LOG_HEADER_BYTES) else {
        return Ok(fs::metadata(database)?.len());
    };
    let word = |bytes: &[u8], at: usize| {
        u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
    };
    let (page_bytes, salts) = (word(header, 8), &header[16..24]);
    // Frames with other salts are left over from before the last checkpoint.
    let frames = frames.chunks_exact(FRAME_HEADER_BYTES + page_bytes as usize);
    let pages = frames.take_while(|frame| &frame[8..16] == salts).map(|frame| word(frame, 4)).max();
    Ok(u64::from(pages.context("the write-ahead log has no commit")?) * u64::from(page_bytes))
}
