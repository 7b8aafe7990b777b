//! Storing an authorization that a caller brings. No provider is called.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::try_join_all;
use ledger::{
    Actor, AttemptId, Claim, Connection, ConnectionId, Details, Draft, Event, Fingerprint, Name, Owner,
    ProviderName, Record, ReplaySource, Secrets, Tenant, Timestamp, Token, TokenSet, Version,
};

use super::{Refresher, Stored};
use crate::{
    Refusal,
    decide::{self, Custody, Novelty},
    provider::Provider,
};

/// How far past a token's arrival its sends are looked for.
const EVIDENCE_EVENTS: u32 = 1000;

/// An authorization as a caller brings it. Settings that are left out stay as the connection has them.
#[derive(Clone)]
pub struct Offer {
    pub provider: ProviderName,
    pub refresh_token: Option<Token>,
    pub access_token: Option<Token>,
    pub expires_at: Option<Timestamp>,
    pub refresh_expires_at: Option<Timestamp>,
    pub authorized_at: Option<Timestamp>,
    pub scopes: Option<Vec<String>>,
    pub owner: Option<Owner>,
    pub params: Option<BTreeMap<String, String>>,
    pub refresh_params: Option<BTreeMap<String, String>>,
    pub extra: serde_json::Map<String, serde_json::Value>,
    pub proof_key: Option<Token>,
    /// The access token works only with a proof by that key.
    pub bound: bool,
    pub standby: bool,
    /// The user has just consented, so this is no repeat even if the provider gave the same token.
    pub is_fresh: bool,
}

impl Offer {
    /// With all that it leaves out taken from the authorization that it amends.
    fn completed_from(mut self, record: &Stored) -> Self {
        let (Connection { tokens, authorization, standby, .. }, secrets) = (&record.state, &record.secrets);
        let stored = |token: Option<Fingerprint>| secrets.token(token?).cloned();
        let access = stored(tokens.access);
        if self
            .access_token
            .as_ref()
            .is_none_or(|given| Some(given.expose()) == access.as_ref().map(Token::expose))
        {
            self.access_token = access;
            self.expires_at = self.expires_at.or(tokens.expires_at);
            self.bound |= tokens.bound;
        }
        if self.extra.is_empty() {
            self.extra = secrets.details.extra.clone();
        }
        Self {
            refresh_expires_at: self.refresh_expires_at.or(tokens.refresh_expires_at),
            authorized_at: self.authorized_at.or(Some(authorization.at)),
            scopes: self.scopes.or_else(|| tokens.scopes.clone()),
            proof_key: self.proof_key.or_else(|| stored(authorization.proof_key)),
            standby: self.standby || *standby,
            ..self
        }
    }
}

pub enum Precondition {
    None,
    Absent,
    Present,
    OneOf(Vec<Version>),
}

impl Precondition {
    fn holds(&self, version: Option<Version>) -> bool {
        match self {
            Self::None => true,
            Self::Absent => version.is_none(),
            Self::Present => version.is_some(),
            Self::OneOf(versions) => version.is_some_and(|version| versions.contains(&version)),
        }
    }
}

pub enum Connected {
    Created(Stored),
    Existing(Stored),
}

/// What storing an offer would do to its connection.
pub(super) struct Proposal {
    pub draft: Draft<Connection>,
    pub novelty: Novelty,
}

impl Proposal {
    /// The refresh token that must be vetted and claimed before the draft is committed.
    pub fn new_token(&self) -> Option<Fingerprint> {
        self.draft.state().tokens.refresh.filter(|_| self.novelty == Novelty::New)
    }

    /// What an authorization with no refresh token is known by.
    pub fn lone_access_token(&self) -> Option<Fingerprint> {
        let tokens = &self.draft.state().tokens;
        tokens.access.filter(|_| tokens.refresh.is_none())
    }
}

pub(super) enum Vetted {
    Free(Claim),
    /// The token turned up in a newer state of the target itself, as when two equal requests race.
    Overtaken,
    Spent {
        sighting: usize,
    },
}

