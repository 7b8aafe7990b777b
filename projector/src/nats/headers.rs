//! The headers by which a published message shows which ledger it came from.

use async_nats::jetstream::message::StreamMessage;
use ledger::LedgerId;

/// A signed statement that the ledger once held the message's event.
pub(super) const WITNESS: &str = "Token-Ledger-Witness";
/// Set only where a message does not show its ledger by its witness: it has none, or is a copy's.
pub(super) const LEDGER_ID: &str = "Token-Ledger-Id";

pub(super) fn ledger_id(message: &StreamMessage) -> Option<LedgerId> {
    message.headers.get(LEDGER_ID)?.as_str().parse().ok()
}
