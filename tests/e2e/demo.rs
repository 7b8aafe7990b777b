//! The `demo` command.

use nix::sys::signal::Signal;

use crate::support::{Home, Process, http_client};

#[tokio::test]
async fn the_demo_tells_its_three_stories_from_events_and_leaves_nothing_behind() {
    let home = Home::empty();

    let story = home.run(&["demo"]).await.succeeded();

    for word in ["100", "Succeeded", "Uncertain", "ReplayDetected", "replay_detected"] {
        assert!(story.contains(word), "{word} is not in:\n{story}");
    }
    assert!(!home.path("config").exists() && !home.path("data").exists());
}

#[tokio::test]
async fn a_kept_demo_serves_until_it_is_interrupted() {
    let mut shell = Home::empty();
    let mut demo = Process::spawn(&mut shell.command(&["demo", "--keep"]));

    for variable in ["TOKEN_LEDGER_URL", "TOKEN_LEDGER_API_KEY"] {
        let printed = demo.announced(&format!("{variable}=")).await;
        shell.set(variable, printed.split_whitespace().next().unwrap());
    }

    assert!(shell.run(&["connections", "list"]).await.succeeded().contains("revoked"));
    let console = demo.announced("console is at ").await;
    assert_eq!(http_client().get(console).send().await.unwrap().status(), 303);
    demo.stop(Signal::SIGINT).await.succeeded();
}
