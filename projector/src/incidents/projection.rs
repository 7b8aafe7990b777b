//! Applies the rules to the stored incidents. The result does not depend on where batches begin and end.

use std::{collections::BTreeMap, time::Duration};

use ledger::{
    Actor, ConnectionId, Event, EventFilter, IncidentId, Ledger, Owner, Position, ProviderName, Recorded,
    StoreError, Tenant,
};

use super::rules::{Effect, effects};
use crate::{
    error::Error,
    model::{
        incident::{Evidence, Finding, Incident, IncidentStatus, Kind, RELEVANT, Step},
        projection::ProjectionName,
    },
    projection::{Batch, Output, Projection},
    store::incidents::{self as stored, Lookup},
};

/// This many dead grants at one provider within the window make a burst, which then stands for the rest.
const BURST_SIZE: usize = 10;
const BURST_WINDOW: Duration = Duration::from_secs(300);

pub(crate) struct Incidents;

impl Projection for Incidents {
    const NAME: ProjectionName = ProjectionName::Incidents;
    const LONGEST_PAUSE: Duration = Duration::from_millis(25);

    async fn project(&mut self, ledger: &Ledger, batch: Batch) -> Result<Output, Error> {
        let events = ledger.find_events(EventFilter::within(batch.span, RELEVANT), u32::MAX).await?;
        let epoch = batch.from.epoch;
        let mut incidents = Overlay::begin(ledger, epoch, &events).await?;
        for recorded in &events {
            for effect in effects(recorded) {
                incidents.apply(recorded, effect).await?;
            }
        }
        let writes = stored::save(epoch, incidents.touched.values())
            .and(stored::add_changes(epoch, &incidents.changes))
            .and(stored::set_health(epoch, events.iter().filter_map(is_down).collect()));
        Ok(Output { is_awaited: !events.is_empty(), ..batch.done(writes) })
    }
}

/// The breaker's state is kept apart from its incident, which a person may resolve while the provider is down.
fn is_down(recorded: &Recorded) -> Option<((&Tenant, &ProviderName), bool)> {
    match &recorded.event {
        Event::ProviderDown { provider, .. } => Some(((&recorded.tenant, provider), true)),
        Event::ProviderUp { provider, .. } => Some(((&recorded.tenant, provider), false)),
        _ => None,
    }
}

/// The stored incidents, overlaid with those that this batch has changed.
struct Overlay<'a> {
    ledger: &'a Ledger,
    epoch: i64,
    /// Those that were unresolved when the batch began, of the connections that it concerns.
    of_connections: Vec<Incident>,
    touched: BTreeMap<IncidentId, Incident>,
    changes: Vec<(Position, Incident)>,
}

impl<'a> Overlay<'a> {
    async fn begin(ledger: &'a Ledger, epoch: i64, events: &[Recorded]) -> Result<Self, StoreError> {
        let concerned = events.iter().filter(|recorded| !effects(recorded).is_empty());
        let streams: Vec<_> = concerned.map(|recorded| recorded.stream).collect();
        let of_connections =
            stored::look_up(ledger, epoch, Lookup::UnresolvedOfConnections(&streams)).await?;
        Ok(Self { ledger, epoch, of_connections, touched: BTreeMap::new(), changes: Vec::new() })
    }

    async fn apply(&mut self, recorded: &Recorded, effect: Effect) -> Result<(), StoreError> {
        let step = |by| Some(Step { at: recorded.at, by, version: recorded.version });
        let resolved =
            |incident, by| Incident { status: IncidentStatus::Resolved, resolved: step(by), ..incident };
        match effect {
            Effect::Report(evidence) => self.report(recorded, evidence).await?,
            Effect::Clear(findings) => {
                for incident in self.unresolved(recorded).await? {
                    if findings.contains(&incident.evidence.finding) {
                        self.announce(recorded, resolved(incident, Actor::System));
                    }
                }
            }
            Effect::Acknowledge(id, by) => {
                if let Some(incident) =
                    self.get(id).await?.filter(|incident| incident.status == IncidentStatus::Open)
                {
                    let status = IncidentStatus::Acknowledged;
                    self.announce(recorded, Incident { status, acknowledged: step(by), ..incident });
                }
            }
            Effect::Resolve(id, by) => {
                if let Some(incident) = self.get(id).await?.filter(|incident| incident.resolved.is_none()) {
                    self.announce(recorded, resolved(incident, by));
                }
            }
        }
        Ok(())
    }

