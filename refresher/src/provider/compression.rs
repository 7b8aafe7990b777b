//! Undoing the content codings of a reply. We ask for none, but some servers use them anyway.
//!
//! A rotated token may be in there, so a wrong label, a bad checksum or a sudden end costs only what it touches.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Decompress, FlushDecompress, Status, bufread::GzDecoder};
use ledger::Cause;
use reqwest::header::{CONTENT_ENCODING, HeaderMap, TRANSFER_ENCODING};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder, errors::FrameDecoderError};

use super::reply::Reply;

/// Of a body as it is read, after decompressing.
pub const MAX_REPLY_BYTES: usize = 1 << 20;
/// Of a body that is still compressed, which can be larger than what it holds.
pub const MAX_ENCODED_BYTES: usize = 2 * MAX_REPLY_BYTES;
const MAX_LAYERS: usize = 5;
const CHUNK_BYTES: usize = 16 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Coding {
    Gzip,
    Deflate,
    #[strum(serialize = "br")]
    Brotli,
    Zstd,
}

/// Whether a decoder reached the end of the data. Checksums come after that, and TLS does their work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Reached,
    Missed,
}

/// The reply with as much of its plain body as can be had, up to [`MAX_REPLY_BYTES`].
pub fn decompress(mut reply: Reply) -> Reply {
    let mut labels = labels(&reply.headers);
    let cut_by = reply.cut_by.unwrap_or(Cause::Unreadable);
    for _ in 0..MAX_LAYERS {
        if is_text(&reply.body) {
            break;
        }
        let mut candidates = labels.pop().into_iter().chain(Coding::by_signature(&reply.body));
        let Some((body, end)) = candidates.find_map(|coding| coding.decode(&reply.body)) else { continue };
        reply.body = body;
        reply.cut_by = (end == End::Missed).then_some(cut_by);
    }
    if reply.body.len() > MAX_REPLY_BYTES {
        reply.body.truncate(MAX_REPLY_BYTES);
        reply.cut_by = Some(Cause::Unreadable);
    }
    reply
}

/// The codings that the headers name, in the order in which they were applied.
fn labels(headers: &HeaderMap) -> Vec<Coding> {
    let values = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
    values
        .filter_map(|value| value.to_str().ok())
        .flat_map(|list| list.split(','))
        .filter_map(|label| label.trim().to_ascii_lowercase().trim_start_matches("x-").parse().ok())
        .collect()
}

/// Deflate and Brotli have no signature, and would turn text that is only labelled so into noise.
fn is_text(body: &[u8]) -> bool {
    let start = String::from_utf8_lossy(body.get(..128).unwrap_or(body));
    let is_binary = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && !c.is_ascii_whitespace();
    !start.chars().take(32).any(is_binary)
}

impl Coding {
    fn by_signature(data: &[u8]) -> Option<Self> {
        if data.starts_with(GZIP_MAGIC) {
            Some(Self::Gzip)
        } else if data.starts_with(ZSTD_MAGIC) {
            Some(Self::Zstd)
        } else {
            after_zlib_header(data).map(|_| Self::Deflate)
        }
    }

    /// `None` if the data is not in this coding.
    fn decode(self, mut data: &[u8]) -> Option<(Vec<u8>, End)> {
        let mut plain = Vec::new();
        let end = match self {
            Self::Gzip => gzip(data, &mut plain),
            Self::Deflate => {
                // The standard asks for zlib's wrapper, but some servers leave it out.
                data = after_zlib_header(data).unwrap_or(data);
                inflate(&mut data, &mut plain)
            }
            Self::Brotli => brotli(data, &mut plain),
            Self::Zstd => zstd(data, &mut plain),
        };
        (end == End::Reached || !plain.is_empty()).then_some((plain, end))
    }
}

/// RFC 1950 section 2.2.
fn after_zlib_header(data: &[u8]) -> Option<&[u8]> {
    let (header, rest) = data.split_first_chunk()?;
    let header = u16::from_be_bytes(*header);
    (header & 0x8f00 == 0x0800 && header.is_multiple_of(31)).then_some(rest)
}

