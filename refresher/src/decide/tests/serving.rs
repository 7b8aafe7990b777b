//! When a token that nobody doubts is refreshed: for a caller, ahead of one, or to keep it alive.

use super::*;

#[test]
fn a_token_that_is_due_is_refreshed_first_unless_a_refresh_ahead_will_see_to_it() {
    let mut story = given(strict());
    story.now = story.situation().ahead_at().unwrap();
    assert!(matches!(story.read(), Response::Serve));
    story.wait(secs(1));
    assert!(matches!(story.read(), Response::Send(Why::Expiring)));
    story.send(Why::Ahead);
    assert!(matches!(story.read(), Response::Serve));
    story.now = story.connection.tokens.expires_at.unwrap() - secs(60);
    assert!(matches!(story.read(), Response::Wait));
}

#[test]
fn callers_wait_for_the_attempt_in_flight_and_share_its_token() {
    let mut story = given(strict());
    let want = Want { forced: true, ..story.want() };
    let attempt = story.send(Why::Forced);
    assert!(matches!(story.situation().respond(&want), Response::Wait));
    story.succeed(attempt, R2);
    assert!(matches!(story.situation().respond(&want), Response::Serve));
}

#[test]
fn neither_the_margin_nor_min_ttl_counts_for_more_than_half_a_lifetime() {
    let mut story = given(strict());
    story.refresh(Answer::Tokens(TokenSet {
        expires_at: Some(story.now + secs(10)),
        ..story.tokens(Some(R2))
    }));
    let want = Want { min_ttl: LIFETIME, ..story.want() };
    story.wait(secs(4));
    assert!(matches!(story.situation().respond(&want), Response::Serve));
    story.wait(secs(1));
    assert!(matches!(story.situation().respond(&want), Response::Send(_)));
}

#[test]
fn one_request_causes_one_exchange() {
    let mut story = given(strict());
    let want = Want { forced: true, has_exchanged: true, ..story.want() };
    story.refresh(Answer::refused(Cause::Unreachable));
    story.wait(secs(5));
    assert!(matches!(
        story.situation().respond(&want),
        Response::Refuse(Refusal::ProviderUnavailable { .. })
    ));
}

#[test]
fn a_demand_for_a_nonce_is_met_at_once_but_only_once() {
    let mut story = given(strict());
    let want = Want { forced: true, has_exchanged: true, ..story.want() };
    story.refresh(Answer::refused(Cause::NonceRequired));
    assert!(matches!(story.situation().respond(&want), Response::Send(_)));
    story.refresh(Answer::refused(Cause::NonceRequired));
    assert!(matches!(story.situation().respond(&want), Response::Refuse(_)));
}

#[test]
fn a_token_in_use_is_refreshed_before_a_caller_would_wait_unless_it_is_in_doubt() {
    let mut story = given(strict());
    let ahead = story.situation().ahead_at().unwrap().since(story.now);
    story.wait(ahead);
    assert!(ahead > LIFETIME / 2 && matches!(story.read(), Response::Serve));
    story.refresh(LOST);
    assert_eq!(story.situation().ahead_at(), None);
}

#[test]
fn connections_imported_together_are_kept_alive_at_different_times() {
    let period = Duration::from_hours(100);
    let mut per_hour = [0; 100];
    for byte in 0..=u8::MAX {
        let mut story = given(Contract { keep_alive: Some(period), ..strict() });
        story.connection.tokens.access = Some(Fingerprint([byte; 16]));
        per_hour[story.due_in().as_secs() as usize / 3600] += 1;
        let attempt = story.resend(Why::KeepAlive);
        story.succeed(attempt, None);
        assert!((period * 79 / 100..=period).contains(&story.due_in()));
    }
    assert!(per_hour.iter().all(|count| *count <= 6), "{per_hour:?}");
}

#[test]
fn the_owner_is_warned_once_before_an_absolute_limit() {
    let days = |count: u64| Duration::from_hours(24 * count);
    for (limit, notice) in [(days(100), days(14)), (days(8), days(2))] {
        let mut story = given(Contract { max_lifetime: Some(limit), ..strict() });
        story.rotate_to(R2);
        assert_eq!((story.due_in(), story.sweep()), (limit - notice, "ExpiryNeared"));
        assert_eq!(story.duty(), None);
    }
}

#[test]
fn a_first_read_is_recorded_and_the_token_must_still_be_good_after_that() {
    let mut story = given(strict());
    let first = Want { by: Actor::Operator, ..story.want() };
    assert!(matches!(story.situation().respond(&first), Response::RecordDelivery));

    let kept = Want { kept_delivery: Some(story.connection.generation), ..first };
    assert!(matches!(story.situation().respond(&kept), Response::Serve));
    story.wait(LIFETIME);
    assert!(matches!(story.situation().respond_despite(&kept, Refusal::SpoolFull), Response::Refuse(_)));
}
