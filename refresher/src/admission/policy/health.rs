//! What one node knows of one provider's health, and whom it lets send.
//!
//! An outage must reach few tokens, since each lost reply can cost a consent. Yet one connection, host or tenant
//! must not stop the others (G9). So each failure counts only against whatever is to blame for it.

use std::{collections::HashMap, time::Duration};

use ledger::{Cause, Event, Fault, ProviderHealth, ProviderName, Timestamp, Why};

use super::{
    breaker::{Breaker, Entry, PROBES_DELAY_AT_MOST, TRIAL_SPACING},
    sender::{Demand, Sender},
    suspicion::{self, Finality, Suspicion},
};
use crate::provider::Site;

/// After this many replies were lost or slow, on whichever hosts, a probe goes before each token.
const WARNINGS_TO_PROBE: u32 = 3;
/// A host that has failed and then not been asked for this long is forgotten.
const HOSTS_REMEMBERED_FOR: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Health {
    client: Breaker,
    /// For the token URL's origin, as the provider's own settings give it.
    endpoint: Breaker,
    /// For the hosts that connections name. Only those with failures are here.
    hosts: HashMap<String, Breaker>,
    /// How many replies were lost or slow since one last came, and when the first of them was.
    warnings: (u32, Timestamp),
    pub suspicion: Suspicion,
}

impl Health {
    /// The first check, before the sender queues for anything. It takes no trial. Gives what a dead-grant verdict
    /// would mean; or why the sender is refused, and until when.
    pub fn screen(
        &mut self,
        sender: &Sender,
        why: Why,
        demand: Demand,
        now: Timestamp,
    ) -> Result<Finality, (Cause, Timestamp)> {
        let at_endpoint = || self.endpoint_of(sender)?.refusal(sender, now);
        if let Some(refusal) = self.client.refusal(sender, now).or_else(at_endpoint) {
            return Err(refusal);
        }
        let finality = match sender.provisional_verdict_at {
            Some(verdict_at) => self.suspicion.retry(verdict_at, demand, now),
            None if demand != Demand::Background || why == Why::Operator => Ok(Finality::Open),
            None => self.suspicion.pace(now).map(|()| Finality::Open),
        };
        finality.map_err(|until| (Cause::SuspectVerdict, until))
    }

    /// A trial that this gives must be [recorded](Self::record), or [given back](Self::give_back).
    pub fn enter(&mut self, sender: &Sender, now: Timestamp) -> Entry {
        let at_endpoint = self.with_endpoint(sender, now, |endpoint| endpoint.enter(sender, now));
        if !matches!(at_endpoint, Entry::Free | Entry::Trial) {
            return at_endpoint;
        }
        match self.client.enter(sender, now) {
            Entry::Free => at_endpoint,
            Entry::Trial => Entry::Trial,
            barred => {
                self.give_back(sender, now);
                barred
            }
        }
    }

    /// Whether the endpoint is in enough trouble that a request with no token should go first.
    pub fn calls_for_probe(&self, sender: &Sender, now: Timestamp) -> bool {
        let may_meet_outage_again = sender.outage_backoff.is_some_and(|end| now < end + PROBES_DELAY_AT_MOST);
        if sender.is_at_risk && sender.was_resent && may_meet_outage_again {
            return true;
        }
        let (warnings, since) = self.warnings;
        // A resend has its own loss among them, and more to lose.
        let is_wary = warnings + u32::from(sender.is_in_doubt) >= WARNINGS_TO_PROBE;
        match self.endpoint_of(sender).and_then(|endpoint| endpoint.last_trial(sender)) {
            Some(last_trial) => now < last_trial + PROBES_DELAY_AT_MOST,
            None => is_wary && sender.is_at_risk && now < since + PROBES_DELAY_AT_MOST,
        }
    }

    /// No token was risked, so the wait for the next trial does not grow.
    pub fn probe_failed(&mut self, sender: &Sender, cause: Cause, asked_at: Timestamp) {
        if sender.fault(cause) == Fault::Endpoint {
            self.with_endpoint(sender, asked_at, |endpoint| endpoint.confirm(sender, asked_at));
        }
    }

