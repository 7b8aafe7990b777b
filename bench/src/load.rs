//! Callers that read or refresh, each waiting for one answer before it asks again. Any wrong reply fails the load.

use std::{
    cell::RefCell,
    mem,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use rand::seq::SliceRandom;
use tokio::time::{sleep_until, timeout};

use crate::{
    feed::{Rotation, Subscriber},
    http::{Client, Reply, field},
    process::TIMEOUT,
    stack::{Connection, Stack},
};

/// Durations, for their percentiles.
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        Self(times)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0.get((self.count() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    }
}

pub struct Outcome {
    pub latencies: Latencies,
    pub elapsed: Duration,
}

impl Outcome {
    pub fn per_second(&self) -> f64 {
        self.latencies.count() as f64 / self.elapsed.as_secs_f64()
    }
}

/// How long a load lasts.
#[derive(Clone, Copy)]
pub enum Until {
    Elapsed(Duration),
    /// For this long, with the callers paced evenly so that they add up to this rate.
    ElapsedAt {
        duration: Duration,
        per_second: u32,
    },
    /// Each connection has been called this often.
    Rounds(usize),
}

pub async fn reads(stack: &Stack, connections: &[Connection], until: Until) -> Result<Outcome> {
    let prepare = |connection: &Connection| {
        (stack.request("GET", &connection.path("/token"), None), connection.grant.tokens().access_token)
    };
    let calls: Vec<_> = connections.iter().map(prepare).collect();
    let exchanges = Exchanges::from_now(stack);
    let outcome = drive(stack, calls, until, async |client, (request, token)| {
        expect_token(&client.call(request).await?, token)
    })
    .await?;
    exchanges.expect(0)?;
    Ok(outcome)
}

/// Also gives the time from each request to its rotation's arrival at a NATS subscriber.
pub async fn refreshes(
    stack: &Stack,
    connections: &[Connection],
    until: Until,
) -> Result<(Outcome, Latencies)> {
    let prepare =
        |connection| (stack.request("POST", &Connection::path(connection, "/refresh"), None), connection);
    let calls: Vec<_> = connections.iter().map(prepare).collect();
    let subscriber = Subscriber::start(&stack.nats.address).await?;
    let (exchanges, rotations) = (Exchanges::from_now(stack), RefCell::new(Vec::new()));
    let outcome = drive(stack, calls, until, async |client, (request, connection)| {
        let asked = Instant::now();
        let reply = client.call(request).await?;
        expect_token(&reply, &connection.grant.tokens().access_token)?;
        rotations.borrow_mut().push((Rotation::named_in(reply.body)?, asked));
        Ok(())
    })
    .await?;
    exchanges.expect(outcome.latencies.count())?;
    Ok((outcome, Latencies::new(subscriber.delays(&rotations.take()).await?)))
}

pub fn expect_token(reply: &Reply, token: &str) -> Result<()> {
    ensure!(field(reply.ok()?, r#""access_token":"#) == Some(token), "a reply had the wrong access token");
    Ok(())
}

/// The provider's own record of a load.
pub struct Exchanges<'a> {
    stack: &'a Stack,
    before: u64,
}

impl<'a> Exchanges<'a> {
    pub fn from_now(stack: &'a Stack) -> Self {
        Self { stack, before: stack.provider.totals().exchanges }
    }

    pub fn expect(self, count: usize) -> Result<()> {
        let totals = self.stack.provider.totals();
        ensure!(totals.replays == 0, "the provider was sent a spent token {} times", totals.replays);
        let exchanges = totals.exchanges - self.before;
        ensure!(exchanges == count as u64, "the provider saw {exchanges} exchanges, and not {count}");
        Ok(())
    }
}

/// Each caller goes round a random share of the calls. No two share one, so no two share an exchange.
async fn drive<T>(
    stack: &Stack,
    mut calls: Vec<T>,
    until: Until,
    make: impl AsyncFn(&mut Client, &T) -> Result<()>,
) -> Result<Outcome> {
    calls.shuffle(&mut rand::rng());
    let callers = stack.callers.min(calls.len());
    let clients = try_join_all((0..callers).map(|_| stack.node.client())).await?;
    let started = Instant::now();
    let caller = async |(number, mut client): (usize, Client)| {
        let share = &calls[calls.len() * number / callers..calls.len() * (number + 1) / callers];
        let (mut latencies, mut asked) = (Vec::new(), Instant::now());
        for call in share.iter().cycle() {
            if let Until::ElapsedAt { per_second, .. } = until {
                let turn = u32::try_from(latencies.len() * callers + number)?;
                sleep_until((started + Duration::from_secs(1) * turn / per_second).into()).await;
                asked = Instant::now();
            }
            make(&mut client, call).await?;
            let answered = Instant::now();
            latencies.push(answered - mem::replace(&mut asked, answered));
            let is_over = match until {
                Until::Elapsed(duration) | Until::ElapsedAt { duration, .. } => {
                    answered - started >= duration
                }
                Until::Rounds(rounds) => latencies.len() >= rounds * share.len(),
            };
            if is_over {
                break;
            }
        }
        anyhow::Ok(latencies)
    };
    let calling = try_join_all(clients.into_iter().enumerate().map(caller));
    let latencies = timeout(TIMEOUT, calling).await.context("the server stopped answering")??;
    Ok(Outcome { elapsed: started.elapsed(), latencies: Latencies::new(latencies.concat()) })
}