    async fn report(&mut self, recorded: &Recorded, evidence: Evidence) -> Result<(), StoreError> {
        let is_same = |incident: &Incident| incident.evidence.finding == evidence.finding;
        if let Some(incident) = self.unresolved(recorded).await?.into_iter().find(is_same) {
            self.recur(recorded, incident);
            return Ok(());
        }
        let (provider, owner) = self.responsibility(recorded).await?;
        let incident = open(recorded, provider, owner, evidence);
        match incident.evidence.finding {
            Finding::ExpiredOrWithdrawn | Finding::ManyDeadGrants => {
                self.report_dead_grants(recorded, incident).await?
            }
            _ => self.announce(recorded, incident),
        }
        Ok(())
    }

    /// One dead grant, or a run of them that has made the provider suspect. One burst stands for them all.
    async fn report_dead_grants(
        &mut self,
        recorded: &Recorded,
        incident: Incident,
    ) -> Result<(), StoreError> {
        let recent = self.recent_dead_grants(&incident).await?;
        let (bursts, singles): (Vec<_>, Vec<_>) =
            recent.into_iter().partition(|other| other.kind == Kind::DeadGrantBurst);
        let is_run = incident.kind == Kind::DeadGrantBurst;
        let occurrences = singles.len() + usize::from(!is_run);
        match bursts.into_iter().find(|burst| burst.resolved.is_none()) {
            Some(mut burst) if is_run => {
                burst.evidence.since = burst.evidence.since.into_iter().chain(incident.evidence.since).min();
                burst.updated_at = burst.updated_at.max(recorded.at);
                self.touched.insert(burst.id, burst);
            }
            Some(burst) => self.recur(recorded, burst),
            None if is_run || occurrences >= BURST_SIZE => {
                let since =
                    singles.iter().map(|single| single.opened_at).chain(incident.evidence.since).min();
                let evidence = Evidence { finding: Finding::ManyDeadGrants, since, ..incident.evidence };
                let burst = open(recorded, incident.provider, None, evidence);
                let updated_at = singles.iter().map(|single| single.opened_at).fold(recorded.at, Ord::max);
                let occurrences = occurrences.max(1) as u64;
                self.announce(recorded, Incident { connection_id: None, occurrences, updated_at, ..burst });
            }
            None => self.announce(recorded, incident),
        }
        Ok(())
    }

    /// Only each doubling is announced, so a thousand repeats make ten alerts. A rewind is only ever repeated
    /// in order to be announced.
    fn recur(&mut self, recorded: &Recorded, mut incident: Incident) {
        incident.occurrences += 1;
        // Events of different connections are not in the order of their times.
        incident.updated_at = incident.updated_at.max(recorded.at);
        if incident.occurrences.is_power_of_two() || incident.kind == Kind::LedgerRewound {
            self.announce(recorded, incident);
        } else {
            self.touched.insert(incident.id, incident);
        }
    }

    fn announce(&mut self, recorded: &Recorded, mut incident: Incident) {
        incident.updated_at = incident.updated_at.max(recorded.at);
        self.changes.push((recorded.position, incident.clone()));
        self.touched.insert(incident.id, incident);
    }

    async fn get(&self, id: IncidentId) -> Result<Option<Incident>, StoreError> {
        Ok(self.find(Lookup::Id(id), |incident| incident.id == id).await?.pop())
    }

