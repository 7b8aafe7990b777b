//! A read that starts after a change was acknowledged sees it, whatever its node had cached (G4).

use futures_util::future::join_all;

use crate::support::{Postgres, Setup, Store, text, until};

on_both_stores!(
    every_node_sees_each_rotation_at_once,
    every_node_sees_a_revocation_at_once,
    every_node_sees_a_deleted_name_reused_at_once,
    every_node_refuses_a_removed_key_at_once,
);

const NODES: usize = 3;
const ROUNDS: usize = 20;

async fn every_node_sees_each_rotation_at_once(store: Store) {
    let cluster = Setup::on(store).nodes(NODES).start().await;
    let mail = cluster.connect("mail").await;
    let read_everywhere =
        || join_all((0..NODES).map(|node| mail.via(cluster.api_at(node)).token().into_future()));

    for (round, generation) in (0..ROUNDS).zip(2..) {
        // Reads that race the rotation try to put the old token back into the caches.
        let (rotation, _) = tokio::join!(mail.via(cluster.api_at(round)).refresh(), read_everywhere());
        rotation.expect(200);

        read_everywhere().await.iter().for_each(|reply| mail.assert_live(reply, generation));
    }
}

async fn every_node_sees_a_revocation_at_once(store: Store) {
    let cluster = Setup::on(store).nodes(NODES).start().await;
    for round in 0..ROUNDS {
        let reader = cluster.connect(&format!("user-{round}")).await.via(cluster.api_at(round));
        reader.token().await.expect(200);

        reader.via(cluster.api_at(round + 1)).revoke().await.expect(200);

        reader.token().await.problem(409, "reauthorization_required");
    }
}

async fn every_node_sees_a_deleted_name_reused_at_once(store: Store) {
    let cluster = Setup::on(store).nodes(NODES).start().await;
    for _ in 0..ROUNDS {
        let mail = cluster.connect("mail").await;
        mail.assert_live(&mail.via(cluster.api_at(1)).token().await, 1);
        mail.assert_live(&mail.via(cluster.api_at(2)).token().await, 1);

        mail.delete("").await.expect(204);

        mail.via(cluster.api_at(1)).token().await.problem(404, "not_found");
    }
}

async fn every_node_refuses_a_removed_key_at_once(store: Store) {
    let cluster = Setup::on(store).nodes(NODES).start().await;
    let mail = cluster.connect("mail").await;
    for round in 0..ROUNDS {
        let admin = cluster.api_at(round);
        let key = admin.make_key("default", "service").await.expect(201);
        let reader = mail.via(&cluster.api_at(round + 1).with_key(text(&key["key"])));
        reader.token().await.expect(200);

        admin.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);

        reader.token().await.problem(401, "unauthorized");
    }
}

#[tokio::test]
async fn a_cached_token_is_not_served_while_the_database_is_away() {
    let mut postgres = Postgres::start().await;
    let cluster = Setup::on_server(&postgres).short_caller_wait().start().await;
    let (api, mail) = (cluster.api(), cluster.connect("mail").await);
    mail.token().await.expect(200);

    postgres.crash().await;
    mail.token().await.problem(503, "store_unavailable");
    mail.refresh().await.problem(503, "store_unavailable");
    api.get("/readyz").await.expect(503);
    api.get("/healthz").await.expect(200);
    assert_eq!(cluster.provider.totals().requests, 0);
    postgres.recover().await;

    until("the node to be ready", async || api.get("/readyz").await.status == 200).await;
    mail.token().await.expect(200);
}
