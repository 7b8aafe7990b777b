//! Answers that come after their deadline, or after another attempt's.

use super::*;
use crate::decide::{AttemptResult, Channel, Offered, Run, Settings, intake};

/// The first attempt on `R1` is unanswered, and a resend has brought `R2`.
fn overtaken() -> (Story, AttemptId) {
    let mut story = given(with_grace());
    let first = story.stall();
    story.rotate_to(R2);
    (story, first)
}

#[test]
fn a_late_token_ends_a_hold() {
    let mut story = given(strict());
    let attempt = story.stall();
    story.wait(LIFETIME);
    assert_eq!(story.succeed(attempt, R2), ["Succeeded"]);
    assert_eq!(story.standing(), (Status::Active, R2));
}

#[test]
fn a_second_success_is_a_spare_that_is_tried_once_if_the_first_is_dead() {
    let (mut story, first) = overtaken();
    story.succeed(first, OTHER);
    assert!(story.standing() == (Status::Active, R2) && story.connection.has_use_for(OTHER));
    assert_eq!(story.refresh(DEAD), ["Failed", "SpareTaken"]);
    assert_eq!(story.standing(), (Status::Active, OTHER));
    let attempt = story.resend(Why::Spare);
    assert_eq!(story.answer(attempt, DEAD), ["Revoked"]);
}

#[test]
fn a_spare_is_destroyed_once_the_current_token_has_worked() {
    let (mut story, first) = overtaken();
    story.succeed(first, OTHER);
    story.rotate_to(R3);
    assert!(!story.connection.has_use_for(OTHER));
}

#[test]
fn a_successor_that_came_before_and_is_spent_is_no_spare() {
    let (mut story, first) = overtaken();
    story.rotate_to(R3);
    assert_eq!(story.succeed(first, R2), ["LateAnswer"]);
    assert!(!story.connection.has_use_for(R2));
}

#[test]
fn a_successor_that_came_before_and_is_spent_revives_nothing() {
    let (mut story, first) = overtaken();
    story.rotate_to(R3);
    story.refresh(DEAD);
    story.succeed(first, R2);
    assert_eq!(story.connection.status(), Status::Revoked);
}

#[test]
fn a_late_error_never_touches_a_newer_generation() {
    for answer in [DEAD, Answer::Dead { reused: true }, LOST, NEVER_SENT] {
        let (mut story, first) = overtaken();
        assert_eq!(story.answer(first, answer).len(), 1);
        assert_eq!((story.standing(), story.connection.backoff), ((Status::Active, R2), None));
    }
}

/// The first attempt on `R1` is unanswered, and a resend has been told that the grant is dead.
fn rejected() -> (Story, AttemptId) {
    let mut story = given(with_reuse(Reuse::Refused));
    let first = story.stall();
    assert_eq!(story.refresh(DEAD), ["Uncertain"]);
    (story, first)
}

#[test]
fn a_dead_grant_concludes_nothing_while_an_earlier_attempt_may_answer() {
    let (mut story, first) = rejected();
    story.succeed(first, R2);
    assert_eq!(story.standing(), (Status::Active, R2));
}

#[test]
fn it_concludes_when_that_attempt_stays_silent_yet_a_later_token_revives_it() {
    let (mut story, first) = rejected();
    assert_eq!((story.due_in(), story.sweep()), (secs(120), "Revoked"));
    assert_eq!(story.connection.revoked, Some(RevokeReason::LostRotation));
    story.succeed(first, R2);
    assert_eq!(story.standing(), (Status::Active, R2));
}

#[test]
fn a_token_handed_back_late_is_still_dead_if_a_later_send_found_it_so() {
    let (mut story, first) = rejected();
    story.succeed(first, R1);
    assert_eq!(story.sweep(), "Revoked");
}

#[test]
fn a_token_handed_back_late_says_nothing_of_a_later_send() {
    let mut story = given(with_grace());
    let first = story.stall();
    story.refresh(LOST);
    story.wait(secs(30));
    assert_eq!(story.succeed(first, R1), ["Succeeded"]);
    assert!(story.is_held());
}

#[test]
fn a_token_handed_back_lifts_the_doubt_of_earlier_sends() {
    let mut story = given(with_grace());
    story.stall();
    story.rotate_to(None);
    assert_eq!(story.standing(), (Status::Active, R1));
}

#[test]
fn two_attempts_that_both_get_the_token_back_leave_no_doubt() {
    let mut story = given(with_grace());
    let (first, second) = (story.stall(), story.send(Why::InsideGrace));
    story.succeed(first, None);
    assert_eq!(story.succeed(second, None), ["Succeeded"]);
    assert_eq!(story.standing(), (Status::Active, R1));
}

