//! Which connections an incident covers.

use super::*;
use crate::decide::{Outage, Symptom};

fn open(symptom: Symptom, at: Timestamp) -> Outage {
    Outage { symptom, began_at: None, opened_at: at, updated_at: at, resolved_at: None }
}

fn resolved(symptom: Symptom, at: Timestamp) -> Outage {
    Outage { resolved_at: Some(at), ..open(symptom, at) }
}

/// A connection whose refresh got this answer an hour ago, and the time of that.
fn an_hour_after(answer: Answer<TokenSet>) -> (Story, Timestamp) {
    let mut story = given(strict());
    let then = story.now;
    story.refresh(answer);
    story.wait(secs(3600));
    (story, then)
}

#[test]
fn an_outage_covers_replies_lost_during_it_or_just_before_its_incident() {
    let (story, lost_at) = an_hour_after(LOST);
    let covers = |outage: Outage| outage.covers(story.situation());

    assert!(covers(open(Symptom::LostReplies, lost_at + secs(300))));
    assert!(!covers(open(Symptom::LostReplies, story.now)));
    assert!(covers(Outage { began_at: Some(lost_at), ..open(Symptom::LostReplies, story.now) }));
    assert!(!covers(resolved(Symptom::LostReplies, lost_at - secs(1))));
    assert!(!open(Symptom::LostReplies, lost_at).covers(given(strict()).situation()));
}

#[test]
fn a_burst_covers_only_grants_called_dead_until_its_last_update() {
    let (story, died_at) = an_hour_after(DEAD);
    let covers = |opened_at| open(Symptom::DeadGrantBurst, opened_at).covers(story.situation());

    assert_eq!([died_at - secs(1), died_at, story.now].map(covers), [false, true, false]);
    assert!(!open(Symptom::DeadGrantBurst, died_at).covers(an_hour_after(LOST).0.situation()));
}

#[test]
fn a_connections_resolved_incident_does_not_cover_its_later_trouble() {
    for (symptom, answer) in [(Symptom::DeadGrant, DEAD), (Symptom::RefusedRefreshes, LOST)] {
        let (story, then) = an_hour_after(answer);
        assert!(open(symptom, then).covers(story.situation()));
        assert!(!resolved(symptom, then - secs(1)).covers(story.situation()));
    }
}
