//! What saving an attempt's result means, in time, after a restart, or after a rewind (G3).

use ledger::{AttemptId, ConnectionId, Event, Fingerprint, NodeId, Timestamp, Token, TokenSet, Version};
use serde::{Deserialize, Serialize};

use super::Situation;
use crate::{Answer, Contract, Issued};

/// What a sender has to record. The spool stores this, so its fields are a stored format.
#[derive(Serialize, Deserialize)]
pub struct AttemptResult {
    pub connection: ConnectionId,
    pub attempt: AttemptId,
    pub node: NodeId,
    /// The token that the attempt's authorization began with.
    pub origin: Option<Fingerprint>,
    pub answer: Answer<TokenSet>,
}

/// Which run of the node received a reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    This,
    Earlier,
}

/// Lifetimes count from the send, since the provider may have started its clock at any moment after that.
pub fn token_set(
    issued: &Issued,
    sent_at: Timestamp,
    contract: &Contract,
    mut fingerprint: impl FnMut(&Token) -> Fingerprint,
) -> TokenSet {
    TokenSet {
        access: issued.access_token.as_ref().map(&mut fingerprint),
        refresh: issued.refresh_token.as_ref().map(fingerprint),
        issued_at: sent_at,
        expires_at: Some(sent_at + issued.expires_in.unwrap_or(contract.default_lifetime)),
        refresh_expires_at: issued.refresh_expires_in.map(|lifetime| sent_at + lifetime),
        refresh_expiry_fixed_at: None,
        scopes: issued.scopes.clone().map(Into::into),
        bound: issued.bound,
    }
}

impl AttemptResult {
    /// Whether the event at the attempt's version is its `Sent`. After a rewind, another node's may be there.
    pub fn was_begun_by(&self, event: &Event) -> bool {
        matches!(*event, Event::Sent { node, .. } if node == self.node)
    }
}

impl Situation<'_> {
    /// The events that record a result. There are none if its attempt is no longer open, so saving can be repeated.
    /// `rewound_at` is when the ledger was last found to have lost events.
    pub fn save(&self, result: &AttemptResult, run: Run, rewound_at: Option<Timestamp>) -> Vec<Event> {
        let attempt = self.connection.attempt(result.attempt).filter(|attempt| attempt.node == result.node);
        let Some(attempt) = attempt else { return Vec::new() };
        let mut events = self.conclude(attempt.id, &result.answer);
        // An earlier run may have saved it, in the part that was lost, and then it may be spent too.
        let may_be_spent = run == Run::Earlier && matches!(events[..], [Event::Succeeded { .. }]);
        let rewind = rewound_at.filter(|at| may_be_spent && attempt.sent_at <= *at);
        events.extend(rewind.map(|at| Event::Doubted { quiet_at: self.quiet_after_rewind(at) }));
        events
    }

    /// A rewind took the attempt out of the ledger. What it brought may still be newer than anything left there.
    pub fn salvage(&self, result: &AttemptResult, run: Run) -> Vec<Event> {
        let (connection, Answer::Tokens(tokens)) = (self.connection, &result.answer) else {
            return Vec::new();
        };
        let is_newer = tokens.refresh.is_some() && connection.tokens.issued_at < tokens.issued_at;
        if !is_newer || connection.authorization.origin != result.origin || connection.was_ended_by_choice() {
            return Vec::new();
        }
        let saved = Event::Succeeded {
            attempt: Version(0),
            tokens: tokens.clone(),
            late: true,
            retry_at: None,
            keeps_dead: false,
        };
        // As in `save`, an earlier run may have spent it.
        let doubted = (run == Run::Earlier).then_some(Event::Doubted { quiet_at: self.now });
        [saved].into_iter().chain(doubted).collect()
    }
}