#[test]
fn doubt_can_be_withdrawn_after_the_token_was_handed_back_to_an_earlier_attempt() {
    let mut story = given(with_grace());
    let (first, second) = (story.stall(), story.send(Why::InsideGrace));
    story.succeed(first, None);
    story.sweep();
    story.answer(second, NEVER_SENT);
    assert_eq!(story.standing(), (Status::Active, R1));
}

#[test]
fn a_token_handed_back_between_two_lapses_is_in_doubt_for_the_later_one_alone() {
    let mut story = given(with_reuse(Reuse::Refused));
    let (_, second, third) = (story.stall(), story.stall(), story.stall());
    story.succeed(second, R1);
    assert_eq!(story.standing(), (Status::Uncertain, R1));
    story.answer(third, NEVER_SENT);
    assert_eq!(story.standing(), (Status::Active, R1));
}

#[test]
fn a_late_successor_is_kept_across_an_amendment() {
    let mut story = given(with_grace());
    let first = story.stall();
    story.rotate_to(None);
    story.authorize(R1);
    story.succeed(first, R2);
    assert_eq!(story.standing(), (Status::Active, R2));
}

#[test]
fn a_late_token_is_a_spare_even_if_the_current_one_was_stored_again_meanwhile() {
    let mut story = given(with_reuse(Reuse::Harmless));
    let slow = story.stall();
    let resend = story.resend(Why::ReuseHarmless);
    story.succeed(resend, R2);
    story.authorize(R2);

    assert_eq!(story.succeed(slow, R3), ["LateAnswer"]);
    assert_eq!(story.connection.spares, [R3]);
}

#[test]
fn a_late_token_that_revives_a_grant_destroys_none_that_was_called_dead() {
    let mut story = given(with_reuse(Reuse::Harmless));
    let slow = story.stall();
    let resend = story.resend(Why::ReuseHarmless);
    story.succeed(resend, R2);
    story.refresh(DEAD);

    story.succeed(slow, R3);
    assert_eq!(story.standing(), (Status::Active, R3));
    assert!(refuses_to_store_again(&story, R3));
    story.refresh(DEAD);
    assert!(story.connection.has_use_for(R2) && story.connection.revoked.is_some());
}

fn refuses_to_store_again(story: &Story, token: Fingerprint) -> bool {
    let (settings, channel) = (Settings::Details, Channel::Put);
    let put = Offered {
        refresh: Some(token),
        access: None,
        expires_at: None,
        settings,
        is_placeholder: false,
        channel,
    };
    matches!(intake(&story.connection, &put), Err(Refusal::TokenAlreadySpent))
}

#[test]
fn a_put_does_not_end_the_lease_of_a_resend_that_a_late_token_has_overtaken() {
    let mut story = given(with_reuse(Reuse::Harmless));
    let slow = story.stall();
    let resend = story.resend(Why::ReuseHarmless);
    story.succeed(slow, R2);
    assert!(refuses_to_store_again(&story, R2));

    story.answer(resend, NEVER_SENT);
    assert!(!refuses_to_store_again(&story, R2));
}

#[test]
fn a_spooled_token_is_in_doubt_if_the_ledger_was_rewound_after_its_send() {
    let mut story = given(strict());
    let attempt = story.stall();
    let ledger::Attempt { node, sent_at, .. } = *story.connection.attempt(attempt).unwrap();
    let answer = Answer::Tokens(story.tokens(Some(R2)));
    let result = AttemptResult {
        connection: ledger::ConnectionId::generate(),
        attempt,
        node,
        origin: Some(R1),
        answer,
    };
    let save = |run, rewound_at| {
        story.situation().save(&result, run, rewound_at).iter().map(Event::name).collect::<Vec<_>>()
    };

    assert_eq!(save(Run::Earlier, Some(story.now)), ["Succeeded", "Doubted"]);
    assert_eq!(save(Run::Earlier, Some(sent_at - secs(1))), ["Succeeded"]);
    assert_eq!(save(Run::Earlier, None), ["Succeeded"]);
    assert_eq!(save(Run::This, Some(story.now)), ["Succeeded"]);
}

#[test]
fn each_resend_of_a_dead_grant_tries_every_token_that_is_kept() {
    let mut story = given(with_reuse(Reuse::Harmless));
    let slow = story.stall();
    let resend = story.resend(Why::ReuseHarmless);
    story.succeed(resend, R2);
    story.succeed(slow, R3);
    (0..2).for_each(|_| drop(story.refresh(DEAD)));

    for order in [[R3, R2], [R2, R3]] {
        story.allow_resend();
        for token in order {
            let attempt = story.resend(Why::Operator);
            assert_eq!(story.standing(), (Status::Revoked, token));
            story.answer(attempt, DEAD);
        }
    }
}
