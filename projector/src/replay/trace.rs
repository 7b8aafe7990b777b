//! One token's history: whose it is, who received it and what became of it.

use std::ops::{ControlFlow, RangeInclusive};

use ledger::{
    Actor, Aggregate, Authorization, Cause, Connection, ConnectionId, DeliveryGap, Event, Fate, Fingerprint,
    Generation, Ledger, Name, NodeId, Owner, ProviderName, Record, Recorded, RevocationStatus, Status,
    StoreError, Tenant, Timestamp, TokenKind, Version, Why, words,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    exchange::concluded,
    history::walk,
    key_access::{KeyAccess, Period, records_may_be_pending},
};

const MAX_CONNECTIONS: u32 = 10;
const MAX_SENDS: usize = 100;

words!(TokenFate {
    Current = "current",
    /// Current, but it may have been spent.
    InDoubt = "in_doubt",
    /// Kept in case the current one proves dead.
    Spare = "spare",
    /// The newest, but past its expiry.
    Expired = "expired",
    /// A refresh or a spare took its place.
    Superseded = "superseded",
    /// A new authorization took its place. Unless that is another account's, the provider was not told.
    Replaced = "replaced",
    /// Its connection ended.
    Revoked = "revoked",
    /// It came too late to be used.
    Discarded = "discarded",
});

words!(Receipt {
    Brought = "brought",
    /// It asked for the refresh, whether or not it stayed for the answer.
    Asked = "asked",
    Delivered = "delivered",
    HandedOver = "handed_over",
    /// It could have read the token at a time whose records may be lost.
    Possible = "possible",
});

#[derive(Serialize, ToSchema)]
pub struct Trace {
    connection_id: ConnectionId,
    /// Null once it is erased.
    name: Option<Name>,
    provider: ProviderName,
    owner: Option<Owner>,
    /// The connection's, now.
    status: Status,
    kind: TokenKind,
    /// The first in which it was current. Null if it never was.
    generation: Option<Generation>,
    last_generation: Option<Generation>,
    /// Whether it is still served, or may yet be sent. One that is not may work at the provider all the same.
    pub live: bool,
    fate: TokenFate,
    arrived_at: Timestamp,
    /// It came of the user's consent through a link, and not from a caller or a refresh.
    by_consent: bool,
    /// When it was superseded, replaced, revoked or discarded.
    ended_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    /// Of the authorization that it belongs to.
    provider_revocation: Option<RevocationStatus>,
    /// How often it was reported as reused, or brought again when spent.
    replays: u32,
    send_count: u32,
    /// The last 100 attempts with it.
    sends: Vec<TokenSend>,
    /// Who had this very token. No API key is ever given a refresh token.
    pub recipients: Vec<Recipient>,
    /// For a refresh token, who had the access tokens of its generations.
    pub access_recipients: Vec<Recipient>,
    /// The periods of its service whose records may be lost. Every key that could reach it then is listed as
    /// `possible`.
    delivery_gaps: Vec<DeliveryGap>,
    /// The database takes no writes now, so nodes may be holding records that these lists lack.
    records_pending: bool,
}

#[derive(Serialize, ToSchema)]
struct TokenSend {
    attempt: Version,
    at: Timestamp,
    node: NodeId,
    asked_by: Actor,
    why: Why,
    /// The type of the newest event that concluded it.
    outcome: Option<&'static str>,
    cause: Option<Cause>,
}

/// The first time that someone had a token.
#[derive(Serialize, ToSchema)]
pub struct Recipient {
    pub key: Actor,
    /// Null once the key is removed.
    pub name: Option<String>,
    how: Receipt,
    generation: Generation,
    at: Timestamp,
}

/// The token's history in each of the tenant's connections that has held it, the latest first.
pub async fn trace(ledger: &Ledger, tenant: &Tenant, token: &str) -> Result<Vec<Trace>, StoreError> {
    let token = ledger.keyring().fingerprint(tenant, token);
    let holders = ledger.holders_of(tenant, token, MAX_CONNECTIONS).await?;
    // A holder may have got the token only after the caller caught up.
    ledger.catch_up().await?;

    let records_pending = !holders.is_empty() && records_may_be_pending(ledger).await;
    let key_access = KeyAccess::read(ledger, tenant).await?;
    let mut traces = Vec::new();
    for holder in holders {
        let record = ledger.reread_or_stand_in::<Connection>(holder).await?;
        let mut tracer = Tracer::new(token, &record, &key_access);
        let follow = |recorded: &Recorded| {
            tracer.take(recorded);
            ControlFlow::Continue(())
        };
        walk(ledger, &record, follow).await?;
        traces.extend(tracer.finish(ledger.now()).map(|trace| Trace { records_pending, ..trace }));
    }
    Ok(traces)
}