impl Refresher {
    pub async fn connect(
        &self,
        tenant: &Tenant,
        name: &Name,
        offer: &Offer,
        precondition: &Precondition,
        by: Actor,
    ) -> Result<Connected, Refusal> {
        loop {
            let existing = self.ledger.find(tenant, name).await?;
            if !precondition.holds(existing.as_ref().map(|record| record.version)) {
                return Err(Refusal::PreconditionFailed);
            }
            let record = existing.unwrap_or_else(|| blank(tenant, name));
            if let Some(connected) = self.try_connect(record, offer, by).await? {
                return Ok(connected);
            }
            self.ledger.catch_up().await?;
        }
    }

    /// Nothing, if another commit came first.
    async fn try_connect(
        &self,
        record: Stored,
        offer: &Offer,
        by: Actor,
    ) -> Result<Option<Connected>, Refusal> {
        let Some(mut proposal) = self.propose(&record, offer, by)? else {
            return Ok(Some(Connected::Existing(record)));
        };
        self.refuse_amendment_while_halted(&proposal).await?;
        if let Some(token) = proposal.new_token() {
            proposal.draft.claim = self.claim(&record, token, by).await?;
            if proposal.draft.claim.is_none() {
                return Ok(None);
            }
        }
        let connected = if record.version == Version(0) { Connected::Created } else { Connected::Existing };
        Ok(self.commit(proposal.draft).await?.map(connected))
    }

    /// It would make a token that may be spent look newer than the rewind.
    pub(super) async fn refuse_amendment_while_halted(&self, proposal: &Proposal) -> Result<(), Refusal> {
        let is_refused = proposal.novelty == Novelty::Amended && self.ledger.is_halted().await?;
        if is_refused { Err(Refusal::Halted) } else { Ok(()) }
    }

    /// Applies the rules that concern this connection alone. Nothing, if the offer only repeats what it has.
    pub(super) fn propose(
        &self,
        record: &Stored,
        offer: &Offer,
        by: Actor,
    ) -> Result<Option<Proposal>, Refusal> {
        let provider = self.known_provider(&offer.provider)?;
        let (keyring, now, before) = (self.ledger.keyring(), self.ledger.now(), &record.state);
        let origin = (offer.refresh_token.as_ref().or(offer.access_token.as_ref()))
            .map(|token| keyring.fingerprint(&record.tenant, token.expose()))
            .ok_or_else(|| Refusal::Invalid("refresh_token: this field is missing".into()))?;
        let situation = self.situation(before);
        let is_known = situation.knows(origin);
        let offer = if is_known { &offer.clone().completed_from(record) } else { offer };
        let mut secrets = Secrets::default();
        secrets.details = details(offer, record);
        provider.check(&secrets.details, offer.proof_key.as_ref()).map_err(Refusal::Invalid)?;

        let mut hold = |token: &Option<Token>| {
            token.clone().map(|token| secrets.hold_new(keyring, &record.tenant, token))
        };
        let (access, refresh, proof_key) =
            (hold(&offer.access_token), hold(&offer.refresh_token), hold(&offer.proof_key));
        let client = keyring.fingerprint(&record.tenant, provider.client_id());
        let owner = offer.owner.clone().or_else(|| before.owner.clone());

        let (new, old) = (&secrets.details, &record.secrets.details);
        let has_same_settings = (&offer.provider, &owner, client, proof_key)
            == (&before.provider, &before.owner, before.authorization.client, before.authorization.proof_key)
            && (&new.params, &new.refresh_params) == (&old.params, &old.refresh_params);
        let began_so = before.authorization.began_on_standby && before.authorization.origin == Some(origin);
        let begins_standby = offer.standby && !before.standby && !began_so;
        let novelty = situation.novelty(origin, has_same_settings && !begins_standby && !offer.is_fresh)?;
        if novelty == Novelty::Repeated {
            return Ok(None);
        }

        // An access token that cannot be refreshed is served until it is said to have expired.
        let assumed_expiry = refresh.map(|_| now + provider.contract().default_lifetime);
        let tokens = TokenSet {
            access,
            refresh,
            issued_at: if is_known && access == before.tokens.access { before.tokens.issued_at } else { now },
            expires_at: access.and(offer.expires_at.or(assumed_expiry)),
            refresh_expires_at: offer.refresh_expires_at,
            scopes: offer.scopes.clone(),
            bound: offer.bound,
        };
        let mut draft = record.draft(now).with([Event::Connected {
            provider: offer.provider.clone(),
            owner,
            client,
            tokens,
            proof_key,
            authorized_at: offer.authorized_at.unwrap_or(now),
            standby: offer.standby,
            by,
        }]);
        *draft.secrets() = secrets;
        Ok(Some(Proposal { draft, novelty }))
    }

