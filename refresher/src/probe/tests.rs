//! Whole trials against models of providers, with no I/O and a clock that jumps.

use std::time::Duration;

use ledger::Cause;

use super::{
    Findings, OldAccessToken, Step, StopReason, Support, Trial,
    trial::{Check, Exchange, Outcome},
};
use crate::{Contract, Reuse};

const MAX_WAIT: Duration = secs(120);
const DEAD: Outcome = Outcome::Rejected(Cause::DeadGrant);

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// What a provider does with a spent token.
#[derive(Clone, Copy)]
enum Verdict {
    Answer(Outcome),
    /// It gives this answer, and the grant ends that much later.
    Revoke(Outcome, Duration),
}

const FORGIVE: Verdict = Verdict::Answer(Outcome::NewSuccessor);
const REFUSE: Verdict = Verdict::Answer(DEAD);
const REVOKE: Verdict = Verdict::Revoke(DEAD, Duration::ZERO);

#[derive(Clone, Copy)]
struct Resend {
    since_first_use: Duration,
    since_last_use: Duration,
    /// Counts this token's resends, from 1.
    number: u32,
}

struct Model {
    judge: Box<dyn Fn(Resend) -> Verdict>,
    /// The answers to unspent tokens. The last is repeated.
    refreshes: Vec<Outcome>,
    /// Each way.
    latency: Duration,
    checks: Vec<Option<bool>>,
    expires_in: Option<Duration>,
    /// This exchange gets a 5xx, counting from 0.
    outage_at: Option<usize>,
}

fn provider(judge: impl Fn(Resend) -> Verdict + 'static) -> Model {
    Model {
        judge: Box::new(judge),
        refreshes: vec![Outcome::NewSuccessor],
        latency: Duration::from_millis(50),
        checks: Vec::new(),
        expires_in: Some(secs(3600)),
        outage_at: None,
    }
}

fn window(length: Duration, afterwards: Verdict) -> Model {
    provider(move |resend| if resend.since_first_use < length { FORGIVE } else { afterwards })
}

impl Model {
    fn probe(&self) -> Findings {
        let mut trial = Trial::new(MAX_WAIT);
        let (mut now, mut first_use, mut last_use) = (Duration::ZERO, Duration::ZERO, Duration::ZERO);
        let (mut exchanges, mut refreshes, mut resends, mut ends_at) = (0, 0, 0, Duration::MAX);
        while let Some(step) = trial.next_step() {
            let (Step::Refresh { at } | Step::Resend { at }) = step else {
                let works = self.checks.get(trial.checks.len()).copied().flatten();
                trial.observe_check(Check { works, answered_at: now });
                continue;
            };
            let is_resend = matches!(step, Step::Resend { .. });
            let sent_at = now.max(at);
            let arrival = sent_at + self.latency;
            let outcome = if self.outage_at == Some(exchanges) {
                Outcome::Unclear(Cause::ServerError)
            } else if ends_at <= arrival {
                DEAD
            } else if is_resend {
                resends += 1;
                let (since_first_use, since_last_use) = (arrival - first_use, arrival - last_use);
                match (self.judge)(Resend { since_first_use, since_last_use, number: resends }) {
                    Verdict::Answer(outcome) => outcome,
                    Verdict::Revoke(outcome, lag) => {
                        ends_at = ends_at.min(arrival + lag);
                        outcome
                    }
                }
            } else {
                (first_use, resends, refreshes) = (arrival, 0, refreshes + 1);
                self.refreshes[refreshes.min(self.refreshes.len()) - 1]
            };
            (now, last_use, exchanges) = (arrival + self.latency, arrival, exchanges + 1);
            let exchange = Exchange { outcome, sent_at, answered_at: now, expires_in: self.expires_in };
            if is_resend { trial.observe_resend(exchange) } else { trial.observe_refresh(exchange) }
        }
        assert!(now <= trial.longest_duration() + self.latency * 2 * exchanges as u32);
        trial.findings()
    }

    /// `reuse`, `grace` in seconds, and `grace_resends`.
    fn settings(&self) -> (Reuse, Option<u64>, u32) {
        let advice = self.probe().advice();
        (advice.reuse, advice.grace.map(|grace| grace.as_secs()), advice.grace_resends)
    }
}