/// Follows one token through its connection's events.
struct Tracer<'a> {
    token: Fingerprint,
    record: &'a Record<Connection>,
    state: Connection,
    /// From the token's arrival on.
    trace: Option<Trace>,
    /// The first generation of the authorization that the token belongs to.
    authorization: Option<Generation>,
    key_access: &'a KeyAccess,
    /// The runs of generations in which it was current.
    generations: Vec<RangeInclusive<Generation>>,
    /// The time of the event that led to `state`.
    last_at: Timestamp,
}

impl<'a> Tracer<'a> {
    fn new(token: Fingerprint, record: &'a Record<Connection>, key_access: &'a KeyAccess) -> Self {
        let (state, trace, authorization, generations, last_at) = Default::default();
        Self { token, record, state, trace, authorization, key_access, generations, last_at }
    }

    fn take(&mut self, recorded: &Recorded) {
        self.note_gaps(Some(recorded.at));
        self.state.apply(&recorded.event, recorded.version, recorded.at);
        self.last_at = recorded.at;
        self.note_arrival(recorded);
        self.note_generation();
        self.note_late_delivery(&recorded.event);
        let (Some(trace), state) = (&mut self.trace, &self.state) else { return };
        let held = held_as(state, self.token);
        trace.note_fate(held, recorded, state);
        trace.note_use(self.token, recorded, state);
        if let Some(held) = held {
            trace.note_recipients(held, recorded, state);
        }
        let is_its_own = |authorization: &Authorization| self.authorization == Some(authorization.generation);
        trace.provider_revocation = match recorded.event {
            _ if state.replaced.iter().any(|grant| is_its_own(&grant.authorization)) => {
                Some(RevocationStatus::Pending)
            }
            _ if is_its_own(&state.authorization) => state.provider_revocation(),
            Event::ProviderRevocation { outcome, .. }
                if trace.provider_revocation == Some(RevocationStatus::Pending) =>
            {
                Some(outcome)
            }
            // A new authorization cancels what is pending.
            _ => trace.provider_revocation.filter(|status| *status != RevocationStatus::Pending),
        };
    }

    /// A token can arrive more than once: a provider may repeat it, and a caller may store it again.
    fn note_arrival(&mut self, Recorded { event, at, .. }: &Recorded) {
        let (kind, expires_at) = match event.tokens() {
            Some(tokens) if tokens.refresh == Some(self.token) => {
                (TokenKind::Refresh, tokens.refresh_expires_at)
            }
            Some(tokens) if tokens.access == Some(self.token) => (TokenKind::Access, tokens.expires_at),
            _ => return,
        };
        let is_to_revoke = matches!(event, Event::LateAnswer { fate: Some(Fate::Revoke), .. });
        if !matches!(event, Event::LateAnswer { fate: Some(Fate::Discard), .. }) {
            self.authorization = Some(self.state.authorization.generation);
        }
        let trace = self.trace.get_or_insert_with(|| Trace {
            connection_id: self.record.id,
            name: self.record.name.clone(),
            provider: self.state.provider.clone(),
            owner: self.record.state.owner.clone(),
            status: self.record.state.status(),
            kind,
            generation: None,
            last_generation: None,
            // Until `note_fate` finds it held.
            live: false,
            fate: if is_to_revoke { TokenFate::Revoked } else { TokenFate::Discarded },
            arrived_at: *at,
            by_consent: matches!(event, Event::Connected { consent: Some(_), .. }),
            ended_at: Some(*at),
            expires_at,
            provider_revocation: None,
            replays: 0,
            send_count: 0,
            sends: Vec::new(),
            recipients: Vec::new(),
            access_recipients: Vec::new(),
            delivery_gaps: Vec::new(),
            records_pending: false,
        });
        trace.expires_at = trace.expires_at.max(expires_at);
    }

    /// Whether a read gets this token, or an access token that goes with it.
    fn is_served(&self) -> bool {
        held_as(&self.state, self.token) == Some(TokenFate::Current) && self.state.tokens.access.is_some()
    }

    fn note_generation(&mut self) {
        let (is_served, generation) = (self.is_served(), self.state.generation);
        match self.generations.last_mut() {
            _ if !is_served => {}
            Some(run) if run.end().next() >= generation => *run = *run.start()..=generation,
            _ => self.generations.push(generation..=generation),
        }
    }

    fn note_late_delivery(&mut self, event: &Event) {
        if let Event::LateDelivery { to, served_generation: generation, served_at: at } = *event
            && self.generations.iter().any(|run| run.contains(&generation))
            && let Some(trace) = &mut self.trace
        {
            add(trace.readers(), Recipient { key: to, name: None, how: Receipt::Delivered, generation, at });
        }
    }

    /// Looks at the time from the last event until the next, if there is one.
    fn note_gaps(&mut self, next_at: Option<Timestamp>) {
        let is_served = self.is_served();
        let Some(trace) = self.trace.as_mut().filter(|_| is_served) else { return };
        let mut served = Period { since: self.last_at, until: self.state.tokens.expires_at };
        next_at.into_iter().for_each(|at| served.end_by(at));
        for gap in self.key_access.gaps_in(served) {
            if !trace.delivery_gaps.contains(&gap) {
                trace.delivery_gaps.push(gap);
            }
        }
        let generation = self.state.generation;
        for (key, at) in self.key_access.readers_in(served) {
            add(trace.readers(), Recipient { key, name: None, how: Receipt::Possible, generation, at });
        }
    }

