//! What events do to the view's rows, and what lists are filtered by.

use std::collections::BTreeMap;

use ledger::{
    Attributes, ConnectionChange, ConnectionId, Fingerprint, Name, Need, Needs, Owner, ProviderName, Status,
    Tenant,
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
            let next = Patch::from(event);
            let patch = changes.patches.remove(&id);
            changes.patches.insert(id, if let Some(patch) = patch { patch.then(next) } else { next });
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
    /// Its provider and owner, if the events name them.
    pub authorized: Option<(ProviderName, Option<Owner>)>,
    /// What it now needs, unless the events leave that as it was.
    pub needs: Option<Needs>,
}

impl From<ConnectionChange> for Patch {
    fn from(ConnectionChange { tenant, prior, status, is_erased, attributes, .. }: ConnectionChange) -> Self {
        let Attributes { provider, owner, need, .. } = attributes;
        let status = (!is_erased).then_some(status);
        let is_routine = |status| matches!(status, Status::Active | Status::Refreshing);
        let needs = match need {
            Some(assessment) => Some(assessment.need.needs),
            None if status.is_some_and(is_routine) && prior.is_none_or(is_routine) => None,
            None => status.map(|status| Need::implied_by(status, None).needs),
        };
        Self { tenant, before: prior, status, authorized: provider.map(|provider| (provider, owner)), needs }
    }
}

impl Patch {
    fn then(self, next: Self) -> Self {
        match self.status {
            None => self,
            Some(_) => Self {
                status: next.status,
                authorized: next.authorized.or(self.authorized),
                needs: next.needs.or(self.needs),
                ..self
            },
        }
    }

    /// A refresh that begins and ends within the run changes nothing.
    fn changes_anything(&self) -> bool {
        self.authorized.is_some()
            || self.needs.is_some()
            || self.status.is_none()
            || self.before != self.status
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
