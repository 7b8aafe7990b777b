//! Following each provider's contract, and living through its outages.

mod ahead;
mod clocks;
mod contracts;
mod django;
mod grace;
mod limits;
mod oidc;
mod outages;
mod reload;
mod resolve;
mod settings;
mod spool;
mod stopping;
mod user;

use std::time::Duration;

use futures_util::{StreamExt, stream};
use sandbox::{Behaviour, Canned, Fault, Grace};

use crate::support::{Api, Cluster, Connection, Setup, Store, text, until};

/// A provider with a grace window of this many seconds, and a contract that says so.
fn with_grace(store: Store, seconds: u64, grace: fn(Duration) -> Grace) -> Setup {
    let behaviour = Behaviour { grace: grace(Duration::from_secs(seconds)), ..Behaviour::default() };
    Setup::on(store).behaviour(behaviour).contract(&format!("grace = '{seconds}s'"))
}

/// Connections whose access tokens have expired, dealt round the nodes.
async fn expired_crowd(cluster: &Cluster, count: usize) -> Vec<Connection> {
    let member =
        |turn| cluster.authorize(&format!("user-{turn}")).via(cluster.api_at(turn)).expired().create();
    stream::iter(0..count).map(member).buffered(16).collect().await
}

/// A new connection, whose first refresh meets `loss` and leaves it held.
async fn held(cluster: &Cluster, name: &str, loss: Fault) -> Connection {
    let connection = cluster.connect(name).await;
    connection.grant.fail_once(loss);
    connection.refresh().await.problem(409, "outcome_uncertain");
    connection
}

/// An outcome that casts doubt on a token which is in fact unspent.
fn bad_gateway() -> Fault {
    Fault::Answer(Canned::status(502))
}

/// Why each of its attempts was made, oldest first.
async fn reasons(api: &Api, name: &str) -> Vec<String> {
    let events = api.list(&format!("/v1/connections/{name}/events")).await;
    events
        .iter()
        .filter(|event| event["type"] == "Requested")
        .map(|event| text(&event["why"]).into())
        .collect()
}

/// Asks for a token until one is served, as a caller does who is told to try again.
async fn await_token(connection: &Connection) {
    until("a token", async || connection.token().await.status == 200).await;
}