    /// The client's credentials are refused even with no token, so one connection is proof enough.
    pub fn client_is_refused(&mut self, sender: &Sender, now: Timestamp) {
        self.client.open(Cause::InvalidClient, sender, now, now);
        self.client.confirm(sender, now);
    }

    /// Whether a probe could still tell something of a failure with this cause.
    pub fn doubts_client(&self, sender: &Sender, cause: Cause) -> bool {
        cause.fault() == Fault::Client && sender.site == Site::Shared && !self.client.is_confirmed()
    }

    /// The cause of the outage, if this sender's trial may spend a token and another has been made before it.
    pub fn costly_trial(&self, sender: &Sender) -> Option<Cause> {
        self.endpoint
            .repeated_trial(sender)
            .filter(|cause| !sender.has_own_host() && sender.is_at_risk && cause.casts_doubt())
    }

    pub fn put_off_trial(&mut self, sender: &Sender, now: Timestamp) {
        self.endpoint.put_off(sender, now);
    }

    /// If the token is a trial, that counts as made from here on.
    pub fn may_send(&mut self, sender: &Sender, now: Timestamp) -> bool {
        self.client.may_send(sender, now)
            && self.with_endpoint(sender, now, |endpoint| endpoint.may_send(sender, now))
    }

    pub fn give_back(&mut self, sender: &Sender, now: Timestamp) {
        self.client.give_back(sender, now);
        self.with_endpoint(sender, now, |endpoint| endpoint.give_back(sender, now));
    }

    /// Takes in how an attempt went. With no cause, it brought tokens.
    pub fn record(&mut self, sender: &Sender, sent_at: Timestamp, cause: Option<Cause>, now: Timestamp) {
        let fault = cause.map(|cause| sender.fault(cause));
        self.with_endpoint(sender, now, |endpoint| match (cause, fault) {
            (Some(cause), Some(Fault::Endpoint)) | (Some(cause @ Cause::ErrorPage), _) => {
                endpoint.failed(sender, cause, sent_at, now)
            }
            (Some(Cause::Blocked), _) | (_, Some(Fault::Nobody)) => endpoint.give_back(sender, now),
            _ => endpoint.worked(sent_at, now),
        });
        match (cause, fault) {
            (None | Some(Cause::DeadGrant | Cause::Reused), _) => self.client.worked(sent_at, now),
            (Some(cause), Some(Fault::Client)) => self.client.failed(sender, cause, sent_at, now),
            _ => self.client.give_back(sender, now),
        }
        match cause {
            None => {
                self.warnings = Default::default();
                self.suspicion.worked(sent_at, now);
            }
            // A passed deadline has had its warning, as a slow reply.
            Some(Cause::Deadline) => {}
            Some(cause) if cause.casts_doubt() && fault == Some(Fault::Endpoint) => self.warn(sender, now),
            Some(_) => {}
        }
    }

    /// Takes in a reply that another node lost at `at`, found while the endpoint had been failing `since`.
    pub fn record_elsewhere(
        &mut self,
        sender: &Sender,
        at: Timestamp,
        cause: Cause,
        since: Timestamp,
        now: Timestamp,
    ) {
        // The provider may have worked while the ledger was being read, or since a stalled request left.
        if cause.fault() == Fault::Endpoint
            && cause != Cause::Deadline
            && self.has_failed_since() == Some(since)
        {
            self.with_endpoint(sender, now, |endpoint| endpoint.failed(sender, cause, at, now));
        }
    }

    /// Takes in that a reply is lost or slow.
    pub fn warn(&mut self, sender: &Sender, now: Timestamp) {
        let (count, since) = self.warnings;
        if !sender.is_in_doubt {
            let is_new = count == 0 || since + PROBES_DELAY_AT_MOST <= now;
            self.warnings = if is_new { (1, now) } else { (count + 1, since) };
        }
    }

    /// If the shared endpoint's breaker is closed but something has failed: when that endpoint last worked.
    pub fn has_failed_since(&self) -> Option<Timestamp> {
        self.endpoint.has_failed_since()
    }

