use std::time::Duration;

use futures_util::future::join_all;

use super::*;

on_both_stores!(
    a_commit_reads_back_whole,
    of_commits_on_one_version_one_wins,
    a_name_belongs_to_one_connection_of_a_tenant,
    of_claims_on_one_token_one_wins,
    a_bad_append_fails_alone,
    events_cannot_be_changed,
    a_due_connection_is_taken_once_and_then_falls_due_again,
);

async fn a_commit_reads_back_whole(store: Store) {
    let ledger = store.open().await;
    let written = connect(&ledger, "mail").await;

    let other = store.afresh(&ledger).await;
    let read = other.find(&written.tenant, written.name.as_ref().unwrap()).await.unwrap().unwrap();

    assert_eq!((read.id, read.version, &read.state), (written.id, Version(1), &written.state));
    assert_eq!(tokens(&read), ["token of mail"]);
    let [event] = &all_events(&other).await[..] else { panic!("expected one event") };
    assert_eq!((event.position, event.event.tokens()), (Position(1), Some(&written.state.tokens)));
}

async fn of_commits_on_one_version_one_wins(store: Store) {
    let ledger = store.open().await;
    let first = connect(&ledger, "mail").await;
    let offered: Vec<_> = (0..20).map(|rival| format!("token {rival}")).collect();

    let results = join_all(offered.iter().map(|token| authorize(&ledger, &first, token))).await;

    let [winner] = &results.into_iter().flatten().collect::<Vec<_>>()[..] else {
        panic!("expected one winner")
    };
    let stored = store.afresh(&ledger).await.reread::<Connection>(first.id).await.unwrap();
    assert_eq!((stored.version, tokens(&stored)), (Version(2), tokens(winner)));
    assert_eq!(all_events(&ledger).await.len(), 2);
}

async fn a_name_belongs_to_one_connection_of_a_tenant(store: Store) {
    let ledger = store.open().await;
    let mut elsewhere = blank("mail");
    elsewhere.tenant = "north".parse().unwrap();
    let rivals = [blank("mail"), blank("mail"), elsewhere];

    let results = join_all(rivals.iter().map(|record| authorize(&ledger, record, "token"))).await;

    assert_eq!(results.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(all_events(&ledger).await.iter().map(|event| event.position.0).collect::<Vec<_>>(), [1, 2]);
}

async fn of_claims_on_one_token_one_wins(store: Store) {
    let ledger = store.open().await;
    let token = ledger.keyring().fingerprint(&Tenant::default(), "shared");
    let claims = ["a", "b", "c"].map(|name| {
        let mut draft = authorization(&ledger, &blank(name), "shared");
        draft.claim = Some(Claim { token, sightings: 0 });
        ledger.commit(draft)
    });

    let winners: Vec<_> = join_all(claims).await.into_iter().flat_map(Result::unwrap).collect();

    assert_eq!(winners.len(), 1);
    assert_eq!(ledger.sightings(token).await.unwrap(), [(winners[0].id, Version(1))]);
}

async fn a_bad_append_fails_alone(store: Store) {
    let ledger = store.open().await;
    let records = [connect(&ledger, "a").await, connect(&ledger, "b").await, connect(&ledger, "c").await];
    let stray = Sql::new(
        "INSERT INTO events (position, id, stream, version, at_ms, schema, anchor, anchor_tag, tenant, type, body, mac)
         SELECT -1, id, stream, 2, at_ms, schema, 0, 0, tenant, type, body, mac FROM events WHERE stream = ?",
    );
    ledger.store().write(stray.bind(records[1].id)).await.unwrap();

    let results =
        join_all(records.iter().map(|record| ledger.commit(authorization(&ledger, record, "next")))).await;

    assert!(matches!(results[..], [Ok(Ok(_)), Err(StoreError::Refused(_)), Ok(Ok(_))]));
    assert_eq!(all_events(&ledger).await.last().unwrap().position, Position(5));
}

async fn events_cannot_be_changed(store: Store) {
    let ledger = store.open().await;
    connect(&ledger, "mail").await;

    for change in ["UPDATE events SET body = '{}'", "DELETE FROM events"] {
        let error = ledger.store().write(Sql::new(change)).await.err().unwrap();
        assert!(error.to_string().contains("append-only"), "{error}");
    }
}

async fn a_due_connection_is_taken_once_and_then_falls_due_again(store: Store) {
    let ledger = store.open().await;
    let hour = Duration::from_secs(3600);
    let due = async |name, at| {
        let mut draft = authorization(&ledger, &blank(name), name);
        draft.due = at;
        ledger.commit(draft).await.unwrap().unwrap()
    };
    let overdue = due("overdue", Some(ledger.now() - hour)).await;
    due("later", Some(ledger.now() + hour)).await;
    due("never", None).await;

    assert_eq!(ledger.take_due(10, hour).await.unwrap(), [overdue.id]);
    assert_eq!(ledger.take_due(10, hour).await.unwrap(), []);
    ledger.reschedule(&overdue, Some(ledger.now() - hour)).await.unwrap();
    assert_eq!(ledger.take_due(10, hour).await.unwrap(), [overdue.id]);

    ledger.put_off(&overdue, ledger.now() - hour).await.unwrap();
    let urgent = due("urgent", Some(ledger.now() - hour / 2)).await;
    let backlog =
        [due("old", Some(ledger.now() - hour * 2)).await, due("older", Some(ledger.now() - hour * 3)).await];
    assert_eq!(ledger.take_due(1, hour).await.unwrap(), [urgent.id, backlog[1].id, overdue.id]);
    assert_eq!(ledger.take_due(1, hour).await.unwrap(), [backlog[0].id]);

    authorize(&ledger, &overdue, "newer").await.unwrap();
    ledger.reschedule(&overdue, Some(ledger.now() - hour)).await.unwrap();
    assert_eq!(ledger.take_due(10, hour).await.unwrap(), [], "a newer commit has the last word");
}
