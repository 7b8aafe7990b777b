//! What events do to the view's rows, and what lists are filtered by.

use std::collections::BTreeMap;

use ledger::{
    ConnectionChange, ConnectionId, Fingerprint, Name, Need, Needs, Owner, ProviderName, Status, Tenant,
};

/// What a run of events does to the view.
#[derive(Default)]
pub(crate) struct Changes {
    pub patches: BTreeMap<ConnectionId, Patch>,
    /// Whether the events leave a connection with a tag, for each that they name.
    pub tags: BTreeMap<(Fingerprint, ConnectionId), bool>,
}

impl Changes {
    pub fn of(events: Vec<ConnectionChange>) -> Self {
        let mut changes = Self::default();
        for event in events {
            let (id, tags) = (event.id, &event.attributes.tags);
            changes.tags.extend(tags.added.iter().map(|tag| ((*tag, id), true)));
            changes.tags.extend(tags.removed.iter().map(|tag| ((*tag, id), false)));
            let (tenant, before, status) = (event.tenant.clone(), event.prior, Some(event.status));
            let untouched = Patch { tenant, before, status, provider: None, owner: None, needs: None };
            changes.patches.entry(id).or_insert(untouched).apply(event);
        }
        changes.patches.retain(|_, patch| patch.changes_anything());
        changes
    }
}

/// What a run of events does to one connection's row.
pub(crate) struct Patch {
    pub tenant: Tenant,
    before: Option<Status>,
    /// `None` once it is erased.
    pub status: Option<Status>,
    /// `None` unless the events name it.
    pub provider: Option<ProviderName>,
    /// Counts only beside a provider.
    pub owner: Option<Owner>,
    /// What it now needs, unless the events leave that as it was.
    pub needs: Option<Needs>,
}

impl Patch {
    fn apply(&mut self, ConnectionChange { prior, status, is_erased, attributes, .. }: ConnectionChange) {
        if self.status.is_none() {
            return;
        }
        self.status = (!is_erased).then_some(status);
        if attributes.provider.is_some() {
            (self.provider, self.owner) = (attributes.provider, attributes.owner);
        }
        let is_routine = |status| matches!(status, Status::Active | Status::Refreshing);
        self.needs = match attributes.need {
            Some(assessment) => Some(assessment.need.needs),
            None if is_erased || is_routine(status) && prior.is_none_or(is_routine) => self.needs,
            None => Some(Need::implied_by(status, None).needs),
        };
    }

    /// A refresh that begins and ends within the run changes nothing.
    fn changes_anything(&self) -> bool {
        self.provider.is_some() || self.needs.is_some() || self.status.is_none() || self.before != self.status
    }
}

#[derive(Default)]
pub struct Filter {
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
    pub status: Option<Status>,
    /// Those whose own need this is, and all those of these providers.
    pub needs: Option<(Needs, Vec<ProviderName>)>,
    /// Those that have all of these.
    pub tags: Vec<Fingerprint>,
}

/// Where a page of connections begins, which also sets their order.
#[derive(Clone)]
pub enum Start<'a> {
    /// Oldest first.
    After(Option<ConnectionId>),
    /// Those whose names begin so, by name.
    Named { prefix: &'a str, after: Option<Name> },
}
