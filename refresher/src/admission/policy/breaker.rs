//! A circuit breaker for one endpoint or one client.
//!
//! Failures are weighed against successes by when they were sent, not by when they came. A slow success from
//! before an outage says nothing of it, and neither does a stall that later requests have overtaken.

use std::time::Duration;

use ledger::{Cause, ConnectionId, Tenant, Timestamp};

use super::sender::Sender;

/// Connections, not attempts: one broken grant must not stop all the others.
const FAILURES_TO_OPEN: usize = 3;
/// An error page is its connection's fault, until so many get one that it cannot be.
const ERROR_PAGES_TO_OPEN: usize = 50;
/// An outage that no probe confirms may be a run of broken connections. So where a failure spends nothing, this
/// many others try at once, one after another. Where it may, one does.
const FREE_TRIALS: u32 = 16;
/// Nor is one tenant's word enough: others each get a trial at once, until this many have failed.
const TENANTS_TO_AGREE: usize = 3;

pub const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
pub const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// A firewall may block every request that has no token.
pub const PROBES_DELAY_AT_MOST: Duration = Duration::from_mins(5);
/// The least time between two trials that may spend a token, whichever nodes make them.
pub const TRIAL_SPACING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Free,
    Trial,
    /// For another's trial, or until this time.
    Wait(Timestamp),
    Refused(Cause, Timestamp),
}

#[derive(Debug, Default)]
pub struct Breaker {
    /// Since the last success, while it is closed.
    failures: Vec<Failure>,
    /// When the newest success was sent.
    proven_at: Timestamp,
    /// When a success last came.
    worked_at: Timestamp,
    outage: Option<Outage>,
}

#[derive(Debug)]
struct Failure {
    connection: ConnectionId,
    tenant: Tenant,
    cause: Cause,
    sent_at: Timestamp,
}

#[derive(Debug)]
struct Outage {
    cause: Cause,
    /// When the first of its failures was sent.
    began_at: Timestamp,
    opened_at: Timestamp,
    /// A request with no token fails too.
    is_confirmed: bool,
    tenants: Vec<Tenant>,
    healthy: Trials,
    /// Connections that were failing already have trials of their own, and so never take a healthy one's.
    failing: Trials,
}

#[derive(Clone, Copy, Debug)]
struct Trials {
    next_at: Timestamp,
    /// When a token last left, or else when the breaker opened.
    last_at: Timestamp,
    made: u32,
    current: Option<Trial>,
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    by: ConnectionId,
    /// Others wait for it no longer than this, or one that stalls would keep them for its whole deadline.
    awaited_until: Timestamp,
    has_left: bool,
}

impl Breaker {
    pub fn cause(&self) -> Option<Cause> {
        self.outage.as_ref().map(|outage| outage.cause)
    }

