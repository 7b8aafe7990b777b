//! A connection with a long history against a new one, for a lone caller.

use std::{
    slice,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{
    figure::Figure,
    http::Request,
    load::{self, Latencies, Outcome, Until},
    options::Options,
    stack::{Connection, Stack},
};

/// `Requested`, `Sent` and `Succeeded`.
const EVENTS_PER_REFRESH: usize = 3;
const TURNS: usize = 15;

pub async fn history(mut stack: Stack, options: &Options) -> Result<Vec<Figure>> {
    let pair = stack.connect(2).await?;
    let (new, old) = (&pair[0], &pair[1]);
    load::refreshes(
        &stack,
        slice::from_ref(old),
        Until::Rounds(options.history.div_ceil(EVENTS_PER_REFRESH)),
    )
    .await?;
    stack.settle().await?;
    let events =
        stack.get(&old.path("")).await?["version"].as_f64().context("a connection has no version")?;
    let mut figures = vec![Figure::new("history", events, "events").at_least(options.history as f64)];

    // The old connection's state must now come from the store.
    stack.restart().await?;
    for (age, connection) in [("new", new), ("old", old)] {
        let first = load::reads(&stack, slice::from_ref(connection), Until::Rounds(1)).await?;
        figures.push(Figure::millis(
            format!("first read after a restart, {age}"),
            first.latencies.percentile(50),
        ));
    }
    let read = async |one: &[Connection]| load::reads(&stack, one, Until::Rounds(200)).await;
    let refresh = async |one: &[Connection]| Ok(load::refreshes(&stack, one, Until::Rounds(20)).await?.0);
    figures.extend(compare("read", new, old, read).await?);
    figures.extend(compare("refresh", new, old, refresh).await?);
    figures.extend(forensics(&stack, old, events).await?);
    Ok(figures)
}

/// The two questions that fold a whole history.
async fn forensics(stack: &Stack, old: &Connection, version: f64) -> Result<[Figure; 2]> {
    let asked = Instant::now();
    let past = stack.get(&old.path(&format!("?version={version}"))).await?;
    ensure!(past["version"].as_f64() == Some(version), "the state at a version is of another");
    let replayed = Figure::millis("the state at a version, old", asked.elapsed());

    let token = json!({ "token": old.grant.tokens().access_token });
    let (request, asked) =
        (Request::new("POST", "/v1/trace", &stack.admin_key, Some(&token)), Instant::now());
    ensure!(
        stack.node.client().await?.call(&request).await?.ok()?.contains(&old.name),
        "a trace found nothing"
    );
    Ok([replayed, Figure::millis("trace, old", asked.elapsed())])
}

/// The two take turns, so that the machine's drift falls on both.
async fn compare(
    name: &str,
    new: &Connection,
    old: &Connection,
    load: impl AsyncFn(&[Connection]) -> Result<Outcome>,
) -> Result<[Figure; 3]> {
    let mut medians: [Vec<Duration>; 2] = Default::default();
    for _ in 0..TURNS {
        for (medians, connection) in medians.iter_mut().zip([new, old]) {
            medians.push(load(slice::from_ref(connection)).await?.latencies.percentile(50));
        }
    }
    let [new, old] = medians.map(|medians| Latencies::new(medians).percentile(50));
    Ok([
        Figure::millis(format!("{name}, new"), new),
        Figure::millis(format!("{name}, old"), old),
        Figure::new(format!("time to {name}, old against new"), old.div_duration_f64(new), "×").under(1.1),
    ])
}
