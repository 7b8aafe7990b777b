//! Storing many authorizations by the rules of [`Refresher::connect`], with a few queries for them all.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use futures_util::future::join_all;
use ledger::{Actor, Claim, Fingerprint, Name, StoreError, Tenant, TokenKind, Version};

use super::{Refresher, Stored};
use crate::{
    Offer, Refusal,
    decide::{self, Channel, Importing},
    intake::{Proposal, blank},
};

pub struct Arrival {
    pub tenant: Tenant,
    pub name: Name,
    pub offer: Offer,
}

#[derive(Clone, Copy)]
pub struct ImportMode {
    pub dry_run: bool,
    /// A connection that is on standby takes newer tokens, and stays on standby.
    pub update_standby: bool,
}

pub enum Imported {
    Created,
    Updated,
    /// The connection has this token, or had it once.
    Unchanged,
}

type Outcome = Result<Imported, Refusal>;

/// An arrival that would change its connection.
struct Candidate {
    index: usize,
    target: Stored,
    proposal: Proposal,
}

impl ImportMode {
    fn channel(self) -> Channel {
        Channel::Import { update_standby: self.update_standby }
    }
}

impl Refresher {
    /// An outcome for each arrival, in order. A name that has other tokens is a `PreconditionFailed`.
    pub async fn import(
        &self,
        mut arrivals: Vec<Arrival>,
        mode: ImportMode,
        by: Actor,
    ) -> Result<Vec<Outcome>, StoreError> {
        let mut outcomes = refuse_repeats(&arrivals);
        if !mode.dry_run && self.begins_with_a_new_name(&arrivals).await? {
            self.create_unseen(&arrivals, &mut outcomes, mode, by).await?;
        }
        // Only an arrival that lost to another commit needs a further round.
        while outcomes.iter().any(Option::is_none) {
            let open: Vec<_> = (0..arrivals.len()).filter(|&index| outcomes[index].is_none()).collect();
            let targets = self.targets(open.iter().map(|&index| &arrivals[index]).collect()).await?;
            let mut candidates = Vec::with_capacity(open.len());
            for (index, target) in open.into_iter().zip(targets) {
                if target.is_damaged() {
                    outcomes[index] = Some(Err(Refusal::Damaged(target.id)));
                    continue;
                }
                let offer = &mut arrivals[index].offer;
                offer.standby |= target.state.standby;
                match self.propose(&target, offer, mode.channel(), by) {
                    Ok(Some(proposal)) => candidates.push(Candidate { index, target, proposal }),
                    Ok(None) => outcomes[index] = Some(Ok(Imported::Unchanged)),
                    Err(refusal) => outcomes[index] = Some(Err(refusal)),
                }
            }

            let holders = &self.holders(&candidates).await?;
            let stored = candidates
                .into_iter()
                .map(async |candidate| (candidate.index, self.store_item(candidate, holders, mode).await));
            for (index, outcome) in join_all(stored).await {
                if let Err(Refusal::Store(error)) = outcome {
                    return Err(error);
                }
                outcomes[index] = outcome.transpose();
            }
        }
        if !mode.dry_run && outcomes.iter().any(|outcome| matches!(outcome, Some(Ok(Imported::Unchanged)))) {
            self.ledger.confirm().await?;
        }
        Ok(outcomes.into_iter().flatten().collect())
    }

    /// Then the rest are most likely new too, while in a file that is run again none is.
    async fn begins_with_a_new_name(&self, arrivals: &[Arrival]) -> Result<bool, StoreError> {
        let Some(Arrival { tenant, name, .. }) = arrivals.first() else { return Ok(false) };
        Ok(self.ledger.find_all(tenant, &[name]).await?.is_empty())
    }

