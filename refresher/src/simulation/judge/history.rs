//! What the stored events say, read apart from the fold.

use std::collections::BTreeMap;

use ledger::{
    Actor, AttemptId, Cause, ConnectionId, DeliveryGap, Event, Generation, Need, NodeId, Position, Recorded,
    RevokeReason, Timestamp, Version,
};

use crate::simulation::provider::{Provider, TokenId};

#[derive(Clone, Default)]
pub struct History {
    pub position: Position,
    /// Each with the user whose connection it belongs to.
    pub events: Vec<(Option<usize>, Recorded)>,
    pub users: BTreeMap<usize, UserHistory>,
    pub gaps: Vec<DeliveryGap>,
}

/// One user's connection.
#[derive(Clone)]
pub struct UserHistory {
    pub id: ConnectionId,
    /// `None` if an access token alone has followed a logout.
    pub grant: Option<usize>,
    pub generation: Generation,
    pub ended: Option<RevokeReason>,
    pub need: Need,
    pub was_dead_at_logout: bool,
    pub access: BTreeMap<Generation, TokenId>,
    /// Every refresh token that was ever current, oldest first.
    pub refresh: Vec<TokenId>,
    /// The refresh token in its row.
    pub current: Option<TokenId>,
    pub access_expires_at: Option<Timestamp>,
    pub attempts: BTreeMap<AttemptId, Attempt>,
    pub resend_allowed_at: Option<Timestamp>,
    pub recipients: Vec<(Generation, Actor)>,
    requested_by: Actor,
}

#[derive(Clone)]
pub struct Attempt {
    pub node: NodeId,
    pub token: TokenId,
    pub deadline: Timestamp,
    by: Actor,
    pub has_lapsed: bool,
    /// Its sender's own word, with the cause if no token came.
    pub answer: Option<Option<Cause>>,
}

impl UserHistory {
    pub fn is_logged_out(&self) -> bool {
        self.ended == Some(RevokeReason::Logout)
    }
}

impl History {
    /// The user whose connection an event belongs to, unless it is that connection's first.
    pub fn user_of(&self, recorded: &Recorded) -> Option<usize> {
        self.users.iter().find(|(_, stored)| stored.id == recorded.stream.into()).map(|(user, _)| *user)
    }

    pub fn enter(&mut self, recorded: Recorded, provider: &Provider) {
        match recorded.event {
            Event::Connected { ref tokens, .. } if recorded.version == Version(1) => {
                let first = provider.find(tokens.refresh.unwrap());
                self.users.insert(provider.user_of(first), UserHistory::new(recorded.stream.into(), first));
            }
            Event::DeliveriesLost { since, until } => self.gaps.push(DeliveryGap { since, until }),
            _ => {}
        }
        let user = self.user_of(&recorded);
        if let Some(stored) = user.and_then(|user| self.users.get_mut(&user)) {
            stored.enter(&recorded, provider);
        }
        self.position = recorded.position;
        self.events.push((user, recorded));
    }
}

impl UserHistory {
    fn new(id: ConnectionId, first: TokenId) -> Self {
        Self {
            id,
            grant: None,
            generation: Generation(0),
            ended: None,
            need: Need::NOTHING,
            was_dead_at_logout: false,
            access: BTreeMap::new(),
            refresh: Vec::new(),
            current: Some(first),
            access_expires_at: None,
            attempts: BTreeMap::new(),
            resend_allowed_at: None,
            recipients: Vec::new(),
            requested_by: Actor::System,
        }
    }

    fn enter(&mut self, recorded: &Recorded, provider: &Provider) {
        let was_logged_out = self.is_logged_out();
        self.generation = recorded.standing.unwrap().generation;
        self.need = recorded.assessment.map_or(self.need, |assessment| assessment.need);
        if let Some((id, answer)) = answer_in(&recorded.event) {
            self.attempts.entry(id).and_modify(|attempt| attempt.answer = Some(answer));
        }
        if let Event::Connected { tokens, .. } | Event::Succeeded { tokens, .. } = &recorded.event {
            self.access.extend(tokens.access.map(|token| (self.generation, provider.find(token))));
            self.refresh.extend(tokens.refresh.map(|token| provider.find(token)));
            (self.ended, self.access_expires_at) = (None, tokens.expires_at);
        }
        match recorded.event {
            Event::Connected { ref tokens, by, .. } => {
                let grant = tokens.refresh.map(|token| provider.token(provider.find(token)).grant);
                self.grant = grant.or(self.grant.filter(|_| !was_logged_out));
                self.recipients.push((self.generation, by));
            }
            Event::Requested { by, .. } => self.requested_by = by,
            Event::Sent { node, token, deadline, .. } => {
                let (token, by) = (provider.find(token), self.requested_by);
                self.attempts.insert(
                    recorded.version,
                    Attempt { node, token, deadline, by, has_lapsed: false, answer: None },
                );
            }
            Event::Succeeded { attempt, .. } => {
                self.recipients
                    .extend(self.attempts.get(&attempt).map(|attempt| (self.generation, attempt.by)));
            }
            Event::Uncertain { attempt, cause: Cause::Deadline, .. } => {
                self.attempts.entry(attempt).and_modify(|attempt| attempt.has_lapsed = true);
            }
            Event::Delivered { to } => self.recipients.push((self.generation, to)),
            Event::LateDelivery { to, served_generation, .. } => {
                self.recipients.push((served_generation, to))
            }
            Event::Revoked { reason, .. } => self.was_dead_at_logout = self.ended.replace(reason).is_some(),
            Event::ResendAllowed { .. } => self.resend_allowed_at = Some(recorded.at),
            _ => {}
        }
    }
}

/// The attempt whose sender gives its final answer in this event, with the cause if no token came.
pub fn answer_in(event: &Event) -> Option<(AttemptId, Option<Cause>)> {
    match *event {
        Event::Uncertain { cause: Cause::Deadline, .. } => None,
        Event::Succeeded { attempt, .. } => Some((attempt, None)),
        Event::Failed { attempt, cause, .. } | Event::Uncertain { attempt, cause, .. } => {
            Some((attempt, Some(cause)))
        }
        Event::LateAnswer { attempt, cause, .. } => Some((attempt, cause)),
        Event::Revoked { attempt: Some(attempt), .. } => Some((attempt, Some(Cause::DeadGrant))),
        _ => None,
    }
}

pub fn landmark(event: &Event) -> &'static str {
    match event {
        Event::Requested { why, .. } => why.as_str(),
        Event::Succeeded { attempt: Version(0), .. } => "salvaged",
        Event::LateAnswer { fate: Some(fate), .. } => fate.as_str(),
        Event::Revoked { reason, .. } => reason.as_str(),
        other => other.name(),
    }
}
