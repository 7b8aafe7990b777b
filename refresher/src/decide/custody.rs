//! Whether a token that someone brings is another connection's, or is spent.

use std::sync::Arc;

use ledger::{
    AttemptId, Claim, Connection, Event, Fingerprint, Record, Recorded, RevocationStatus, RevokeReason,
    Version,
};

use super::intake::is_unspent;
use crate::Refusal;

/// How far past a token's arrival its sends are looked for.
pub const EVIDENCE_EVENTS: u32 = 1000;

/// The connection of each event that brought a token, oldest first.
type Holders = [Arc<Record<Connection>>];

pub enum Ownership {
    Free(Claim),
    /// The token turned up in a newer state of the target itself, as when two equal requests race.
    Overtaken,
    /// The holder at this index has replaced it.
    Spent(usize),
}

/// What a connection that has seen a refresh token did with it.
#[derive(Debug, PartialEq)]
pub(super) enum Custody {
    Holds,
    Replaced,
    /// It was the last token of a grant that is, or may be, dead.
    Ended,
    /// It was deleted here while unspent and alive at the provider.
    Released,
}

pub(super) fn custody(connection: &Connection, token: Fingerprint) -> Custody {
    let is_last = connection.tokens.refresh == Some(token);
    let provider_was_told = matches!(
        connection.provider_revocation(),
        Some(RevocationStatus::Pending | RevocationStatus::Confirmed)
    );
    let may_be_spent = !is_unspent(connection) || connection.handed_over;
    match connection.revoked {
        _ if !is_last && !connection.spares.contains(&token) && !connection.called_dead.contains(&token) => {
            Custody::Replaced
        }
        None => Custody::Holds,
        Some(_) if connection.erased && is_last && !may_be_spent && !provider_was_told => Custody::Released,
        Some(_) => Custody::Ended,
    }
}

/// Makes sure that no connection of the tenant has this refresh token, and finds any that has spent it.
pub fn ownership(
    target: &Record<Connection>,
    token: Fingerprint,
    holders: &Holders,
) -> Result<Ownership, Refusal> {
    for (index, holder) in holders.iter().enumerate().rev() {
        if holder.name == target.name && (holder.id, holder.version) != (target.id, target.version) {
            return Ok(Ownership::Overtaken);
        }
        match custody(&holder.state, token) {
            Custody::Released => {}
            Custody::Holds => return Err(Refusal::TokenInUse),
            Custody::Ended => return Err(Refusal::ReauthorizationRequired),
            Custody::Replaced => return Ok(Ownership::Spent(index)),
        }
    }
    Ok(Ownership::Free(Claim { token, sightings: holders.len() }))
}

/// A token that a mistaken one replaced may come back, if it was never sent. The error counts the sends that may
/// have landed. `history` is that of the holder which replaced it, from the token's arrival.
pub fn reclaim(
    target: &Record<Connection>,
    token: Fingerprint,
    holders: &Holders,
    history: &[Recorded],
) -> Result<Claim, u32> {
    let (mut sends, mut is_exact) = (Vec::<AttemptId>::new(), history.len() < EVIDENCE_EVENTS as usize);
    for recorded in history {
        match recorded.event {
            Event::Sent { token: sent, .. } if sent == token => sends.push(recorded.version),
            Event::Failed { attempt, .. } => sends.retain(|send| *send != attempt),
            Event::HandedOver { .. } | Event::Doubted { .. } => is_exact = false,
            _ => {}
        }
    }
    let is_only_holder = holders.iter().all(|other| other.id == target.id);
    let may_return = is_only_holder && is_exact && sends.is_empty() && never_worked(&target.state);
    may_return.then_some(Claim { token, sightings: holders.len() }).ok_or(sends.len() as u32)
}

/// Whether the provider called the very token dead that this authorization began with, as it would a mistaken one.
fn never_worked(connection: &Connection) -> bool {
    connection.revoked == Some(RevokeReason::DeadGrant)
        && connection.generation == connection.authorization.generation
}

/// What an import does with one item.
pub enum Importing {
    Store(Option<Claim>),
    /// The connection has this token, or had it once.
    Skip,
    /// The connection has changed since it was read.
    Retry,
}

/// A spent token is refused, but is no evidence of a replay: old files are expected to be run again.
pub fn import_refresh_token(
    target: &Record<Connection>,
    token: Fingerprint,
    holders: &Holders,
) -> Result<Importing, Refusal> {
    if holders.iter().any(|holder| holder.id == target.id) {
        return Ok(Importing::Skip);
    }
    match ownership(target, token, holders)? {
        // Its holders were all erased, which an old file must not undo.
        Ownership::Free(_) if !holders.is_empty() => Err(Refusal::ReauthorizationRequired),
        Ownership::Free(claim) => Ok(Importing::Store(Some(claim))),
        Ownership::Overtaken => Ok(Importing::Retry),
        Ownership::Spent(_) => Err(Refusal::TokenAlreadySpent),
    }
}

/// For an item that no new refresh token tells from an earlier one.
pub fn import_access_token(
    target: &Record<Connection>,
    token: Fingerprint,
    holders: &Holders,
) -> Result<Importing, Refusal> {
    if target.version == Version(0) && holders.iter().any(|holder| holder.state.erased) {
        return Err(Refusal::ReauthorizationRequired);
    }
    let was_replaced =
        target.state.tokens.access != Some(token) && holders.iter().any(|holder| holder.id == target.id);
    Ok(if was_replaced { Importing::Skip } else { Importing::Store(None) })
}
