//! Stopping a node while it is revoking a token at the provider.

use nix::sys::signal::Signal;

use crate::support::{Cluster, Postgres, Setup, Store, in_time, until};

#[tokio::test]
async fn a_stop_waits_for_a_revocation_and_records_its_answer() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let (mail, gate) = (cluster.connect("mail").await, cluster.provider.hold_revocations());
    mail.revoke().await.expect(200);
    in_time("the revocation to reach the provider", gate.arrived()).await;
    let node = &mut cluster.nodes[0];

    node.process.signal(Signal::SIGTERM);
    node.process.announced("waiting for attempts in flight").await;
    gate.release();

    node.process.exit().await.succeeded();
    node.restart().await;
    assert_eq!(mail.history().await, ["Connected", "Revoked", "RevocationSent", "ProviderRevocation"]);
    assert_eq!(mail.show().await["provider_revocation"], "confirmed");
}

#[tokio::test]
async fn a_revocation_whose_commit_is_never_answered_does_not_hold_up_a_stop() {
    let mut postgres = Postgres::start().await;
    let mut cluster = Setup::on_server(&postgres).setting("shutdown_wait = '0s'").start().await;
    let (mail, gate) = (cluster.connect("mail").await, cluster.provider.hold_revocations());
    mail.revoke().await.expect(200);
    in_time("the revocation to reach the provider", gate.arrived()).await;
    let mut lock = postgres.lock("events").await;
    gate.release();
    until("the commit of the provider's answer", async || lock.holds_up("append").await).await;
    postgres.crash().await;

    cluster.nodes[0].terminate().await;
}