    pub fn is_confirmed(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.is_confirmed)
    }

    pub fn has_failed_since(&self) -> Option<Timestamp> {
        (!self.failures.is_empty()).then_some(self.worked_at)
    }

    pub fn last_failure(&self) -> Option<Timestamp> {
        let in_outage = self.outage.as_ref().map(|outage| outage.healthy.next_at.max(outage.failing.next_at));
        in_outage.or(self.failures.last().map(|failure| failure.sent_at))
    }

    pub fn last_trial(&self, sender: &Sender) -> Option<Timestamp> {
        self.outage.as_ref().map(|outage| outage.trials(sender).last_at)
    }

    pub fn repeated_trial(&self, sender: &Sender) -> Option<Cause> {
        let outage = self.outage.as_ref()?;
        (!sender.is_failing && outage.healthy.made > 0 && !outage.is_new_to(sender)).then_some(outage.cause)
    }

    pub fn refusal(&self, sender: &Sender, now: Timestamp) -> Option<(Cause, Timestamp)> {
        match self.outage.as_ref()?.entry(sender, now) {
            Entry::Refused(cause, until) => Some((cause, until)),
            _ => None,
        }
    }

    pub fn enter(&mut self, sender: &Sender, now: Timestamp) -> Entry {
        let Some(outage) = &mut self.outage else { return Entry::Free };
        let entry = outage.entry(sender, now);
        if entry == Entry::Trial {
            let awaited_until = now + PROBE_TIMEOUT + Duration::from_secs(1);
            outage.trials_mut(sender).current =
                Some(Trial { by: sender.connection, awaited_until, has_left: false });
        }
        entry
    }

    /// A trial counts as failed from the moment that it leaves, so one that stalls is paced like any other.
    pub fn may_send(&mut self, sender: &Sender, now: Timestamp) -> bool {
        let Some(outage) = &mut self.outage else { return true };
        if outage.trial_by(sender).is_none() {
            return !outage.cause.casts_doubt();
        }
        if outage.is_new_to(sender) {
            outage.tenants.push(sender.tenant.clone());
        }
        let current =
            Some(Trial { by: sender.connection, awaited_until: now + TRIAL_SPACING, has_left: true });
        let trials = outage.trials_mut(sender);
        *trials = Trials { last_at: now, made: trials.made + 1, current, ..*trials };
        outage.pause(sender, now);
        true
    }

    /// The sender's trial, if it has one, showed nothing. The next may go at once.
    pub fn give_back(&mut self, sender: &Sender, now: Timestamp) {
        let Some(outage) = &mut self.outage else { return };
        let Some(trial) = outage.trial_by(sender) else { return };
        let trials = outage.trials_mut(sender);
        trials.current = None;
        if trial.has_left {
            (trials.made, trials.next_at) = (trials.made.saturating_sub(1), now);
        }
    }

    /// A probe has seen the outage too.
    pub fn confirm(&mut self, sender: &Sender, now: Timestamp) {
        self.put_off(sender, now);
        if let Some(outage) = &mut self.outage {
            outage.is_confirmed = true;
        }
    }

    pub fn put_off(&mut self, sender: &Sender, now: Timestamp) {
        if let Some(outage) = &mut self.outage {
            let trials = outage.trials_mut(sender);
            trials.next_at = trials.next_at.max(now + PROBE_PAUSE);
            trials.current.take_if(|trial| trial.by == sender.connection);
        }
    }

    pub fn worked(&mut self, sent_at: Timestamp, now: Timestamp) {
        self.proven_at = self.proven_at.max(sent_at);
        self.failures.retain(|failure| sent_at < failure.sent_at);
        self.outage.take_if(|outage| outage.began_at <= sent_at);
        if self.outage.is_none() && self.failures.is_empty() {
            self.worked_at = now;
        }
    }

    pub fn failed(&mut self, sender: &Sender, cause: Cause, sent_at: Timestamp, now: Timestamp) {
        match &mut self.outage {
            Some(outage) if cause == Cause::ErrorPage && outage.cause != cause => self.give_back(sender, now),
            Some(outage) if outage.trial_by(sender).is_some() => outage.trial_failed(sender, cause, now),
            // It was sent before the breaker opened, and is no news.
            Some(_) => {}
            None => self.count(sender, cause, sent_at, now),
        }
    }

    fn count(&mut self, sender: &Sender, cause: Cause, sent_at: Timestamp, now: Timestamp) {
        // A token is put in doubt only once, so that is news even from a connection that was failing.
        let is_news = !sender.is_failing || (cause.casts_doubt() && !sender.is_in_doubt);
        let is_counted = self.failures.iter().any(|failure| failure.connection == sender.connection);
        if !is_news || is_counted || sent_at < self.proven_at {
            return;
        }
        self.failures.push(Failure {
            connection: sender.connection,
            tenant: sender.tenant.clone(),
            cause,
            sent_at,
        });
        let certain = self.failures.iter().filter(|failure| failure.cause != Cause::ErrorPage).count();
        if certain >= FAILURES_TO_OPEN || self.failures.len() >= ERROR_PAGES_TO_OPEN {
            self.open(cause, sender, sent_at, now);
        }
    }

    pub fn open(&mut self, cause: Cause, sender: &Sender, sent_at: Timestamp, now: Timestamp) {
        if self.outage.is_some() {
            return;
        }
        let failures = std::mem::take(&mut self.failures);
        let began_at = failures.iter().map(|failure| failure.sent_at).fold(sent_at, Timestamp::min);
        let mut tenants: Vec<_> =
            failures.into_iter().map(|failure| failure.tenant).chain([sender.tenant.clone()]).collect();
        tenants.sort();
        tenants.dedup();
        let healthy = Trials { next_at: now, last_at: now, made: 0, current: None };
        let failing = Trials { next_at: now + pause(cause, sender, 1), ..healthy };
        self.outage =
            Some(Outage { cause, began_at, opened_at: now, is_confirmed: false, tenants, healthy, failing });
    }

    pub fn merge_outage(&mut self, cause: Cause, sender: &Sender, since: Timestamp) {
        if self.worked_at < since {
            self.open(cause, sender, since, since);
        }
    }

    pub fn merge_recovery(&mut self, since: Timestamp) {
        if self.outage.as_ref().is_some_and(|outage| outage.opened_at < since) {
            self.worked(since, since);
        }
    }
}

