//! Every decision about a connection, with no I/O, no clock and no secret.
//!
//! | Question | Module |
//! |---|---|
//! | A caller wants a token: serve, record that first, wait, refresh or refuse? | `serve` |
//! | Has an OAuth library had its token rejected? | `library` |
//! | With no caller present, what is due next, and when? | `duty` |
//! | What does the provider's answer mean? | `outcome` |
//! | What is left to record of an answer, after a restart or a rewind? | `saving` |
//! | May a token that may be spent be sent again? | `recovery` |
//! | When will a working token be replaced? | `renewal` |
//! | Who must act, and why? | `need` |
//! | What do the tokens that a PUT, an import or a consent brings do to a connection? | `intake` |
//! | Does another connection have such a token, or has one spent it? | `custody` |
//! | Is a new grant the same account's? | `account` |
//! | May this connection be ended, activated or resent? | `lifecycle` |
//! | Is its provider told that it has ended? | `revocation` |
//! | What does a restore do to it? | `restore` |
//! | Which connections does an incident cover? | `outage` |
//! | Does an API key work, and what does removing it take? | `key` |

mod account;
mod custody;
mod duty;
mod intake;
pub mod key;
mod library;
mod lifecycle;
mod need;
mod outage;
mod outcome;
mod recovery;
mod renewal;
mod restore;
mod revocation;
mod saving;
mod serve;
#[cfg(test)]
mod tests;

use std::time::Duration;

use ledger::{Actor, Attempt, Connection, Draft, Event, NodeId, Timestamp, Why};

pub use self::{
    account::{Holder, Succession, is_live_for, was_revoked_since},
    custody::{
        EVIDENCE_EVENTS, Importing, Ownership, import_access_token, import_refresh_token, ownership, reclaim,
    },
    duty::{Duty, SUSPICION_LASTS, recheck_at},
    intake::{Channel, Intake, Offered, Settings, intake, is_known, is_placeholder, may_still_stand},
    need::overlay,
    outage::{Outage, Symptom},
    recovery::{Check, MAX_SENDS},
    restore::Restoration,
    revocation::{Revoking, Surroundings, waiting_revocations},
    saving::{AttemptResult, Run, token_set},
    serve::{Response, SHORTEST_HOLD, Want},
};
use crate::Contract;

/// All that a decision may look at.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub connection: &'a Connection,
    pub contract: Contract,
    pub now: Timestamp,
}

/// Readies a draft for its commit: what the connection then needs, and when it is next due. So nothing depends on
/// a caller coming back.
pub fn complete(draft: &mut Draft<Connection>, contract: Contract, now: Timestamp) {
    // No feed reads a send, so a change that it carried would go untold. Its outcome follows soon.
    if !draft.lets_a_token_leave() {
        draft.assess(Situation { connection: draft.state(), contract, now }.need());
    }
    draft.due = Situation { connection: draft.state(), contract, now }.next_duty().map(|(at, _)| at);
}

impl Situation<'_> {
    /// The events that take the lease. They must be committed before the token leaves (G5). There are none if
    /// the reason for sending has run out while the attempt waited for its turn.
    pub fn begin(&self, why: Why, by: Actor, node: NodeId) -> Option<[Event; 2]> {
        if why == Why::InsideGrace && self.last_grace_send(self.connection.doubt.as_ref()?.since)? < self.now
        {
            return None;
        }
        let token = self.connection.tokens.refresh?;
        let deadline = self.now + self.contract.lease();
        let listen_until = deadline + self.contract.late_answer_wait;
        Some([Event::Requested { by, why }, Event::Sent { node, token, deadline, listen_until }])
    }

    /// The last moment at which a resend's whole lease still lies inside the grace window.
    fn last_grace_send(&self, first_send: Timestamp) -> Option<Timestamp> {
        Some(first_send + self.contract.grace? - self.contract.lease())
    }

    fn is_live(&self) -> bool {
        self.connection.revoked.is_none() && !self.connection.standby
    }

    fn earliest_try(&self) -> Timestamp {
        self.connection.backoff.map_or(self.connection.tokens.issued_at, |backoff| backoff.until)
    }

    /// Attempts that could still bring a successor of the current token.
    fn listeners(&self) -> impl Iterator<Item = &Attempt> {
        let attempts = self.connection.attempts.iter();
        attempts.filter(|attempt| self.connection.is_current(attempt) && self.now < attempt.listen_until)
    }

    /// A share of `whole` between two bounds. It differs from token to token, which spreads connections out,
    /// yet is the same on every node, because it comes from the token's fingerprint.
    fn spread(&self, whole: Duration, least: f64, most: f64) -> Duration {
        let tokens = &self.connection.tokens;
        let [a, b, ..] = tokens.access.or(tokens.refresh).unwrap_or_default().0;
        whole.mul_f64(least + (most - least) * f64::from(u16::from_be_bytes([a, b])) / f64::from(u16::MAX))
    }

    /// Doubles from half a second with each failure, less up to half of itself.
    fn pause_after(&self, failures: u32, longest: Duration) -> Duration {
        self.spread(longest.min(Duration::from_millis(500 << failures.min(20))), 0.5, 1.0)
    }
}

/// Whether an attempt may still be sent once its commit is confirmed. After a slow commit or a pause it may
/// not: other nodes would give it up for lost while it was on its way.
pub fn is_in_time(attempt: &Attempt, now: Timestamp) -> bool {
    attempt.deadline.since(now) >= attempt.deadline.since(attempt.sent_at) / 2
}