    /// Creates the arrivals whose name and refresh token the ledger has never seen. Nothing is looked up, since the
    /// commit checks just those two. Every other arrival is left without an outcome.
    async fn create_unseen(
        &self,
        arrivals: &[Arrival],
        outcomes: &mut [Option<Outcome>],
        mode: ImportMode,
        by: Actor,
    ) -> Result<(), StoreError> {
        let open = arrivals.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_none());
        let commits = open.filter_map(|(Arrival { tenant, name, offer }, outcome)| {
            let mut proposal = self.propose(&blank(tenant, name), offer, mode.channel(), by).ok()??;
            proposal.draft.claim = Some(Claim { token: proposal.new_token()?, sightings: 0 });
            Some(async move {
                *outcome = self.commit(proposal.draft.in_bulk()).await?.ok().map(|_| Ok(Imported::Created));
                Ok(())
            })
        });
        join_all(commits).await.into_iter().collect()
    }

    /// The connection that each arrival names, or a blank one.
    async fn targets(&self, arrivals: Vec<&Arrival>) -> Result<Vec<Stored>, StoreError> {
        let mut names: HashMap<&Tenant, Vec<&Name>> = HashMap::new();
        for arrival in &arrivals {
            names.entry(&arrival.tenant).or_default().push(&arrival.name);
        }
        let mut found = HashMap::new();
        for (tenant, names) in names {
            let records = self.ledger.find_all(tenant, &names).await?;
            found.extend(records.into_iter().map(|record| ((tenant, record.name.clone()), Arc::new(record))));
        }
        let targets = arrivals.iter().map(|Arrival { tenant, name, .. }| {
            found.remove(&(tenant, Some(name.clone()))).unwrap_or_else(|| blank(tenant, name))
        });
        Ok(targets.collect())
    }

    /// The connection of each sighting of the candidates' tokens.
    async fn holders(
        &self,
        candidates: &[Candidate],
    ) -> Result<HashMap<Fingerprint, Vec<Stored>>, StoreError> {
        let proposals = candidates.iter().map(|candidate| &candidate.proposal);
        let refresh: Vec<_> = proposals.clone().filter_map(Proposal::new_token).collect();
        let access: Vec<_> = proposals.filter_map(Proposal::telling_access_token).collect();
        let mut sightings = self.ledger.all_sightings(TokenKind::Refresh, &refresh).await?;
        sightings.extend(self.ledger.all_sightings(TokenKind::Access, &access).await?);
        let ids: HashSet<_> = sightings.iter().map(|&(_, id)| id).collect();
        let records = self.ledger.get_all(&Vec::from_iter(ids)).await?;
        let mut records: HashMap<_, _> =
            records.into_iter().map(|record| (record.id, Arc::new(record))).collect();
        let mut holders: HashMap<_, Vec<_>> = HashMap::new();
        for (token, id) in sightings {
            let holder = match records.entry(id) {
                Entry::Occupied(found) => found.into_mut(),
                Entry::Vacant(missing) => missing.insert(self.ledger.reread_or_stand_in(id).await?),
            };
            holders.entry(token).or_default().push(holder.clone());
        }
        Ok(holders)
    }

    /// An item that lost to another commit has no result yet.
    async fn store_item(
        &self,
        Candidate { target, mut proposal, .. }: Candidate,
        holders: &HashMap<Fingerprint, Vec<Stored>>,
        mode: ImportMode,
    ) -> Result<Option<Imported>, Refusal> {
        let holders_of = |token| holders.get(&token).map(Vec::as_slice).unwrap_or_default();
        let importing = match (proposal.new_token(), proposal.telling_access_token()) {
            (Some(token), _) => decide::import_refresh_token(&target, token, holders_of(token))?,
            (None, Some(token)) => decide::import_access_token(&target, token, holders_of(token))?,
            (None, None) => Importing::Store(None),
        };
        proposal.draft.claim = match importing {
            Importing::Store(claim) => claim,
            Importing::Skip => return Ok(Some(Imported::Unchanged)),
            Importing::Retry => return Ok(None),
        };
        if !mode.channel().may_change(&target.state) {
            return Err(Refusal::PreconditionFailed);
        }
        self.refuse_restating_while_halted(&proposal).await?;
        let imported = if target.version == Version(0) { Imported::Created } else { Imported::Updated };
        let is_stored = mode.dry_run || self.commit(proposal.draft.in_bulk()).await?.is_ok();
        Ok(is_stored.then_some(imported))
    }
}

/// The first arrival with a name or a token has it. Left to the commits, this would not show in a dry run.
fn refuse_repeats(arrivals: &[Arrival]) -> Vec<Option<Outcome>> {
    let (mut names, mut tokens) = (HashSet::new(), HashSet::new());
    let outcomes = arrivals.iter().map(|Arrival { tenant, name, offer }| {
        if !names.insert((tenant, name)) {
            return Some(Err(Refusal::Invalid("name: an earlier item has this name too".to_owned())));
        }
        let token = offer.refresh_token.as_ref()?.expose();
        (!tokens.insert((tenant, token))).then_some(Err(Refusal::TokenInUse))
    });
    outcomes.collect()
}