impl Outage {
    fn entry(&self, sender: &Sender, now: Timestamp) -> Entry {
        let trials = self.trials(sender);
        match trials.current {
            Some(trial) if now < trial.awaited_until => Entry::Wait(trial.awaited_until),
            _ if trials.next_at <= now || self.is_new_to(sender) => Entry::Trial,
            _ => Entry::Refused(self.cause, trials.next_at),
        }
    }

    fn is_new_to(&self, sender: &Sender) -> bool {
        !self.is_confirmed
            && !sender.is_failing
            && self.tenants.len() < TENANTS_TO_AGREE
            && !self.tenants.contains(&sender.tenant)
    }

    fn trial_by(&self, sender: &Sender) -> Option<Trial> {
        self.trials(sender).current.filter(|trial| trial.by == sender.connection)
    }

    fn trial_failed(&mut self, sender: &Sender, cause: Cause, now: Timestamp) {
        let has_become_costly = cause.casts_doubt() && !self.cause.casts_doubt();
        if !sender.is_failing || has_become_costly {
            self.cause = cause;
        }
        let trials = self.trials_mut(sender);
        if has_become_costly {
            trials.made = 1;
        }
        // One that stalled has had its pause meanwhile.
        if trials.current.take().is_some_and(|trial| now < trial.awaited_until) {
            self.pause(sender, now);
        }
    }

    fn pause(&mut self, sender: &Sender, now: Timestamp) {
        let (cause, made) = (self.cause, self.trials(sender).made);
        // Once a failing probe has passed, the outage is most likely over, and one failure may be the connection's.
        let free_trials = match (self.is_confirmed, is_costly(cause, sender)) {
            _ if sender.is_failing => 0,
            (true, _) => 2,
            (false, true) => 1,
            (false, false) => FREE_TRIALS,
        };
        let is_free = made < free_trials;
        self.trials_mut(sender).next_at = if is_free { now } else { now + pause(cause, sender, made) };
    }

    fn trials(&self, sender: &Sender) -> &Trials {
        if sender.is_failing { &self.failing } else { &self.healthy }
    }

    fn trials_mut(&mut self, sender: &Sender) -> &mut Trials {
        if sender.is_failing { &mut self.failing } else { &mut self.healthy }
    }
}

fn is_costly(cause: Cause, sender: &Sender) -> bool {
    cause.casts_doubt() && sender.is_at_risk
}

/// A trial that may spend its token is worth a much longer wait than one that is plainly refused.
fn pause(cause: Cause, sender: &Sender, trials: u32) -> Duration {
    let (first_s, longest_s) = if is_costly(cause, sender) { (TRIAL_SPACING.as_secs(), 300) } else { (1, 8) };
    Duration::from_secs(u64::min(first_s << trials.saturating_sub(1).min(10), longest_s))
}