    /// Nothing, if the target has changed since it was read.
    async fn claim(&self, target: &Stored, token: Fingerprint, by: Actor) -> Result<Option<Claim>, Refusal> {
        let sightings = self.ledger.sightings(token).await?;
        if !sightings.is_empty() {
            // The holder may have got the token only after this request caught up.
            self.ledger.catch_up().await?;
        }
        let holders = try_join_all(sightings.iter().map(|&(id, _)| self.ledger.reread(id))).await?;
        match vet(target, token, &holders)? {
            Vetted::Free(claim) => Ok(Some(claim)),
            Vetted::Overtaken => Ok(None),
            Vetted::Spent { sighting } => {
                self.record_replay(holders[sighting].clone(), token, sightings[sighting].1, by).await?;
                Err(Refusal::TokenAlreadySpent)
            }
        }
    }

    async fn record_replay(
        &self,
        holder: Stored,
        token: Fingerprint,
        arrived: Version,
        by: Actor,
    ) -> Result<(), Refusal> {
        let mut sends: Vec<AttemptId> = Vec::new();
        for recorded in self.ledger.history(holder.id.into(), arrived, EVIDENCE_EVENTS).await? {
            match recorded.event {
                Event::Sent { token: sent, .. } if sent == token => sends.push(recorded.version),
                Event::Failed { attempt, .. } => sends.retain(|send| *send != attempt),
                _ => {}
            }
        }
        let event = Event::ReplayDetected {
            source: ReplaySource::Caller,
            token,
            sends: sends.len() as u32,
            by: Some(by),
        };
        Ok(self.remark(holder, event, None).await.map(drop)?)
    }

    pub(super) fn known_provider(&self, name: &ProviderName) -> Result<Arc<Provider>, Refusal> {
        self.upstream(name).map(|upstream| upstream.provider).map_err(|_| self.unknown_provider())
    }

    fn unknown_provider(&self) -> Refusal {
        let known: Vec<_> = self.providers().iter().map(|provider| provider.name().to_string()).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Refusal::Invalid(format!(
            "provider: the server's config has no such [providers.*] table (it has: {known})"
        ))
    }
}

/// Makes sure that no connection of the tenant has, or has spent, this refresh token. `holders` has the
/// connection of each sighting of it, oldest first.
pub(super) fn vet(target: &Stored, token: Fingerprint, holders: &[Stored]) -> Result<Vetted, Refusal> {
    for (sighting, holder) in holders.iter().enumerate().rev() {
        if holder.name == target.name && (holder.id, holder.version) != (target.id, target.version) {
            return Ok(Vetted::Overtaken);
        }
        match decide::custody(&holder.state, token) {
            Custody::Released => {}
            Custody::Holds => return Err(Refusal::TokenInUse),
            Custody::Ended => return Err(Refusal::ReauthorizationRequired),
            Custody::Replaced => return Ok(Vetted::Spent { sighting }),
        }
    }
    Ok(Vetted::Free(Claim { token, sightings: holders.len() }))
}

pub(super) fn blank(tenant: &Tenant, name: &Name) -> Stored {
    Arc::new(Record::new(ConnectionId::generate(), tenant.clone(), Some(name.clone())))
}

fn details(offer: &Offer, record: &Stored) -> Details {
    let old = &record.secrets.details;
    let is_same_provider = offer.provider == record.state.provider;
    let given_or_kept = |given: &Option<BTreeMap<_, _>>, old: &BTreeMap<_, _>| {
        given.clone().or_else(|| is_same_provider.then(|| old.clone())).unwrap_or_default()
    };
    Details {
        extra: offer.extra.clone(),
        params: given_or_kept(&offer.params, &old.params),
        refresh_params: given_or_kept(&offer.refresh_params, &old.refresh_params),
        label: None,
        notes: old.notes.clone(),
    }
}
