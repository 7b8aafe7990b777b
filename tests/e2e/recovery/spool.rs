//! A result that the database could not take survives the node's death.

use std::fs;
use std::path::PathBuf;

use crate::support::{Node, Postgres, Setup, until};

fn spooled(node: &Node) -> Vec<PathBuf> {
    fs::read_dir(node.home.path("data/token-ledger/spool"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect()
}

#[tokio::test]
async fn a_token_survives_sigkill_while_the_database_is_away() {
    let mut postgres = Postgres::start().await;
    let mut cluster = Setup::on_server(&postgres).nodes(2).short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    postgres.crash().await;
    gate.release();
    cluster.nodes[0].process.announced("spooled an outcome").await;
    cluster.nodes[0].kill().await;

    let [file] = &spooled(&cluster.nodes[0])[..] else { panic!("one outcome is one file") };
    let sealed = fs::read(file).unwrap();
    let text = String::from_utf8_lossy(&sealed);
    assert!(cluster.provider.issued_tokens().iter().all(|token| !text.contains(token)));

    // The other node gives the attempt up for lost, and holds the token until the first is back.
    postgres.recover().await;
    let mail = mail.via(cluster.api_at(1));
    let is_held = async || {
        serde_json::from_str(&mail.get("").await.body)
            .is_ok_and(|shown: serde_json::Value| shown["held"] == true)
    };
    until("the hold", is_held).await;
    cluster.nodes[0].restart().await;

    assert_eq!(spooled(&cluster.nodes[0]), [] as [PathBuf; 0]);
    mail.assert_survived(2).await;

    // A crash can leave a file behind after its save, or cut one short. Neither changes anything.
    fs::write(file, &sealed).unwrap();
    fs::write(file.with_file_name("cut-short.sealed"), &sealed[..sealed.len() - 1]).unwrap();
    cluster.nodes[0].restart().await;
    mail.assert_survived(3).await;
}

#[tokio::test]
async fn a_stop_ends_without_the_database_and_loses_nothing() {
    let mut postgres = Postgres::start().await;
    let mut cluster = Setup::on_server(&postgres).short_caller_wait().start().await;
    let (answered, unsent) = (cluster.connect("answered").await, cluster.connect("unsent").await);
    let (_caller, gate) = answered.refresh_in_flight().await;
    // The crash leaves one attempt with a token to save, and one unsure whether it has its lease.
    let mut lock = postgres.lock("events").await;
    let _caller = unsent.refresh().spawn();
    until("the lease's commit", async || lock.holds_up("append").await).await;
    postgres.crash().await;
    gate.release();

    cluster.nodes[0].terminate().await;

    postgres.recover().await;
    cluster.nodes[0].restart().await;
    answered.assert_survived(2).await;
    unsent.assert_survived(1).await;
}
