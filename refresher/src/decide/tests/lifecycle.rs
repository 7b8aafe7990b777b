//! Logout, new authorizations, and tokens that callers bring.

use super::*;
use crate::{
    RevocationAnswer,
    decide::custody::{Custody, custody},
};

fn tell_provider(story: &mut Story, token: Fingerprint, answer: RevocationAnswer) {
    story.wait(story.due_in());
    assert_eq!(story.duty(), Some(Duty::RevokeAtProvider(token)));
    story.record([Event::RevocationSent { token, deadline: story.now + secs(30) }]);
    story.record(story.situation().conclude_revocation(token, answer));
}

#[test]
fn logout_wins_over_a_refresh_in_flight_whose_token_is_revoked_too() {
    let mut story = given(strict());
    let attempt = story.send(Why::Forced);
    story.log_out();
    tell_provider(&mut story, R1, RevocationAnswer::Confirmed);
    assert_eq!(story.connection.provider_revocation(), Some(RevocationStatus::Pending));
    story.succeed(attempt, R2);
    assert!(matches!(story.read(), Response::Refuse(Refusal::ReauthorizationRequired)));
    tell_provider(&mut story, R2, RevocationAnswer::Confirmed);
    assert_eq!(story.connection.provider_revocation(), Some(RevocationStatus::Confirmed));
    assert!(!story.connection.has_use_for(R1) && !story.connection.has_use_for(R2));
}

#[test]
fn a_revocation_that_keeps_failing_is_given_up() {
    let mut story = given(strict());
    story.log_out();
    for _ in 0..40 {
        tell_provider(&mut story, R1, RevocationAnswer::TryAgain { retry_after: None });
    }
    assert_eq!(
        (story.connection.provider_revocation(), story.duty()),
        (Some(RevocationStatus::Failed), None)
    );
}

#[test]
fn a_new_authorization_cancels_pending_revocations() {
    let mut story = given(strict());
    story.log_out();
    story.authorize(OTHER);
    assert_eq!((story.standing(), story.duty()), ((Status::Active, OTHER), None));
    assert_eq!(story.situation().conclude_revocation(R1, RevocationAnswer::Confirmed), None);
}

#[test]
fn a_new_authorization_ends_a_hold_and_discards_the_old_grants_late_token() {
    let mut story = given(strict());
    let attempt = story.stall();
    story.authorize(OTHER);
    assert_eq!((story.standing(), story.connection.generation.0), ((Status::Active, OTHER), 2));
    let events = story.situation().conclude(attempt, &Answer::Tokens(story.tokens(Some(R2))));
    assert!(matches!(events[..], [Event::LateAnswer { fate: Some(Fate::Discard), .. }]));
}

#[test]
fn the_old_grants_attempt_neither_blocks_a_new_authorization_nor_casts_doubt_on_it() {
    let mut story = given(strict());
    story.send(Why::Forced);
    story.authorize(OTHER);
    assert!(matches!(story.force(), Response::Send(_)));
    assert_eq!(story.sweep(), "Uncertain");
    assert_eq!(story.standing(), (Status::Active, OTHER));
}

#[test]
fn on_standby_nothing_is_sent_not_even_a_revocation() {
    let mut story = given(Contract { keep_alive: Some(LIFETIME), ..strict() });
    story.connection.standby = true;
    assert!(matches!((story.read(), story.force()), (Response::Serve, Response::Refuse(Refusal::Standby))));
    assert_eq!((story.sweep(), story.need()), ("Reassessed", "operator: standby".into()));
    assert_eq!(story.duty(), None);
    story.log_out();
    assert_eq!(story.duty(), None);
}

#[test]
fn custody_follows_a_token_from_held_to_replaced_or_ended() {
    let mut story = given(strict());
    assert_eq!(custody(&story.connection, R1), Custody::Holds);
    story.rotate_to(R2);
    story.refresh(DEAD);
    assert_eq!([R1, R2].map(|token| custody(&story.connection, token)), [Custody::Replaced, Custody::Ended]);
}

#[test]
fn deleting_releases_only_a_token_that_is_unspent_and_not_revoked() {
    let after_deleting = |revoke_at_provider, answer: Option<_>| {
        let mut story = given(strict());
        if let Some(answer) = answer {
            story.refresh(answer);
        }
        story.record(story.situation().erase(revoke_at_provider, Actor::Admin));
        custody(&story.connection, R1)
    };
    assert_eq!(after_deleting(false, None), Custody::Released);
    assert_eq!(after_deleting(false, Some(NEVER_SENT)), Custody::Released);
    assert_eq!(after_deleting(true, None), Custody::Ended);
    assert_eq!(after_deleting(false, Some(LOST)), Custody::Ended);
    assert_eq!(after_deleting(false, Some(DEAD)), Custody::Ended);
}
