use std::time::Duration;

use ledger::{Cause, ConnectionId, ProviderHealth, Tenant, Timestamp};

use super::{suspicion::Suspicion, *};
use crate::provider::Site;

const CALLER: Demand = Demand::Caller { patience: Duration::ZERO };

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_ms(seconds * 1000)
}

fn healthy() -> Sender {
    Sender {
        connection: ConnectionId::generate(),
        tenant: Tenant::default(),
        site: Site::Shared,
        is_failing: false,
        is_in_doubt: false,
        has_worked: true,
        is_at_risk: true,
        was_resent: false,
        outage_backoff: None,
        provisional_verdict_at: None,
    }
}

fn failing() -> Sender {
    Sender { is_failing: true, is_in_doubt: true, ..healthy() }
}

impl Health {
    /// One whole attempt, if it is let through.
    fn attempt(&mut self, sender: &Sender, cause: Option<Cause>, second: i64) -> Entry {
        let entry = self.enter(sender, at(second));
        if matches!(entry, Entry::Free | Entry::Trial) {
            assert!(self.may_send(sender, at(second)));
            self.record(sender, at(second), cause, at(second));
        }
        entry
    }

    fn entry(&mut self, sender: &Sender, second: i64) -> Entry {
        let entry = self.enter(sender, at(second));
        self.give_back(sender, at(second));
        entry
    }
}

/// After three failures at second 10.
fn opened_by(cause: Cause) -> Health {
    let mut health = Health::default();
    (0..3).for_each(|_| assert_eq!(health.attempt(&healthy(), Some(cause), 10), Entry::Free));
    health
}

#[test]
fn faults_of_connections_and_of_their_own_hosts_stop_nobody_else() {
    let mut health = Health::default();
    for turn in 0..40 {
        for cause in [Cause::InvalidScope, Cause::UnauthorizedClient, Cause::Refused, Cause::DeadGrant] {
            health.attempt(&healthy(), Some(cause), 10);
        }
        health.attempt(&Sender { site: Site::OwnPath, ..healthy() }, Some(Cause::Blocked), 10);
        health.attempt(
            &Sender { site: Site::OwnHost(format!("{}", turn % 5)), ..healthy() },
            Some(Cause::Unreachable),
            10,
        );
        health.attempt(&failing(), Some(Cause::ServerError), 10);
    }
    (0..40).for_each(|_| assert_eq!(health.attempt(&healthy(), Some(Cause::ErrorPage), 10), Entry::Free));
    assert_eq!(health.entry(&Sender { site: Site::OwnHost("live".into()), ..healthy() }, 10), Entry::Free);
    assert_eq!(health.entry(&Sender { site: Site::OwnHost("1".into()), ..healthy() }, 10), Entry::Trial);
}

#[test]
fn the_first_trial_goes_at_once_and_the_others_wait_for_it() {
    let (mut health, first) = (opened_by(Cause::ServerError), healthy());
    assert_eq!(health.enter(&first, at(10)), Entry::Trial);
    assert!(matches!(health.entry(&healthy(), 10), Entry::Wait(_)));
    health.record(&first, at(10), None, at(11));
    assert_eq!(health.entry(&healthy(), 11), Entry::Free);
}

#[test]
fn costly_trials_come_ever_more_rarely_and_failing_connections_take_none_of_them() {
    let mut health = opened_by(Cause::ServerError);
    let trials: Vec<_> = (10..100)
        .filter(|&second| {
            health.attempt(&failing(), Some(Cause::ServerError), second);
            health.attempt(&healthy(), Some(Cause::ServerError), second) == Entry::Trial
        })
        .collect();
    assert_eq!(trials, [10, 15, 25, 45, 85]);
}

#[test]
fn a_trial_that_stalls_keeps_the_next_for_seconds_only() {
    let (mut health, stalled) = (opened_by(Cause::Deadline), healthy());
    health.enter(&stalled, at(10));
    health.may_send(&stalled, at(10));
    assert_eq!(health.entry(&healthy(), 15), Entry::Trial);
}

