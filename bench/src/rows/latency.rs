//! How soon others learn of a rotation. A commit cannot be seen from outside, so each clock starts before it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::{
    figure::Figure,
    http::Client,
    load::{self, Exchanges, Latencies, Until, expect_token},
    node::Node,
    options::Options,
    process::TIMEOUT,
    stack::{Connection, Stack},
};

const WAITS_PER_SECOND: usize = 25;
const FEED_RATE: u32 = 500;

/// One wait at a time, so that no other traffic wakes the waiter's node. SQLite has only the one node.
pub async fn waiter(mut stack: Stack, options: &Options) -> Result<Vec<Figure>> {
    let connections = stack.connect(options.seconds * WAITS_PER_SECOND).await?;
    let home = stack.home.sibling()?;
    let other = if stack.postgres.is_some() { Some(Node::start(&home).await?) } else { None };
    let mut winner = stack.node.client().await?;
    let mut waiter = other.as_ref().unwrap_or(&stack.node).client().await?;

    let (exchanges, mut waits) = (Exchanges::from_now(&stack), Vec::new());
    for connection in &connections {
        let waiting = timeout(TIMEOUT, wait(&stack, connection, &mut winner, &mut waiter));
        waits.push(waiting.await.context("the server stopped answering")??);
    }
    exchanges.expect(connections.len())?;
    let place = if other.is_some() { "another" } else { "the same" };
    Ok(percentiles(&format!("provider's reply to a waiter on {place} node"), &Latencies::new(waits), 25.0))
}

async fn wait(
    stack: &Stack,
    connection: &Connection,
    winner: &mut Client,
    waiter: &mut Client,
) -> Result<Duration> {
    let request = stack.request("POST", &connection.path("/refresh"), Some(&json!({ "generation": 1 })));
    let gate = connection.grant.hold_reply();
    let refresh = async |client: &mut Client| {
        expect_token(&client.call(&request).await?, &connection.grant.tokens().access_token)?;
        anyhow::Ok(Instant::now())
    };
    let waiting = async {
        gate.arrived().await;
        refresh(waiter).await
    };
    let releasing = async {
        gate.arrived().await;
        // Random, so as not to fall in step with a node that polls.
        sleep(Duration::from_millis(rand::random_range(10..50))).await;
        gate.release();
        Ok(Instant::now())
    };
    let (_, answered, released) = tokio::try_join!(refresh(winner), waiting, releasing)?;
    Ok(answered - released)
}

pub async fn feed(mut stack: Stack, options: &Options) -> Result<Vec<Figure>> {
    let connections = stack.connect(options.connections.min(options.seconds * FEED_RATE as usize)).await?;
    let until = Until::ElapsedAt { duration: options.duration(), per_second: FEED_RATE };
    let (outcome, delays) = load::refreshes(&stack, &connections, until).await?;
    let mut figures = percentiles("request to NATS subscriber", &delays, 50.0);
    figures.push(Figure::new("refreshes", outcome.per_second(), "/s").at_least(f64::from(FEED_RATE) * 0.98));
    Ok(figures)
}

fn percentiles(name: &str, times: &Latencies, p99_limit_ms: f64) -> Vec<Figure> {
    vec![
        Figure::millis(format!("{name}, p50"), times.percentile(50)),
        Figure::millis(format!("{name}, p99"), times.percentile(99)).under(p99_limit_ms),
    ]
}
