//! What admission knows of a connection that is to send its token.

use std::time::Duration;

use ledger::{Cause, Connection, ConnectionId, Event, Fault, Record, Tenant, Timestamp};

use crate::{Reuse, decide::Situation, provider::Site};

#[derive(Clone, Debug)]
pub struct Sender {
    pub connection: ConnectionId,
    pub tenant: Tenant,
    pub site: Site,
    /// It was in trouble before, so another failure is no news of the provider.
    pub is_failing: bool,
    pub is_in_doubt: bool,
    /// Its tokens are known to have worked, unlike those of an old export.
    pub has_worked: bool,
    /// A lost reply can cost its grant.
    pub is_at_risk: bool,
    /// Its token in doubt has been resent before.
    pub was_resent: bool,
    /// The end of its backoff, if its last failure was the endpoint's fault.
    pub outage_backoff: Option<Timestamp>,
    pub provisional_verdict_at: Option<Timestamp>,
}

/// Who wants the refresh.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Caller { patience: Duration },
    Background,
}

impl Demand {
    /// How long the attempt may wait for the rate limit.
    pub fn patience(self) -> Duration {
        match self {
            Self::Caller { patience } => patience,
            Self::Background => Duration::from_secs(1),
        }
    }
}

impl Sender {
    pub fn new(record: &Record<Connection>, site: Site, situation: Situation<'_>) -> Self {
        let Connection { doubt, backoff, suspect_verdict_at, .. } = &record.state;
        let outage_backoff = backoff.filter(|backoff| backoff.cause.fault() == Fault::Endpoint);
        Self {
            connection: record.id,
            tenant: record.tenant.clone(),
            site,
            is_failing: situation.is_failing(),
            is_in_doubt: doubt.is_some(),
            has_worked: situation.has_worked(),
            is_at_risk: situation.contract.reuse != Reuse::Harmless,
            was_resent: doubt.as_ref().is_some_and(|doubt| doubt.sends > 1),
            outage_backoff: outage_backoff.map(|backoff| backoff.until),
            provisional_verdict_at: *suspect_verdict_at,
        }
    }

    pub fn has_own_host(&self) -> bool {
        matches!(self.site, Site::OwnHost(_))
    }

    /// A host's outage is recorded for no provider, so each connection that it stops has to say so.
    pub fn postponement(&self, cause: Cause) -> Option<Event> {
        (self.has_own_host() && !self.is_failing && cause.fault() == Fault::Endpoint)
            .then_some(Event::Postponed { cause })
    }

    pub(super) fn fault(&self, cause: Cause) -> Fault {
        match (cause, &self.site) {
            // The page stands before its own URL, as a closed shop's does.
            (Cause::Blocked, Site::OwnPath) => Fault::Connection,
            _ => cause.fault(),
        }
    }
}