const STRICT: (Reuse, Option<u64>, u32) = (Reuse::Revokes, None, 1);

#[test]
fn a_strict_provider_is_found_to_revoke() {
    let findings = provider(|_| REVOKE).probe();
    assert_eq!(
        (findings.rotates, findings.reuse, findings.stopped_by),
        (Some(true), Some(Reuse::Revokes), None)
    );
    assert_eq!(provider(|_| REVOKE).settings(), STRICT);
}

#[test]
fn reuse_is_called_refused_only_if_the_grant_outlives_all_that_a_server_would_do() {
    assert_eq!(provider(|_| REFUSE).settings(), (Reuse::Refused, None, 1));

    let lagging = provider(|_| Verdict::Revoke(DEAD, secs(100)));
    let only_when_late = provider(|resend| if resend.since_first_use < secs(10) { REFUSE } else { REVOKE });
    let only_when_repeated = provider(|resend| if resend.number < 4 { REFUSE } else { REVOKE });
    let late_and_lagging =
        provider(
            |resend| {
                if resend.since_first_use < secs(10) { REFUSE } else { Verdict::Revoke(DEAD, secs(100)) }
            },
        );
    for model in [lagging, only_when_late, only_when_repeated, late_and_lagging] {
        assert_eq!(model.probe().reuse, Some(Reuse::Revokes));
    }
}

#[test]
fn a_window_is_found_with_what_follows_it() {
    assert_eq!(window(secs(30), REVOKE).settings(), (Reuse::Revokes, Some(20), 1));
    assert_eq!(window(secs(60), REFUSE).settings(), (Reuse::Refused, Some(40), 1));
    assert_eq!(window(secs(120), REVOKE).settings(), (Reuse::Revokes, Some(40), 1));
    assert_eq!(window(secs(2), REVOKE).settings(), STRICT);
}

#[test]
fn no_advice_promises_more_than_the_provider_gives() {
    for length in (0..140).map(secs) {
        for (limit, latency) in [(1, 0), (2, 400), (3, 50), (9, 3_000)] {
            for is_renewed_by_use in [false, true] {
                let judge = move |resend: Resend| {
                    let age = if is_renewed_by_use { resend.since_last_use } else { resend.since_first_use };
                    if age < length && resend.number <= limit { FORGIVE } else { REVOKE }
                };
                let advice =
                    Model { latency: Duration::from_millis(latency), ..provider(judge) }.probe().advice();
                assert_eq!(advice.reuse, Reuse::Revokes);
                assert!(advice.grace.is_none_or(|grace| grace + secs(1) <= length), "{length:?}: {advice:?}");
                assert!(advice.grace_resends <= limit);
            }
        }
    }
}

#[test]
fn a_token_that_is_always_accepted_gives_grace_and_not_harmless() {
    let model = provider(|_| Verdict::Answer(Outcome::SameSuccessor));
    assert_eq!(model.settings(), (Reuse::Revokes, Some(96), 4));
    let findings = model.probe();
    assert!(findings.reuse.is_none() && findings.advice().may_be_harmless);
    assert!(findings.accepted_resends.unwrap().repeats_successor);
}

#[test]
fn counted_forgiveness_is_not_mistaken_for_a_window_or_for_its_end() {
    let counted =
        |limit, beyond| provider(move |resend| if resend.number <= limit { FORGIVE } else { beyond });
    assert_eq!(counted(1, REVOKE).settings(), (Reuse::Revokes, Some(40), 1));
    assert_eq!(counted(2, REFUSE).settings(), (Reuse::Revokes, Some(96), 2));
    assert!(!counted(2, REFUSE).probe().advice().may_be_harmless);
}

#[test]
fn an_accepted_resend_counts_only_if_it_brings_a_token_that_works() {
    let poisoned = Verdict::Revoke(Outcome::NewSuccessor, Duration::ZERO);
    assert_eq!(provider(move |_| poisoned).settings(), STRICT);
    assert_eq!(window(secs(30), poisoned).settings(), STRICT);

    let bare = provider(|_| Verdict::Answer(Outcome::NoSuccessor));
    assert_eq!((bare.settings(), bare.probe().stopped_by), (STRICT, Some(StopReason::NoSuccessor)));
}