/// RFC 1952: members, each a header, deflated data and an 8-byte trailer.
fn gzip(mut data: &[u8], plain: &mut Vec<u8>) -> End {
    loop {
        let member = GzDecoder::new(data);
        if member.header().is_none() {
            return End::Missed;
        }
        data = member.into_inner();
        let end = inflate(&mut data, plain);
        data = data.get(8..).unwrap_or_default();
        if end == End::Missed || !data.starts_with(GZIP_MAGIC) {
            return end;
        }
    }
}

/// RFC 1951. `data` is left at what follows the stream.
fn inflate(data: &mut &[u8], plain: &mut Vec<u8>) -> End {
    let (input, mut decoder) = (*data, Decompress::new(false));
    let mut chunk = vec![0; CHUNK_BYTES];
    while plain.len() <= MAX_ENCODED_BYTES {
        let before = (decoder.total_in(), decoder.total_out());
        let status = decoder.decompress(data, &mut chunk, FlushDecompress::None);
        plain.extend(chunk.iter().take((decoder.total_out() - before.1) as usize));
        *data = input.get(decoder.total_in() as usize..).unwrap_or_default();
        match status {
            Ok(Status::StreamEnd) => return End::Reached,
            Ok(_) if (decoder.total_in(), decoder.total_out()) != before => {}
            _ => break,
        }
    }
    End::Missed
}

/// RFC 7932. The strict decoder refuses windows over 16 MiB.
fn brotli(data: &[u8], plain: &mut Vec<u8>) -> End {
    let heap = StandardAlloc::default;
    let mut state = BrotliState::new_strict(heap(), heap(), heap());
    let (mut unread, mut read, mut total) = (data.len(), 0, 0);
    let mut chunk = vec![0; CHUNK_BYTES];
    while plain.len() <= MAX_ENCODED_BYTES {
        let (mut room, mut written) = (chunk.len(), 0);
        let result = BrotliDecompressStream(
            &mut unread,
            &mut read,
            data,
            &mut room,
            &mut written,
            &mut chunk,
            &mut total,
            &mut state,
        );
        plain.extend(chunk.iter().take(written));
        match result {
            BrotliResult::ResultSuccess => return End::Reached,
            BrotliResult::NeedsMoreOutput | BrotliResult::NeedsMoreInput if written > 0 => {}
            _ => break,
        }
    }
    End::Missed
}

/// RFC 8878: frames, each a header, blocks and perhaps a checksum.
fn zstd(mut data: &[u8], plain: &mut Vec<u8>) -> End {
    /// An empty block that is marked as the last, and a checksum.
    const CLOSING: &[u8] = &[1, 0, 0, 0, 0, 0, 0];
    loop {
        let (frame, mut decoder) = (data, FrameDecoder::new());
        if plain.len() > MAX_ENCODED_BYTES || decoder.init(&mut data).is_err() {
            return End::Missed;
        }
        let result = decoder.decode_blocks(&mut data, BlockDecodingStrategy::UptoBytes(MAX_ENCODED_BYTES));
        let stopped_at = decoder.bytes_read_from_source() as usize;
        // The decoder keeps its output back until the frame ends.
        if !decoder.is_finished() && decoder.decode_blocks(CLOSING, BlockDecodingStrategy::All).is_err() {
            return End::Missed;
        }
        plain.extend(decoder.collect().unwrap_or_default());
        match result {
            Ok(true) if data.starts_with(ZSTD_MAGIC) => {}
            Ok(true) | Err(FrameDecoderError::FailedToReadChecksum(_)) => return End::Reached,
            Err(FrameDecoderError::FailedToReadBlockBody(_)) => {
                // A short reply is often stored as it is, in a raw block, so a part of one can be read.
                if let Some([kind, _, _, content @ ..]) = frame.get(stopped_at.saturating_sub(3)..)
                    && kind & 0b110 == 0
                {
                    plain.extend(content);
                }
                return End::Missed;
            }
            Ok(false) | Err(_) => return End::Missed,
        }
    }
}
