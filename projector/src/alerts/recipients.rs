use std::{collections::BTreeMap, sync::Arc};

use ledger::Owner;

use super::endpoint::Endpoint;
use crate::model::incident::Incident;

/// Who is told of incidents.
#[derive(Clone, Default)]
pub struct Recipients {
    pub endpoints: BTreeMap<Owner, Arc<Endpoint>>,
    /// Gets what has no owner, or an owner with no endpoint.
    pub fallback: Option<Owner>,
}

impl Recipients {
    pub(super) fn of<'a>(&'a self, incident: &'a Incident) -> Option<&'a Owner> {
        let is_served = |owner: &&Owner| {
            self.endpoints.get(*owner).is_some_and(|endpoint| endpoint.serves(&incident.tenant))
        };
        [&incident.owner, &self.fallback].into_iter().flatten().find(is_served)
    }
}
