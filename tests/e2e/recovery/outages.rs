//! The breaker. Run with `--nocapture` to see how many tokens an outage took, and how soon the rest worked.

use std::time::{Duration, Instant};

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use sandbox::{Behaviour, Provider};

use super::{await_token, bad_gateway, expired_crowd};
use crate::support::{Connection, Setup, Store};

const CROWD: u32 = 300;
const OUTAGE: Duration = Duration::from_secs(8);
/// Keeps a stall of the test machine from turning the even flow of callers into a burst.
const MOST_CALLERS: usize = 4;
const MOST_TOKENS_SENT: usize = 10;

#[derive(Clone, Copy, Debug)]
enum Failing {
    EveryRequest,
    /// The probe is answered, so only a real token can show that the outage goes on.
    RequestsWithTokens,
}

async fn live_through_an_outage(setup: Setup, failing: Failing) {
    let other = Provider::start(Behaviour::default()).await.unwrap();
    let cluster = setup.provider(&other.config("other")).start().await;
    let bystander = Connection::new(cluster.api().clone(), "bystander", other.grant());
    let bystander = bystander.with("provider", "other").create().await;
    let crowd = expired_crowd(&cluster, CROWD as usize).await;

    match failing {
        Failing::EveryRequest => cluster.provider.fail_always(bad_gateway()),
        Failing::RequestsWithTokens => {
            crowd.iter().for_each(|member| member.grant.fail_always(bad_gateway()))
        }
    }
    let began = tokio::time::Instant::now();
    let callers =
        stream::iter(crowd.iter().zip(0..)).for_each_concurrent(MOST_CALLERS, async |(connection, turn)| {
            tokio::time::sleep_until(began + OUTAGE * turn / CROWD).await;
            let reply = connection.token().await;
            match connection.grant.record().presented[0] {
                0 => reply.problem(503, "provider_unavailable"),
                _ => reply.problem(409, "outcome_uncertain"),
            };
        });
    let (_, slowest) = join(callers, slowest_refresh(&bystander, began)).await;
    let (sent, spared): (Vec<_>, Vec<_>) =
        crowd.iter().partition(|member| member.grant.record().presented[0] > 0);
    cluster.provider.heal();
    crowd.iter().for_each(|connection| connection.grant.heal());

    let ended = Instant::now();
    await_token(spared[0]).await;
    let first_worked = ended.elapsed();
    stream::iter(spared).for_each_concurrent(16, await_token).await;
    println!(
        "{} node(s), {failing:?}: {} tokens sent; the rest worked from {first_worked:.1?} to {:.1?} after the end; \
         the other provider's slowest refresh took {slowest:.0?}",
        cluster.nodes.len(),
        sent.len(),
        ended.elapsed(),
    );
    assert!((1..=MOST_TOKENS_SENT).contains(&sent.len()), "{} tokens were sent", sent.len());
    assert!(sent.iter().all(|connection| connection.grant.record().presented == [1]));
    cluster.api().list_of(1, "/v1/incidents?kind=provider_unavailable&status=resolved").await;
}

/// Refreshes at even steps through the outage. Every one must succeed.
async fn slowest_refresh(connection: &Connection, began: tokio::time::Instant) -> Duration {
    const STEPS: u32 = 16;
    let mut slowest = Duration::ZERO;
    for step in 1..=STEPS {
        tokio::time::sleep_until(began + OUTAGE * step / STEPS).await;
        let asked = Instant::now();
        connection.assert_survived(step.into()).await;
        slowest = slowest.max(asked.elapsed());
    }
    slowest
}

#[tokio::test]
async fn eight_seconds_of_502_reach_few_tokens_on_one_node() {
    live_through_an_outage(Setup::on(Store::Sqlite), Failing::EveryRequest).await;
}

#[tokio::test]
async fn eight_seconds_of_502_reach_few_tokens_on_three_nodes() {
    live_through_an_outage(Setup::on(Store::Postgres).nodes(3), Failing::EveryRequest).await;
}

#[tokio::test]
async fn eight_seconds_of_502_that_the_probe_cannot_see_reach_few_tokens_on_three_nodes() {
    live_through_an_outage(Setup::on(Store::Postgres).nodes(3), Failing::RequestsWithTokens).await;
}
