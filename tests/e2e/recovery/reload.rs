//! SIGHUP.

use futures_util::future::join_all;
use sandbox::{Fault, Reuse};
use serde_json::json;

use super::{await_token, expired_crowd, held, reasons};
use crate::support::{Cluster, Setup, Store, column};

on_both_stores!(
    a_wrong_secret_is_one_incident_and_all_recover_once_it_is_corrected,
    a_new_contract_applies_to_connections_that_are_already_held,
);

async fn a_wrong_secret_is_one_incident_and_all_recover_once_it_is_corrected(store: Store) {
    let mut cluster = Setup::on(store).nodes(2).start().await;
    let crowd = expired_crowd(&cluster, 100).await;
    let old_secret = cluster.provider.behaviour().client_secret;
    cluster.provider.behave(|provider| provider.client_secret = "the-new-secret".into());

    for reply in join_all(crowd.iter().map(|connection| connection.token().into_future())).await {
        reply.problem(503, "provider_misconfigured");
    }
    cluster.api().list_of(1, "/v1/incidents").await;
    for node in &mut cluster.nodes {
        node.reload(|config| config.replace(&old_secret, "the-new-secret")).await;
    }

    for connection in &crowd {
        await_token(connection).await;
    }
    cluster.api().list_of(1, "/v1/incidents?status=resolved").await;
    assert_eq!(column(&cluster.api().list("/v1/incidents").await, "kind"), json!(["provider_misconfigured"]));
    assert_eq!(cluster.provider.totals().replays, 0);
}

async fn a_new_contract_applies_to_connections_that_are_already_held(store: Store) {
    let mut cluster = Setup::on(store).nodes(2).start().await;
    cluster.provider.behave(|provider| provider.reuse = Reuse::Harmless);
    let mail = held(&cluster, "mail", Fault::RotateThenReset).await;

    for node in &mut cluster.nodes {
        node.reload(|config| config + "reuse = 'harmless'").await;
    }

    mail.await_field("generation", 2).await;
    assert_eq!(reasons(cluster.api(), "mail").await, ["forced", "reuse_harmless"]);
}

#[tokio::test]
async fn a_contract_that_reaches_the_nodes_one_by_one_leaves_no_held_connection_behind() {
    let mut cluster = Setup::on(Store::Postgres).nodes(2).start().await;
    cluster.provider.behave(|provider| provider.reuse = Reuse::Harmless);
    cluster.nodes[1].reload(|config| config + "reuse = 'harmless'").await;
    cluster.connect("first").await.assert_survived(1).await;

    // The node with the old contract holds it, and so makes it due never.
    let mail = held(&cluster, "mail", Fault::RotateThenReset).await;
    cluster.nodes[0].reload(|config| config + "reuse = 'harmless'").await;

    mail.await_field("generation", 2).await;
}

#[tokio::test]
async fn a_secret_file_is_read_again() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    let inline = format!("client_secret = {:?}", cluster.provider.behaviour().client_secret);

    for (generation, secret) in (1..).zip(["first", "second"]) {
        cluster.provider.behave(|provider| provider.client_secret = secret.into());
        cluster.nodes[0].home.write("secret", secret);
        cluster.nodes[0].reload(|config| config.replace(&inline, "client_secret_file = 'secret'")).await;

        mail.assert_survived(generation).await;
    }
}

#[tokio::test]
async fn a_bad_file_keeps_the_old_settings_and_a_reload_spares_an_exchange_in_flight() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;

    cluster.nodes[0].reload(|config| config + "reuse = 'sometimes'").await;
    let complaint = cluster.nodes[0].process.announced("keeping the old config").await;
    assert!(complaint.contains("reuse"), "{complaint}");

    let (caller, gate) = mail.refresh_in_flight().await;
    cluster.nodes[0].reload(|_| String::new()).await;
    gate.release();

    mail.assert_live(&caller.reply().await, 2);
    mail.refresh().await.problem(503, "provider_misconfigured");
}

#[tokio::test]
async fn nothing_is_sent_under_another_client_id() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.authorize("mail").expired().create().await;
    let issued_to = format!("{:?}", cluster.provider.behaviour().client_id);

    cluster.nodes[0].reload(|config| config.replace(&issued_to, "'another'")).await;
    assert!(mail.token().await.problem(503, "provider_misconfigured").contains("client_id"));
    assert_eq!(cluster.provider.totals().requests, 0);

    cluster.nodes[0].reload(|config| config.replace("'another'", &issued_to)).await;
    mail.assert_survived(1).await;
}
