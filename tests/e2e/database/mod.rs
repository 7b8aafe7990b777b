//! What Postgres and the way to it can do to a node.

mod failover;
mod migration;
mod read_only;
mod silent_link;
mod standby;
mod tls;

use crate::support::{Api, Cluster, PgBouncer, Setup, Store, until};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Direct,
    Pooled,
}

/// One node, and the pooler that stands before its database, if any.
async fn start(route: Route, database_url: &str) -> (Cluster, Option<PgBouncer>) {
    let pooler = match route {
        Route::Direct => None,
        // With room for reads beside the writes that wait.
        Route::Pooled => Some(PgBouncer::with_sessions(database_url, 8).await),
    };
    let url = pooler.as_ref().map_or(database_url, |pooler| &pooler.url);
    (Setup::on(Store::Postgres).env("TOKEN_LEDGER_DATABASE_URL", url).start().await, pooler)
}

async fn says_writes_fail(api: &Api) -> bool {
    api.get("/metrics").await.body.lines().any(|line| line == "token_ledger_writes_failing 1")
}

async fn await_writes(api: &Api) {
    until("writes to work again", async || !says_writes_fail(api).await).await;
}
