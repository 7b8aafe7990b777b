//! A disk that reports an error when SQLite's database file is synced.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;

use crate::support::{Cluster, Store};

#[tokio::test]
async fn a_failed_checkpoint_aborts_the_server_and_the_next_start_recovers_from_the_log() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let node = &mut cluster.nodes[0];
    node.terminate().await;
    let file = node.home.sqlite_file("");
    // A reader keeps checkpoints away until there is something to lose.
    let reader = rusqlite::Connection::open(&file).unwrap();
    reader.execute_batch("BEGIN; SELECT * FROM head").unwrap();
    let strace =
        "strace -D -f -qq -o /dev/null -e trace=fsync,fdatasync -e inject=fsync,fdatasync:error=EIO -P";
    node.home.launcher = strace.split(' ').chain(file.to_str()).map(String::from).collect();
    node.restart().await;
    let mail = cluster.connect("mail").await;
    mail.assert_survived(1).await;

    drop(reader);

    let node = &mut cluster.nodes[0];
    let output = node.process.exit().await;
    assert_eq!(output.status.signal(), Some(Signal::SIGABRT as i32), "{output:#?}");
    assert!(output.stderr.contains("the disk did not take"), "{output:#?}");
    node.home.launcher.clear();
    node.restart().await;
    mail.assert_survived(2).await;
    cluster.nodes[0].home.run(&["verify"]).await.succeeded();
}
