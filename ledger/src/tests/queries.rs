//! The filters that read an event's body, and so drop rows that the database has already counted against a limit.

use super::*;

on_both_stores!(a_success_that_carries_a_need_is_found_among_routine_ones);

#[tokio::test]
async fn a_damaged_routine_event_stops_no_reader_that_has_no_use_for_it() {
    let store = Store::sqlite();
    let ledger = store.open().await;
    refresh(&ledger, &connect(&ledger, "mail").await, Actor::System, Need::NOTHING).await;
    let triggers = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'events'";
    for trigger in ledger.store().all::<String>(Sql::new(triggers)).await.unwrap() {
        ledger.store().write(Sql::new("DROP TRIGGER").push(trigger.leak())).await.unwrap();
    }
    for damage in [
        "UPDATE events SET status = 'refreshinh' WHERE type = 'Sent'",
        "UPDATE events SET body = CAST(x'ff' AS TEXT) WHERE type = 'Succeeded'",
    ] {
        ledger.store().write(Sql::new(damage)).await.unwrap();
    }

    let span = Span { after: Position(0), through: Position(4) };
    let changes = ledger.connection_changes(span).await.unwrap();
    assert_eq!(changes.iter().map(|change| change.status).collect::<Vec<_>>(), [Status::Active; 2]);
    assert_eq!(ledger.refresh_outcomes(span).await.unwrap().len(), 1);
    let unusual = EventFilter::within(span, EventSet::WithoutRoutineOrNew);
    assert!(ledger.find_events(unusual, 10).await.unwrap().is_empty());
}

async fn refresh(ledger: &Ledger, record: &Stored, by: Actor, need: Need) -> Stored {
    let (mut draft, at) = (record.draft(ledger.now()), ledger.now());
    let token = record.state.tokens.refresh.unwrap();
    draft.push(Event::Requested { by, why: Why::Ahead });
    draft.push(Event::Sent { node: ledger.node(), token, deadline: at, listen_until: at });
    let (attempt, tokens) = (draft.version(), TokenSet::default());
    draft.push(Event::Succeeded { attempt, tokens, late: false, retry_at: None, keeps_dead: false });
    draft.assess(need);
    ledger.commit(draft).await.unwrap().unwrap()
}

async fn a_success_that_carries_a_need_is_found_among_routine_ones(store: Store) {
    let ledger = store.open().await;
    let mut record = connect(&ledger, "mail").await;
    for number in 1..=60 {
        let (by, need) = match number {
            30 => (Actor::Operator, Need::after(Cause::Refused)),
            _ => (Actor::System, Need::NOTHING),
        };
        record = refresh(&ledger, &record, by, need).await;
    }
    let unusual = EventFilter { set: EventSet::WithoutRoutineOrNew, ..EventFilter::default() };
    let versions = |events: Vec<Recorded>| events.iter().map(|event| event.version.0).collect::<Vec<_>>();

    // The 30th refresh brings the need, and the 31st ends it.
    assert_eq!(versions(ledger.find_events(unusual, 1).await.unwrap()), [91]);
    let all = ledger.find_events(unusual, 3).await.unwrap();
    assert_eq!(ledger.newest_event(unusual).await.unwrap(), Some((all[1].cursor(), all[1].at)));
    assert_eq!(versions(all), [91, 94]);
    let asked = ledger.search_events(EventFilter::default(), Some(Actor::Operator), None, 2).await;
    assert_eq!(versions(asked.unwrap()), [89]);
}
