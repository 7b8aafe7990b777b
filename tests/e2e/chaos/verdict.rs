//! What must be true afterwards, by the providers' own records and the NATS stream.

use std::{collections::HashMap, fmt::Write};

use async_nats::jetstream::consumer::pull::OrderedConfig;
use futures_util::StreamExt;
use serde_json::Value;

use super::{
    faults::Saboteur,
    load::{Load, Tracked},
};
use crate::support::{Nats, eventually, in_time, text};

#[derive(Default)]
struct Tally {
    connections: usize,
    doubts: usize,
    recovered: usize,
    held: usize,
    lost: usize,
}

/// Returns a table of how connections fared under each contract.
pub async fn judge(load: &Load<'_>, saboteur: &Saboteur) -> String {
    let (mut tallies, mut generations) = (HashMap::<_, Tally>::new(), HashMap::new());
    let all = load.all.take();
    for tracked in &all {
        let generation =
            judge_connection(tracked, saboteur, tallies.entry(tracked.upstream).or_default()).await;
        generations.insert(tracked.connection.id.as_str(), generation);
    }
    assert_feed_is_whole(&saboteur.nats, generations).await;
    saboteur.cluster.nodes[0].home.run(&["verify"]).await.succeeded();

    let mut report = "contract  connections  doubts  recovered  held  lost\n".to_owned();
    for upstream in load.upstreams {
        let totals = upstream.provider.totals();
        assert_eq!(totals.revoked_grants, 0, "we cost users their grants at {}", upstream.name);
        assert!(upstream.name != "strict" || totals.replays == 0, "{totals:?}");
        let Tally { connections, doubts, recovered, held, lost } = tallies[upstream.name];
        writeln!(
            report,
            "{:8}  {connections:11}  {doubts:6}  {recovered:9}  {held:4}  {lost:4}",
            upstream.name
        )
        .unwrap();
    }
    report
}

/// Returns its last generation.
async fn judge_connection(tracked: &Tracked, saboteur: &Saboteur, tally: &mut Tally) -> u64 {
    let connection = &tracked.connection;
    connection.grant.heal();
    // Only an exchange proves that the ledger has the live token. A late answer may yet end a hold.
    let last = eventually("the connection to settle", async || {
        let reply = connection.refresh().await;
        let is_final = match reply.status {
            409 => explains_its_end(tracked, &connection.events().await, &saboteur.killed),
            status => status == 200,
        };
        is_final.then_some(reply)
    });
    let last = last.await;
    let (shown, events) = (connection.show().await, connection.events().await);
    match text(&shown["status"]) {
        "uncertain" => {
            assert!(
                ["strict", "refused"].contains(&tracked.upstream),
                "its contract has a way back: {shown}"
            );
            // It may have had others, from doubts that it recovered from.
            let open =
                format!("/v1/incidents?connection_id={}&kind=outcome_uncertain&status=open", connection.id);
            saboteur.cluster.api().list_of(1, &open).await;
            tally.held += 1;
        }
        "revoked" => {
            assert_eq!((tracked.upstream, text(&shown["revoked_reason"])), ("refused", "lost_rotation"));
            tally.lost += 1;
        }
        _ => assert_eq!(last.status, 200),
    }
    let changes = |from: &str, to: &[&str]| {
        let is_change =
            |pair: &&[Value]| (pair[0]["status"] == from) && to.contains(&text(&pair[1]["status"]));
        events.windows(2).filter(is_change).count()
    };
    tally.connections += 1;
    tally.doubts += changes("refreshing", &["uncertain"]);
    tally.recovered += changes("uncertain", &["active", "refreshing"]);

    let generation = shown["generation"].as_u64().unwrap();
    assert!(
        generation >= tracked.acknowledged.get(),
        "{} lost a generation that it had served",
        connection.id
    );
    generation
}

/// A connection may end only if the reply to its last token was dropped, or went to a process that was killed.
fn explains_its_end(tracked: &Tracked, events: &[Value], killed: &[String]) -> bool {
    let mut since_last_success = events.iter().rev().take_while(|event| event["type"] != "Succeeded");
    since_last_success.any(|event| match text(&event["type"]) {
        "Sent" => killed.iter().any(|node| event["node"] == **node),
        _ => event["cause"] == "connection_lost" && tracked.lost_replies.get() > 0,
    })
}

/// Every generation's first delivery must come, in order.
async fn assert_feed_is_whole(nats: &Nats, mut awaited: HashMap<&str, u64>) {
    awaited.retain(|_, last| *last > 1);
    let rotations =
        OrderedConfig { filter_subject: "token-ledger.*.rotated.*".to_owned(), ..OrderedConfig::default() };
    let mut messages =
        nats.stream().await.create_consumer(rotations).await.unwrap().messages().await.unwrap();
    let (mut passed, mut seen) = (0, HashMap::new());
    while !awaited.is_empty() {
        let message = in_time("the remaining rotations on NATS", messages.next()).await.unwrap().unwrap();
        let data = serde_json::from_slice::<Value>(&message.payload).unwrap()["data"].take();
        let (id, position) = (text(&data["connection_id"]), data["position"].as_u64().unwrap());
        if position > passed {
            passed = position;
            let generation = seen.entry(id.to_owned()).or_insert(1);
            *generation += 1;
            assert_eq!(data["generation"], *generation, "a rotation of {id} is missing or out of order");
            if awaited.get(id) == Some(generation) {
                awaited.remove(id);
            }
        }
    }
}