    /// Takes other nodes' word where it is newer than this node's, so that not each must lose tokens to learn.
    pub fn merge(&mut self, recorded: &ProviderHealth, sender: &Sender, now: Timestamp) {
        match recorded.down {
            Some(cause) if cause.fault() == Fault::Client => {
                self.client.merge_outage(cause, sender, recorded.since)
            }
            Some(cause) if !cause.is_misconfiguration() => {
                self.endpoint.merge_outage(cause, sender, recorded.since)
            }
            Some(_) => {}
            None => [&mut self.client, &mut self.endpoint]
                .into_iter()
                .for_each(|breaker| breaker.merge_recovery(recorded.since)),
        }
        self.suspicion.merge(recorded, now);
    }

    /// What the sender's tenant and the other nodes have yet to be told, after an attempt or a refusal.
    pub fn unreported(
        &self,
        recorded: &ProviderHealth,
        provider: &ProviderName,
        sender: &Sender,
        cause: Option<Cause>,
        now: Timestamp,
    ) -> Option<Event> {
        let provider = provider.clone();
        let (down, suspected_since) =
            (self.client.cause().or(self.endpoint.cause()), self.suspicion.since(now));
        let remaining = recorded.mismatch.as_ref().map(|(_, cause)| *cause);
        let is_recorded_suspect = suspicion::is_recorded(recorded, now);
        match cause {
            None => {
                let had_trouble = recorded.down.is_some() || recorded.suspected_at.is_some();
                (had_trouble && down.is_none() && suspected_since.is_none())
                    .then_some(Event::ProviderUp { provider, remaining })
            }
            Some(Cause::DeadGrant | Cause::SuspectVerdict) => match suspected_since {
                Some(since) => (!is_recorded_suspect).then_some(Event::ProviderSuspected { provider, since }),
                None => (recorded.down.is_some() && down.is_none() && !is_recorded_suspect)
                    .then_some(Event::ProviderUp { provider, remaining }),
            },
            Some(met) => {
                let cause =
                    self.client.cause().or(self.endpoint.cause().filter(|_| !sender.has_own_host()))?;
                unreported_outage(recorded, &provider, cause).filter(|_| met.fault() == cause.fault())
            }
        }
    }

    fn endpoint_of(&self, sender: &Sender) -> Option<&Breaker> {
        match &sender.site {
            Site::OwnHost(host) => self.hosts.get(host),
            Site::Shared | Site::OwnPath => Some(&self.endpoint),
        }
    }

    fn with_endpoint<T>(
        &mut self,
        sender: &Sender,
        now: Timestamp,
        act: impl FnOnce(&mut Breaker) -> T,
    ) -> T {
        let Site::OwnHost(host) = &sender.site else { return act(&mut self.endpoint) };
        let mut breaker = self.hosts.remove(host).unwrap_or_default();
        let result = act(&mut breaker);
        if breaker.last_failure().is_some() {
            // Clearing out only when the table would grow keeps it in proportion to the trouble at hand.
            if self.hosts.len() == self.hosts.capacity() {
                self.hosts.retain(|_, breaker| breaker.last_failure() > Some(now - HOSTS_REMEMBERED_FOR));
            }
            self.hosts.insert(host.clone(), breaker);
        }
        result
    }
}

/// The event for an outage, unless one of its kind is on record already.
pub fn unreported_outage(recorded: &ProviderHealth, provider: &ProviderName, cause: Cause) -> Option<Event> {
    let is_known =
        recorded.down.is_some_and(|known| known.is_misconfiguration() == cause.is_misconfiguration());
    (!is_known).then(|| Event::ProviderDown { provider: provider.clone(), cause, again: false })
}

/// The event by which one node takes a costly trial for all, unless the last was too recent.
pub fn trial_claim(
    recorded: &ProviderHealth,
    provider: &ProviderName,
    cause: Cause,
    now: Timestamp,
) -> Option<Event> {
    let again = recorded.down.is_some();
    let is_too_soon = again && now < recorded.since + TRIAL_SPACING;
    (!is_too_soon).then(|| Event::ProviderDown { provider: provider.clone(), cause, again })
}
