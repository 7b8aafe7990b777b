//! A history of many pages, longer than one step of a search.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ledger::{Actor, Connection, Database, Event, Ledger, Location, Timestamp, TokenSet, Why};
use serde_json::{Value, json};

use super::{assert_has, run_json, trace};
use crate::support::{Cluster, Home, MASTER_KEY, Store, column};

const REFRESHES: u64 = 7000;
const HELD_UP: u64 = 34;

on_both_stores!(a_long_history_is_replayed_traced_and_searched);

/// Batches are ten seconds apart, except that one is dated like the 30th and was committed well after it.
fn time_of(batch: u64) -> Timestamp {
    let turn = if batch == HELD_UP { 30 } else { batch };
    "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(10 * turn)
}

async fn open_ledger(home: &Home) -> Ledger {
    let command = home.command(&[]);
    let url = command.get_envs().find(|(variable, _)| *variable == "TOKEN_LEDGER_DATABASE_URL");
    let location = match url.and_then(|(_, url)| url?.to_str()) {
        Some(url) => Location::Postgres(url.into()),
        None => Location::Sqlite(home.sqlite_file("")),
    };
    let master = BASE64_STANDARD.encode(MASTER_KEY).parse().unwrap();
    Ledger::open(Database::open_beside(&location).await.unwrap(), &master).await.unwrap()
}

/// Appends the events directly, since that many real exchanges would take minutes.
async fn lengthen(ledger: Ledger, id: &str) {
    let mut record = ledger.reread::<Connection>(id.parse().unwrap()).await.unwrap();
    // A draft has one time, so each holds a hundred refreshes.
    for batch in 0..REFRESHES / 100 {
        let at = time_of(batch);
        let mut draft = record.draft(at);
        for refresh in batch * 100..(batch + 1) * 100 {
            let token = draft.state().tokens.refresh.unwrap();
            let access = Some(ledger.keyring().fingerprint(&record.tenant, &format!("access-{refresh}")));
            draft.push(Event::Requested { by: Actor::System, why: Why::Ahead });
            draft.push(Event::Sent { node: ledger.node(), token, deadline: at, listen_until: at });
            let tokens = TokenSet { access, issued_at: at, ..TokenSet::default() };
            draft.push(Event::Succeeded {
                attempt: draft.version(),
                tokens,
                late: false,
                retry_at: None,
                keeps_dead: false,
            });
        }
        record = ledger.commit(draft).await.unwrap().unwrap();
    }
    ledger.close().await;
}

async fn a_long_history_is_replayed_traced_and_searched(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    cluster.nodes[0].terminate().await;
    lengthen(open_ledger(&cluster.nodes[0].home).await, &mail.id).await;
    cluster.nodes[0].restart().await;
    mail.post("/revoke").await.expect(200);
    let api = cluster.api();

    let last = mail.get(&format!("?version={}", 1 + 3 * REFRESHES)).await.expect(200);
    assert_has(&last, json!({ "status": "active", "generation": REFRESHES + 1 }));
    assert_has(
        &trace(api, "access-5000").await.expect(200),
        json!({ "generation": 5002, "fate": "superseded" }),
    );
    let lasting = trace(api, &mail.grant.tokens().refresh_token).await.expect(200);
    assert_eq!(
        (&lasting["send_count"], lasting["sends"].as_array().unwrap().len()),
        (&json!(REFRESHES), 100)
    );
    let timeline: Vec<Value> = run_json(&cluster, &["replay", "mail", "--limit", "2500"]).await;
    assert_eq!(column(&timeline, "version"), (1..=2500).collect::<Value>());

    let first_step = api.get("/v1/events?type=Revoked").await.expect(200);
    assert!(first_step["items"] == json!([]) && first_step["next"].is_string(), "{first_step}");
    let revoked: Vec<Value> = run_json(&cluster, &["replay", "--search", "--type", "Revoked"]).await;
    assert_eq!(column(&revoked, "name"), json!(["mail"]));

    let range =
        |from, to| format!("/v1/events?type=Sent&limit=1000&since={}&until={}", time_of(from), time_of(to));
    let late = api.get(&range(68, 69)).await.expect(200);
    assert_eq!(late["items"].as_array().unwrap().len(), 100, "the first step begins near that time");
    assert_eq!(api.get(&range(1, 2)).await.expect(200)["next"], json!(null), "and none goes far past it");
    let found = api.list(&range(30, 31)).await;
    assert_eq!((found.len(), &found[199]["generation"]), (200, &json!(HELD_UP * 100 + 100)));
}
