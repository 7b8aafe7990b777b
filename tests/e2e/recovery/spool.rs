//! A result that the database could not take survives the node's death.

use std::fs;
use std::path::PathBuf;

use nix::sys::signal::Signal;

use crate::support::{Cluster, Connection, Postgres, Setup, spooled, until};

const LEFT_IN_THE_SPOOL: &str = "stay in the spool: 1.";

/// A node that was told to stop, and waits for its crashed database to take a spooled reply.
async fn stopping_with_a_spooled_reply() -> (Postgres, Cluster, Connection) {
    let mut postgres = Postgres::start().await;
    let mut cluster = Setup::on_server(&postgres).short_caller_wait().start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;
    postgres.crash().await;
    gate.release();
    let node = &mut cluster.nodes[0];
    node.process.announced("spooled an outcome").await;

    node.process.signal(Signal::SIGTERM);
    node.process.announced("waiting for attempts in flight").await;
    (postgres, cluster, mail)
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

    let [file] = &spooled(&cluster.nodes[0].home)[..] else { panic!("one outcome is one file") };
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

    assert_eq!(spooled(&cluster.nodes[0].home), [] as [PathBuf; 0]);
    mail.assert_survived(2).await;

    // A crash can leave a record behind after its save, or tear one. Neither changes anything.
    cluster.nodes[0].kill().await;
    let mut torn = sealed.clone();
    torn[100..].fill(0);
    fs::write(file, &sealed).unwrap();
    fs::write(file.with_file_name("torn.slot"), torn).unwrap();
    fs::write(file.with_file_name("cut-short.slot"), &sealed[..100]).unwrap();
    cluster.nodes[0].restart().await;
    assert_eq!(spooled(&cluster.nodes[0].home), [] as [PathBuf; 0]);
    mail.assert_survived(3).await;
}

#[tokio::test]
async fn a_stop_waits_for_the_database_and_then_leaves_nothing_behind() {
    let (mut postgres, mut cluster, mail) = stopping_with_a_spooled_reply().await;
    let node = &mut cluster.nodes[0];

    postgres.recover().await;

    node.process.exit().await.succeeded();
    assert_eq!(spooled(&node.home), [] as [PathBuf; 0]);
    node.restart().await;
    mail.assert_survived(2).await;
}

#[tokio::test]
async fn a_stop_that_runs_out_of_time_fails_and_loses_nothing() {
    let mut postgres = Postgres::start().await;
    let setup = Setup::on_server(&postgres).short_caller_wait().setting("shutdown_wait = '1s'");
    let mut cluster = setup.start().await;
    let (answered, unsent) = (cluster.connect("answered").await, cluster.connect("unsent").await);
    let (_caller, gate) = answered.refresh_in_flight().await;
    // The crash leaves one attempt with a token to save, and one unsure whether it has its lease.
    let mut lock = postgres.lock("events").await;
    let _caller = unsent.refresh().spawn();
    until("the lease's commit", async || lock.holds_up("append").await).await;
    postgres.crash().await;
    gate.release();

    cluster.nodes[0].process.stop(Signal::SIGTERM).await.failed_naming(&[LEFT_IN_THE_SPOOL]);

    postgres.recover().await;
    cluster.nodes[0].restart().await;
    answered.assert_survived(2).await;
    unsent.assert_survived(1).await;
}

#[tokio::test]
async fn a_stop_that_is_out_of_time_still_waits_for_a_reply() {
    let mut postgres = Postgres::start().await;
    let setup = Setup::on_server(&postgres).short_caller_wait().setting("shutdown_wait = '0s'");
    let mut cluster = setup.start().await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;
    postgres.crash().await;
    let node = &mut cluster.nodes[0];

    node.process.signal(Signal::SIGTERM);
    node.process.announced("no longer waiting for the database").await;
    gate.release();

    node.process.exit().await.failed_naming(&[LEFT_IN_THE_SPOOL]);
    postgres.recover().await;
    node.restart().await;
    mail.assert_survived(2).await;
}

#[tokio::test]
async fn sigint_cuts_a_stop_short_and_what_is_spooled_survives() {
    let (mut postgres, mut cluster, mail) = stopping_with_a_spooled_reply().await;
    let node = &mut cluster.nodes[0];

    node.process.stop(Signal::SIGINT).await.failed_naming(&["interrupted"]);

    postgres.recover().await;
    node.restart().await;
    mail.assert_survived(2).await;
}

#[tokio::test]
async fn a_stop_with_nothing_to_save_does_not_wait_for_the_database() {
    let mut postgres = Postgres::start().await;
    let mut cluster = Setup::on_server(&postgres).setting("shutdown_wait = '1h'").start().await;
    cluster.connect("mail").await.assert_survived(1).await;
    postgres.crash().await;

    cluster.nodes[0].terminate().await;
}
