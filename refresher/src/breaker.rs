//! Keeps a provider's outage from reaching more than a few tokens, since each lost reply can cost a consent.

use std::time::Duration;

use ledger::{Cause, ConnectionId, ProviderHealth, Timestamp};

/// Connections, not attempts: one broken grant must not stop all the others.
const FAILURES_TO_OPEN: usize = 3;
const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// The least time between two trials that may spend a token, whichever nodes make them.
pub(crate) const TRIAL_SPACING: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub(crate) struct Breaker {
    /// The connections that have failed since the provider last worked.
    failing: Vec<ConnectionId>,
    worked_at: Timestamp,
    outage: Option<Outage>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outage {
    pub cause: Cause,
    /// From then on a probe may go out and, if it is answered, one real token.
    pub trial_at: Timestamp,
    since: Timestamp,
    failed_trials: u32,
}

impl Outage {
    fn new(cause: Cause, since: Timestamp) -> Self {
        Self { cause, trial_at: since + pause(cause, 0), since, failed_trials: 0 }
    }
}

/// A trial that may spend its token is worth a much longer wait than one that is plainly refused.
fn pause(cause: Cause, failed_trials: u32) -> Duration {
    let (first_s, longest_s) = if cause.casts_doubt() { (TRIAL_SPACING.as_secs(), 300) } else { (1, 10) };
    Duration::from_secs(u64::min(first_s << failed_trials.min(10), longest_s))
}

impl Breaker {
    pub fn outage(&self) -> Option<Outage> {
        self.outage
    }

    /// If it is closed but something has failed: when the provider last worked.
    pub fn suspect_since(&self) -> Option<Timestamp> {
        (self.outage.is_none() && !self.failing.is_empty()).then_some(self.worked_at)
    }

    pub fn worked(&mut self, now: Timestamp) {
        *self = Self { worked_at: now, ..Self::default() };
    }

    pub fn failed(&mut self, connection: ConnectionId, cause: Cause, was_trial: bool, now: Timestamp) {
        match &mut self.outage {
            // One that keeps failing says little about the provider, and must not shut the others out for long.
            Some(outage) if was_trial && self.failing.contains(&connection) => {
                outage.trial_at = now + pause(cause, 0)
            }
            Some(outage) if was_trial => {
                self.failing.push(connection);
                outage.cause = cause;
                outage.failed_trials += 1;
                outage.trial_at = now + pause(cause, outage.failed_trials);
            }
            // It was sent before the breaker opened, and is no news.
            Some(_) => {}
            None if self.failing.contains(&connection) => {}
            None => {
                self.failing.push(connection);
                self.outage = (self.failing.len() >= FAILURES_TO_OPEN).then(|| Outage::new(cause, now));
            }
        }
    }

    /// No token was risked, so the wait does not grow.
    pub fn put_off_trial(&mut self, now: Timestamp) {
        if let Some(outage) = &mut self.outage {
            outage.trial_at = now + PROBE_PAUSE;
        }
    }

    /// Takes other nodes' word where it is newer than this node's, so that not each must lose tokens to learn.
    pub fn hear(&mut self, health: &ProviderHealth) {
        match (health.down, self.outage) {
            (Some(cause), None) if self.worked_at < health.since => {
                self.outage = Some(Outage::new(cause, health.since))
            }
            (None, Some(outage)) if outage.since < health.since => self.worked(health.since),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_ms(seconds * 1000)
    }

    fn opened() -> Breaker {
        let mut breaker = Breaker::default();
        (0..FAILURES_TO_OPEN)
            .for_each(|_| breaker.failed(ConnectionId::generate(), Cause::ServerError, false, at(10)));
        breaker
    }

    #[test]
    fn one_broken_connection_does_not_open_it() {
        let (mut breaker, id) = (Breaker::default(), ConnectionId::generate());
        (0..10).for_each(|_| breaker.failed(id, Cause::ServerError, false, at(10)));
        assert_eq!(breaker.outage(), None);
    }

    #[test]
    fn a_broken_connection_that_keeps_taking_the_trial_does_not_lengthen_the_wait() {
        let (mut breaker, broken) = (opened(), ConnectionId::generate());
        (1..=6).for_each(|trial| breaker.failed(broken, Cause::ServerError, true, at(trial * 100)));
        assert_eq!(breaker.outage().unwrap().trial_at, at(605));
    }

    #[test]
    fn only_failed_trials_lengthen_the_wait() {
        let mut breaker = opened();
        breaker.failed(ConnectionId::generate(), Cause::Deadline, false, at(11));
        assert_eq!(breaker.outage().unwrap().trial_at, at(15));
        breaker.failed(ConnectionId::generate(), Cause::ServerError, true, at(15));
        assert_eq!(breaker.outage().unwrap().trial_at, at(25));
        breaker.worked(at(25));
        assert_eq!(breaker.outage(), None);
    }

    #[test]
    fn follows_other_nodes_only_where_their_word_is_newer() {
        let mut breaker = opened();
        breaker.hear(&ProviderHealth { down: None, since: at(5) });
        assert!(breaker.outage().is_some());
        breaker.hear(&ProviderHealth { down: None, since: at(20) });
        breaker.hear(&ProviderHealth { down: Some(Cause::ServerError), since: at(12) });
        assert_eq!(breaker.outage(), None);
        breaker.hear(&ProviderHealth { down: Some(Cause::ServerError), since: at(30) });
        assert_eq!(breaker.outage().unwrap().trial_at, at(35));
    }
}