#[test]
fn a_window_counts_only_from_its_start() {
    let model = provider(|resend| if resend.since_first_use < secs(1) { REFUSE } else { FORGIVE });
    assert_eq!(model.settings(), STRICT);
}

#[test]
fn a_window_that_would_leave_no_time_to_connect_is_not_used() {
    assert_eq!(window(secs(6), REVOKE).settings(), (Reuse::Revokes, Some(3), 1));
    assert_eq!(Model { latency: Duration::from_millis(400), ..window(secs(6), REVOKE) }.settings(), STRICT);
}

#[test]
fn no_rotation_is_never_harmless() {
    let rotating = |refreshes: &[Outcome]| Model { refreshes: refreshes.into(), ..provider(|_| REVOKE) };
    let (kept, rotated) = (Outcome::NoSuccessor, Outcome::NewSuccessor);
    let findings = rotating(&[kept]).probe();
    assert_eq!((findings.rotates, rotating(&[kept]).settings()), (Some(false), STRICT));
    assert!(findings.advice().may_be_harmless);

    assert_eq!(rotating(&[kept, rotated]).probe().reuse, Some(Reuse::Revokes));
    assert_eq!(rotating(&[rotated, kept]).probe().stopped_by, Some(StopReason::RotatesSometimes));
    let single_use = rotating(&[kept, DEAD]).probe();
    assert_eq!(
        (single_use.rotates, single_use.stopped_by),
        (None, Some(StopReason::Rejected(Cause::DeadGrant)))
    );
}

#[test]
fn an_unclear_answer_anywhere_leaves_reuse_unknown_and_adds_no_grace() {
    // The warm-up, five rounds of two, the last round of five, and the refresh after it.
    let graces = [0, 0, 0, 0, 0, 0, 3, 3, 6, 6, 20, 20, 20, 20, 20, 20, 20];
    for (outage_at, grace) in graces.into_iter().enumerate() {
        let findings = Model { outage_at: Some(outage_at), ..window(secs(30), REFUSE) }.probe();
        let advice = findings.advice();
        assert_eq!(
            (findings.reuse, findings.stopped_by),
            (None, Some(StopReason::Unclear(Cause::ServerError)))
        );
        assert_eq!(advice.grace.unwrap_or_default(), secs(grace), "{outage_at}");
        assert!(advice.reuse == Reuse::Revokes && !advice.may_be_harmless);
    }
}

#[test]
fn an_unfinished_trial_says_so() {
    let findings = Trial::new(MAX_WAIT).findings();
    assert_eq!(findings, Findings { stopped_by: Some(StopReason::Interrupted), ..Findings::default() });
    assert!(!findings.advice().may_be_harmless);
}

#[test]
fn the_old_access_token_ends_only_if_all_three_checks_agree() {
    let (yes, no) = (Some(true), Some(false));
    let model = |checks: &[Option<bool>]| Model { checks: checks.into(), ..provider(|_| REVOKE) };
    assert_eq!(model(&[yes, no, yes]).probe().old_access_token, Some(OldAccessToken::Ends));
    assert_eq!(model(&[yes, yes, yes]).probe().old_access_token, Some(OldAccessToken::Lives));
    for checks in [[no, no, yes], [None, no, yes], [yes, None, yes], [yes, no, no], [yes, no, None]] {
        assert_eq!(model(&checks).probe().old_access_token, None, "{checks:?}");
    }
    let short_lived = Model { expires_in: Some(secs(2)), ..model(&[yes, no, yes]) };
    assert_eq!(short_lived.probe().old_access_token, None);
}

#[test]
fn a_present_setting_is_contradicted_only_by_what_was_seen() {
    let present = Contract { reuse: Reuse::Refused, grace: Some(secs(600)), ..Contract::default() };
    let both = |support| [("reuse", support), ("grace", support)];
    assert_eq!(window(secs(30), REVOKE).probe().review(&present), both(Support::Contradicted));
    assert_eq!(window(secs(600), REFUSE).probe().review(&present), both(Support::Unconfirmed));
    assert_eq!(provider(|_| REFUSE).probe().review(&Contract::default()), []);
}
