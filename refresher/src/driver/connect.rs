//! Storing an authorization that a caller brings, and amending one. No provider is called.

use futures_util::future::try_join_all;
use ledger::{Actor, Claim, Conflict, Event, Fingerprint, Name, ReplaySource, StoreError, Tenant, Version};

use super::{Refresher, Stored};
use crate::{
    Amendment, Offer, Precondition, Refusal,
    decide::{self, Channel, EVIDENCE_EVENTS, Intake, Ownership},
    intake::{Proposal, blank},
};

pub enum Connected {
    Created(Stored),
    Existing(Stored),
}

impl Refresher {
    /// This retries by itself, since a conflict can also mean that another stream has taken the name or the token.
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
            precondition.check(existing.as_ref().map(|record| record.version))?;
            match self.try_connect(existing.unwrap_or_else(|| blank(tenant, name)), offer, by).await? {
                Ok(connected) => return Ok(connected),
                Err(Conflict) => self.ledger.catch_up().await?,
            }
        }
    }

    /// `amendment` is made anew from each state of the connection that it is tried on.
    pub async fn amend<E: From<Refusal> + From<StoreError>>(
        &self,
        record: Stored,
        amendment: impl Fn(&Stored) -> Result<Amendment, E>,
        precondition: &Precondition,
        by: Actor,
    ) -> Result<Stored, E> {
        let amended = self.update::<E>(record, |record| {
            if record.state.erased {
                return Err(Refusal::NotFound.into());
            }
            precondition.check(Some(record.version))?;
            let upstream = self.upstream(&record.state.provider);
            let provider = upstream.as_ref().map(|upstream| &*upstream.provider).map_err(Clone::clone);
            Ok(self.target(record).amend(&amendment(record)?, provider, by)?)
        });
        Ok(amended.await?.record)
    }

    async fn try_connect(
        &self,
        record: Stored,
        offer: &Offer,
        by: Actor,
    ) -> Result<Result<Connected, Conflict>, Refusal> {
        let channel = if offer.consented.is_some() { Channel::Consent } else { Channel::Put };
        let Some(mut proposal) = self.propose(&record, offer, channel, by)? else {
            self.ledger.confirm().await?;
            return Ok(Ok(Connected::Existing(record)));
        };
        self.refuse_restating_while_halted(&proposal).await?;
        if let Some(token) = proposal.new_token() {
            let Ok(claim) = self.claim(&record, token, by).await? else { return Ok(Err(Conflict)) };
            proposal.draft.claim = Some(claim);
        }
        if channel == Channel::Put && proposal.intake == Intake::Authorize && record.version > Version(0) {
            self.end_unfinished_links(&record, None).await?;
        }
        let connected = if record.version == Version(0) { Connected::Created } else { Connected::Existing };
        Ok(self.commit(proposal.draft).await?.map(connected))
    }

    pub(super) fn propose(
        &self,
        record: &Stored,
        offer: &Offer,
        channel: Channel,
        by: Actor,
    ) -> Result<Option<Proposal>, Refusal> {
        self.target(record).propose(offer, &*self.known_provider(&offer.provider)?, channel, by)
    }

    /// It would make a token that may be spent look newer than the rewind.
    pub(super) async fn refuse_restating_while_halted(&self, proposal: &Proposal) -> Result<(), Refusal> {
        let is_refused = proposal.intake == Intake::Restate && self.ledger.is_halted().await?;
        if is_refused { Err(Refusal::Halted) } else { Ok(()) }
    }

    /// Makes sure that a refresh token is no other connection's, and is not spent. A spent one is recorded as a replay.
    async fn claim(
        &self,
        target: &Stored,
        token: Fingerprint,
        by: Actor,
    ) -> Result<Result<Claim, Conflict>, Refusal> {
        let sightings = self.ledger.sightings(token).await?;
        if !sightings.is_empty() {
            // The holder may have got the token only after this request caught up.
            self.ledger.catch_up().await?;
        }
        let holders =
            try_join_all(sightings.iter().map(|&(id, _)| self.ledger.reread_or_stand_in(id))).await?;
        let (holder, arrived) = match decide::ownership(target, token, &holders)? {
            Ownership::Free(claim) => return Ok(Ok(claim)),
            Ownership::Overtaken => return Ok(Err(Conflict)),
            Ownership::Spent(index) => (&holders[index], sightings[index].1),
        };
        let history = self.ledger.history(holder.id.into(), arrived, EVIDENCE_EVENTS).await?;
        let sends = match decide::reclaim(target, token, &holders, &history) {
            Ok(claim) => return Ok(Ok(claim)),
            Err(sends) => sends,
        };
        // A commit would overwrite what is left of a damaged row.
        if !holder.is_damaged() {
            let replay = Event::ReplayDetected { source: ReplaySource::Caller, token, sends, by: Some(by) };
            self.annotate(holder.clone(), replay, None).await?;
        }
        Err(Refusal::TokenAlreadySpent)
    }
}