    fn finish(mut self, now: Timestamp) -> Option<Trace> {
        self.note_gaps(None);
        let mut trace = self.trace?;
        match trace.kind {
            _ if trace.fate != TokenFate::Current => {}
            TokenKind::Refresh if self.state.doubt.is_some() => trace.fate = TokenFate::InDoubt,
            // A refresh token is tried whatever its stated expiry.
            TokenKind::Access if !self.state.has_usable_access_token(now) => {
                (trace.fate, trace.live) = (TokenFate::Expired, false);
            }
            _ => {}
        }
        Some(trace)
    }
}

fn held_as(state: &Connection, token: Fingerprint) -> Option<TokenFate> {
    match state.revoked {
        None if [state.tokens.access, state.tokens.refresh].contains(&Some(token)) => {
            Some(TokenFate::Current)
        }
        None if state.spares.contains(&token) => Some(TokenFate::Spare),
        _ => None,
    }
}

/// Each key is listed once: with its first receipt on record, or else with its first chance of one.
fn add(list: &mut Vec<Recipient>, new: Recipient) {
    let rank =
        |recipient: &Recipient| (recipient.how == Receipt::Possible, recipient.generation, recipient.at);
    match list.iter_mut().find(|listed| listed.key == new.key) {
        Some(listed) if rank(&new) < rank(listed) => *listed = new,
        Some(_) => {}
        None => list.push(new),
    }
}

impl Trace {
    /// The list that a reader of an access token belongs in.
    fn readers(&mut self) -> &mut Vec<Recipient> {
        match self.kind {
            TokenKind::Access => &mut self.recipients,
            TokenKind::Refresh => &mut self.access_recipients,
        }
    }

    fn note_fate(&mut self, held: Option<TokenFate>, recorded: &Recorded, state: &Connection) {
        if held == Some(TokenFate::Current) {
            self.generation.get_or_insert(state.generation);
            self.last_generation = Some(state.generation);
        }
        (self.fate, self.ended_at) = match (held, &recorded.event) {
            (Some(held), _) => (held, None),
            _ if !self.live => return,
            _ if state.revoked.is_some() => (TokenFate::Revoked, Some(recorded.at)),
            (None, Event::Connected { .. }) => (TokenFate::Replaced, Some(recorded.at)),
            (None, _) => (TokenFate::Superseded, Some(recorded.at)),
        };
        self.live = held.is_some();
    }

    fn note_use(
        &mut self,
        token: Fingerprint,
        Recorded { event, version, at, .. }: &Recorded,
        state: &Connection,
    ) {
        if matches!(event, Event::ReplayDetected { token: replayed, .. } if *replayed == token) {
            self.replays += 1;
        }
        if let Some(attempt) = state.attempt(*version).filter(|attempt| attempt.token == token) {
            if self.sends.len() == MAX_SENDS {
                self.sends.remove(0);
            }
            self.send_count += 1;
            let (node, asked_by, why) = (attempt.node, attempt.by, attempt.why);
            self.sends.push(TokenSend {
                attempt: *version,
                at: *at,
                node,
                asked_by,
                why,
                outcome: None,
                cause: None,
            });
        }
        if let Some(send) =
            concluded(event).and_then(|id| self.sends.iter_mut().rfind(|send| send.attempt == id))
        {
            send.outcome = Some(event.name());
            send.cause = match *event {
                Event::Failed { cause, .. } | Event::Uncertain { cause, .. } => Some(cause),
                Event::LateAnswer { cause, .. } => cause,
                _ => None,
            };
        }
    }

    fn note_recipients(&mut self, held: TokenFate, recorded: &Recorded, state: &Connection) {
        let (key, how) = match (&recorded.event, state.recipients.first()) {
            (&Event::HandedOver { by, .. }, _) => (by, Receipt::HandedOver),
            _ if held == TokenFate::Spare => return,
            (&Event::Connected { by, consent: None, .. }, _) => (by, Receipt::Brought),
            (&Event::Delivered { to, .. }, _) => (to, Receipt::Delivered),
            (Event::Succeeded { .. }, Some(&asker)) => (asker, Receipt::Asked),
            _ => return,
        };
        let add_to = |list: &mut Vec<Recipient>| {
            add(list, Recipient { key, name: None, how, generation: state.generation, at: recorded.at });
        };
        if self.kind == TokenKind::Access || matches!(how, Receipt::Brought | Receipt::HandedOver) {
            add_to(&mut self.recipients);
        }
        if self.kind == TokenKind::Refresh && state.tokens.access.is_some() {
            add_to(&mut self.access_recipients);
        }
    }
}
