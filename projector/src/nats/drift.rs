//! Some servers count a message that they refused for an account's storage limit.
//!
//! Until they restart, they check expected sequences against that count, which is ahead of the stream. And if the
//! next message of a chain is small enough to fit, they store it although the one before it is missing.

use std::ops::Range;

use async_nats::{
    HeaderValue,
    header::NATS_EXPECTED_LAST_SEQUENCE,
    jetstream::message::{PublishMessage, StreamMessage},
};

use super::stream::Release;

/// The releases that may do this.
pub(super) const RELEASES: Range<Release> = [2, 10, 11]..[2, 12, 4];
const HEADER: &str = "Token-Ledger-Drift";

/// How far the server's count is ahead of the stream's last sequence.
#[derive(Clone, Copy, Default)]
pub(super) struct Drift(u32);

impl Drift {
    /// Reads it from the server's error about a stream that is known to end at `sequence`.
    pub fn learn(error: &str, sequence: i64) -> Option<Self> {
        let counted = error.split_once("wrong last sequence: ")?.1.split(' ').next()?;
        u32::try_from(counted.parse::<i64>().ok()?.checked_sub(sequence)?).ok().map(Self)
    }

    /// Has the message stored only right after this sequence.
    pub fn place_after(self, sequence: i64, message: PublishMessage) -> PublishMessage {
        let message = message.expected_last_sequence(sequence.cast_unsigned() + u64::from(self.0));
        if self.0 == 0 { message } else { message.header(HEADER, self.0.to_string()) }
    }
}

/// Whether a message was stored earlier than it was meant to be, and so does not show that all before it were.
pub(super) fn follows_a_gap(message: &StreamMessage) -> bool {
    let number = |value: &HeaderValue| value.as_str().parse::<u64>().ok();
    let expected = message.headers.get(NATS_EXPECTED_LAST_SEQUENCE).and_then(number).unwrap_or(0);
    let drift = message.headers.get(HEADER).and_then(number).unwrap_or(0);
    expected.saturating_sub(drift) >= message.sequence
}
