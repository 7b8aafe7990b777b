//! The stream as a witness: its last messages say how far the ledger once reached, or what a copy of it has done.

use async_nats::jetstream::message::StreamMessage;
use ledger::{Cursor, Ledger, LedgerId, Witness, WitnessKind};
use serde::Deserialize;

use super::{headers, stream::Stream};
use crate::{
    error::Error,
    feed::{Change, Message, Topic},
};

/// How many of the stream's last messages are read at most.
const LONGEST_SEARCH: usize = 200;

/// Decides what it means that the ledger lacks an event which the stream has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeState {
    /// The node has just started, perhaps on a restored database.
    Starting,
    /// The node would itself have noticed a restore since, so the event is a copy's. That matters if it sent a token.
    Running,
}

pub(super) fn of(message: &Message, ledger: &Ledger) -> String {
    let cursor = Cursor { position: message.data.position, event_id: message.event_id };
    Witness { cursor, at: message.time }.to_text(ledger.keyring())
}

/// Halts the ledger if the messages after a sequence show that tokens may have been sent without its knowledge.
pub(super) async fn examine(
    ledger: &Ledger,
    stream: &Stream,
    after: i64,
    node: NodeState,
) -> Result<(), Error> {
    let Some(unknown) = unknown_events(ledger, stream, after).await? else { return Ok(()) };
    if node == NodeState::Starting || unknown.may_have_sent {
        return Ok(ledger.examine(unknown.newest, WitnessKind::Nats).await?);
    }
    tracing::error!(
        "a copy of this ledger is publishing to its stream, and will halt it by sending a token; \
         run `token-ledger recover --copy` on the copy"
    );
    Ok(())
}

/// Events under this ledger's identity that it does not hold.
pub(super) struct Unknown {
    newest: Witness,
    may_have_sent: bool,
}

/// Reads back from the stream's end. A message that the ledger holds ends the search, since its publisher had
/// examined all before it.
pub(super) async fn unknown_events(
    ledger: &Ledger,
    stream: &Stream,
    after: i64,
) -> Result<Option<Unknown>, Error> {
    let (identity, mut newest) = (ledger.identity().await?, None);
    let mut sequences = stream.sequences_after(after).rev();
    for sequence in sequences.by_ref().take(LONGEST_SEARCH) {
        let Some(message) = stream.message_at(sequence).await? else { continue };
        let Some(witness) = read(&message, ledger, identity) else { continue };
        if ledger.holds(witness.cursor).await? {
            return Ok(newest.map(|newest| Unknown { newest, may_have_sent: false }));
        }
        let newest = *newest.get_or_insert(witness);
        if may_tell_of_a_send(&message.payload) {
            return Ok(Some(Unknown { newest, may_have_sent: true }));
        }
    }
    Ok(newest.map(|newest| Unknown { newest, may_have_sent: sequences.next().is_some() }))
}

/// A declared copy has the original's keys, so a witness counts only under the same identity.
fn read(message: &StreamMessage, ledger: &Ledger, identity: LedgerId) -> Option<Witness> {
    let is_ours = headers::ledger_id(message).unwrap_or_else(|| ledger.origin()) == identity;
    Witness::from_text(message.headers.get(headers::WITNESS).filter(|_| is_ours)?.as_str(), ledger.keyring())
}

/// Whether a message may mean that a token was spent, or given to another system.
pub(super) fn may_tell_of_a_send(payload: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Published {
        #[serde(rename = "type")]
        kind: String,
        data: Data,
    }
    #[derive(Deserialize)]
    struct Data {
        change: Option<Change>,
    }
    let Ok(Published { kind, data }) = serde_json::from_slice(payload) else { return true };
    match data.change {
        None => kind.ends_with(Topic::Rotated.as_str()),
        Some(
            Change::AccountChanged
            | Change::Uncertain
            | Change::Recovered
            | Change::Revoked
            | Change::HandedOver,
        ) => true,
        Some(Change::Connected | Change::Activated | Change::Copied | Change::Erased | Change::Needs) => {
            false
        }
    }
}
