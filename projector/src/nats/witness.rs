//! The stream as a witness: its last message says how far the ledger once reached.

use async_nats::jetstream::stream::Stream;
use ledger::{Cursor, Ledger, Witness, WitnessKind};

use super::message_at;
use crate::{Error, feed::Message};

pub(super) const HEADER: &str = "Token-Ledger-Witness";

pub(super) fn of(message: &Message, ledger: &Ledger) -> String {
    let cursor = Cursor { position: message.data.position, event_id: message.event_id };
    Witness { cursor, at: message.time }.to_text(ledger.keyring())
}

/// Halts the ledger if it lacks the event that the stream ends with.
pub(super) async fn examine(ledger: &Ledger, stream: &Stream) -> Result<(), Error> {
    let state = &stream.cached_info().state;
    if state.messages == 0 {
        return Ok(());
    }
    let Some(last) = message_at(stream, state.last_sequence).await? else { return Ok(()) };
    match last.headers.get(HEADER).and_then(|text| Witness::from_text(text.as_str(), ledger.keyring())) {
        Some(witness) => Ok(ledger.examine(witness, WitnessKind::Nats).await?),
        None => Ok(()),
    }
}