#[test]
fn one_tenants_failures_refuse_no_other_tenant_unless_a_probe_fails_too() {
    let mut health = opened_by(Cause::ServerError);
    let other = Sender { tenant: "other".parse().unwrap(), ..healthy() };
    health.attempt(&healthy(), Some(Cause::ServerError), 10);
    assert!(matches!(health.entry(&healthy(), 11), Entry::Refused(..)));
    assert_eq!(health.entry(&other, 11), Entry::Trial);
    health.probe_failed(&other, Cause::ServerError, at(11));
    assert!(matches!(health.entry(&other, 11), Entry::Refused(..)));
}

#[test]
fn failing_probes_put_a_trial_off_by_five_minutes_at_most() {
    let mut health = opened_by(Cause::Blocked);
    health.probe_failed(&healthy(), Cause::Blocked, at(300));
    assert!(health.calls_for_probe(&healthy(), at(309)));
    assert!(!health.calls_for_probe(&healthy(), at(310)));
}

#[test]
fn outcomes_are_weighed_by_when_they_were_sent() {
    let mut health = opened_by(Cause::ServerError);
    health.record(&healthy(), at(9), None, at(11));
    assert_eq!(health.entry(&healthy(), 11), Entry::Trial, "a slow success from before the outage");
    health.attempt(&healthy(), None, 20);
    (0..32).for_each(|_| health.record(&healthy(), at(19), Some(Cause::Deadline), at(49)));
    assert_eq!(health.entry(&healthy(), 49), Entry::Free, "stalls that a success has overtaken");
}

#[test]
fn losses_on_many_hosts_call_for_a_probe_before_each_token() {
    let mut health = Health::default();
    let shop = |name: u8| Sender { site: Site::OwnHost(name.to_string()), ..healthy() };
    (0..3)
        .for_each(|name| assert_eq!(health.attempt(&shop(name), Some(Cause::ServerError), 10), Entry::Free));
    assert!(health.calls_for_probe(&shop(9), at(10)));
    health.attempt(&shop(9), None, 11);
    assert!(!health.calls_for_probe(&shop(8), at(11)));
}

#[test]
fn other_nodes_are_followed_only_where_their_word_is_newer() {
    let mut health = opened_by(Cause::ServerError);
    let mut hear = |down, since| {
        health.merge(
            &ProviderHealth { down, since: at(since), ..ProviderHealth::default() },
            &healthy(),
            at(40),
        );
        health.entry(&healthy(), 40)
    };
    assert_eq!(hear(None, 5), Entry::Trial);
    assert_eq!(hear(None, 20), Entry::Free);
    assert_eq!(hear(Some(Cause::ServerError), 12), Entry::Free);
    assert_eq!(hear(Some(Cause::ServerError), 30), Entry::Trial);
}

#[test]
fn verdicts_are_provisional_from_the_eleventh_until_a_success() {
    let mut suspicion = Suspicion::default();
    let mut judge = |sender: Sender| suspicion.judge(&sender, Finality::Open, at(10), at(10));
    assert!((0..50).all(|_| !judge(Sender { has_worked: false, ..healthy() })), "an old export");
    assert!((0..10).all(|_| !judge(healthy())));
    assert!(judge(healthy()) && !judge(failing()));

    assert!(suspicion.retry(at(10), CALLER, at(19)).is_err());
    assert_eq!(suspicion.retry(at(10), CALLER, at(20)), Ok(Finality::Provisional));
    assert!(suspicion.retry(at(10), CALLER, at(39)).is_err());
    suspicion.worked(at(39), at(40));
    assert_eq!(suspicion.retry(at(10), Demand::Background, at(40)), Ok(Finality::Final));
    assert!(suspicion.judge(&healthy(), Finality::Open, at(38), at(41)), "it was sent before the success");
    assert!(!suspicion.judge(&healthy(), Finality::Open, at(41), at(41)));
}