    /// Those about the event's own connection or provider.
    async fn unresolved(&self, recorded: &Recorded) -> Result<Vec<Incident>, StoreError> {
        let mut found = match &recorded.event {
            Event::ProviderSuspected { .. } => Vec::new(),
            Event::ProviderDown { provider, .. }
            | Event::ProviderUp { provider, .. }
            | Event::ProviderReconfigured { provider, .. } => {
                let is_wanted = |incident: &Incident| {
                    (&incident.tenant, &incident.provider, incident.connection_id)
                        == (&recorded.tenant, &Some(provider.clone()), None)
                };
                self.find(Lookup::UnresolvedOfProviders(&recorded.tenant), is_wanted).await?
            }
            // Each rewind needs its own recovery.
            Event::RewindDetected { again: false, .. } => Vec::new(),
            Event::RewindDetected { again: true, .. } => {
                let is_wanted = |incident: &Incident| incident.kind == Kind::LedgerRewound;
                self.find(Lookup::Rewinds(&recorded.tenant), is_wanted).await?
            }
            _ => {
                let id = ConnectionId::from(recorded.stream);
                self.overlay(&self.of_connections, |incident| incident.connection_id == Some(id))
            }
        };
        found.retain(|incident| incident.resolved.is_none());
        Ok(found)
    }

    async fn recent_dead_grants(&self, like: &Incident) -> Result<Vec<Incident>, StoreError> {
        let since = like.opened_at - BURST_WINDOW;
        let is_wanted = |incident: &Incident| {
            let is_recent = match incident.evidence.finding {
                Finding::ExpiredOrWithdrawn => incident.opened_at >= since && incident.updated_at >= since,
                Finding::ManyDeadGrants => incident.updated_at >= since,
                _ => false,
            };
            is_recent && (&incident.tenant, &incident.provider) == (&like.tenant, &like.provider)
        };
        let lookup = Lookup::DeadGrants { tenant: &like.tenant, provider: like.provider.as_ref(), since };
        self.find(lookup, is_wanted).await
    }

    /// `lookup` must find at least what `is_wanted` accepts.
    async fn find(
        &self,
        lookup: Lookup<'_>,
        is_wanted: impl Fn(&Incident) -> bool,
    ) -> Result<Vec<Incident>, StoreError> {
        Ok(self.overlay(&stored::look_up(self.ledger, self.epoch, lookup).await?, is_wanted))
    }

    fn overlay(&self, stored: &[Incident], is_wanted: impl Fn(&Incident) -> bool) -> Vec<Incident> {
        let untouched =
            stored.iter().filter(|incident| is_wanted(incident) && !self.touched.contains_key(&incident.id));
        let touched = self.touched.values().filter(|incident| is_wanted(incident));
        let mut found: Vec<_> = untouched.chain(touched).cloned().collect();
        found.sort_by_key(|incident| incident.evidence.position);
        found
    }

    /// The provider and owner as they were at the event, which a later authorization must not alter.
    async fn responsibility(
        &self,
        recorded: &Recorded,
    ) -> Result<(Option<ProviderName>, Option<Owner>), StoreError> {
        match &recorded.event {
            Event::ProviderDown { provider, .. }
            | Event::ProviderSuspected { provider, .. }
            | Event::ProviderReconfigured { provider, .. } => return Ok((Some(provider.clone()), None)),
            Event::RewindDetected { .. } => return Ok((None, None)),
            _ => {}
        }
        let found = self.ledger.provider_and_owner_at(recorded.stream, recorded.version).await?;
        let missing =
            || StoreError::Damaged(format!("no authorization precedes event {}", recorded.position));
        found.map(|(provider, owner)| (Some(provider), owner)).ok_or_else(missing)
    }
}

/// An incident takes the id of the event that opens it, and so keeps it through a rebuild.
fn open(
    recorded: &Recorded,
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    evidence: Evidence,
) -> Incident {
    let (kind, severity, next_step) = evidence.finding.assessment();
    Incident {
        id: recorded.id.into(),
        tenant: recorded.tenant.clone(),
        kind,
        severity,
        status: IncidentStatus::Open,
        connection_id: recorded.standing.map(|_| recorded.stream.into()),
        provider,
        owner,
        opened_at: recorded.at,
        updated_at: recorded.at,
        acknowledged: None,
        resolved: None,
        occurrences: 1,
        evidence,
        next_step: next_step.to_owned(),
        track_record: None,
    }
}
