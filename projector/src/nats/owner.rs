//! Whose stream it is. Subscribers drop positions that they have passed, so two ledgers can never share one.

use ledger::{Ledger, LedgerId, Witness};

use super::{headers, names::NatsNames, stream::Stream};
use crate::{error::Error, store::StoredCursor};

const DESCRIPTION: &str = "The feed of ";
/// How many of the stream's last messages are read at most.
const LONGEST_SEARCH: usize = 50;

/// The description of a stream that the ledger makes. It shows the owner even when the stream is empty.
pub(super) fn description(identity: LedgerId) -> String {
    format!("{DESCRIPTION}{identity}")
}

/// Fails if the stream is another ledger's. With no `ledger`, as before its first start, any owner is another.
pub(super) async fn check(ledger: Option<&Ledger>, stream: &Stream) -> Result<(), Error> {
    let Some(owner) = find(ledger, stream).await? else { return Ok(()) };
    match ledger {
        Some(ledger) if ledger.identity().await? == owner => Ok(()),
        _ => Err(taken(stream, owner)),
    }
}

/// Gives `None` if the stream shows no owner, and fails if that is a ledger with other keys.
async fn find(ledger: Option<&Ledger>, stream: &Stream) -> Result<Option<LedgerId>, Error> {
    let described = stream.info.config.description.strip_prefix(DESCRIPTION);
    if let Some(owner) = described.and_then(|identity| identity.parse().ok()) {
        return Ok(Some(owner));
    }
    for sequence in stream.sequences_after(0).rev().take(LONGEST_SEARCH) {
        let Some(message) = stream.message_at(sequence).await? else { continue };
        if let Some(owner) = headers::ledger_id(&message) {
            return Ok(Some(owner));
        }
        if let Some(text) = message.headers.get(headers::WITNESS) {
            let signer =
                ledger.filter(|ledger| Witness::from_text(text.as_str(), ledger.keyring()).is_some());
            return Ok(Some(signer.ok_or_else(|| taken(stream, "with other keys"))?.origin()));
        }
    }
    Ok(None)
}

fn taken(stream: &Stream, owner: impl ToString) -> Error {
    Error::StreamTaken { stream: stream.info.config.name.clone(), owner: owner.to_string() }
}

/// Notes in the database that the ledger uses these names, so that copies made from it will know.
pub(super) async fn note_names(ledger: &Ledger, names: &NatsNames) -> Result<(), Error> {
    if *names != NatsNames::default() {
        StoredCursor::named(ledger, marker(names, ledger.identity().await?)).create().await?;
    }
    Ok(())
}

/// Whether this is a copy, and the names are the original's. They stay so even while its stream is missing.
pub(super) async fn are_inherited(ledger: &Ledger, names: &NatsNames) -> Result<bool, Error> {
    if !ledger.is_copy().await? {
        return Ok(false);
    }
    let own = StoredCursor::named(ledger, marker(names, ledger.identity().await?));
    Ok(*names == NatsNames::default() || own.has_sibling(&marker(names, "")).await?)
}

fn marker(names: &NatsNames, identity: impl std::fmt::Display) -> String {
    format!("nats-stream/{}/{identity}", names.stream())
}
