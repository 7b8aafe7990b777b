//! What other programs read: JSON logs and shell completions.

use std::process::Command;

use serde_json::Value;

use crate::support::{Home, Process, Setup, Store, text};

fn entries(log: &str) -> Vec<Value> {
    log.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

#[tokio::test]
async fn each_line_of_a_json_log_is_an_object() {
    let setup = Setup::on(Store::Sqlite).env("TOKEN_LEDGER_LOG_FORMAT", "json").env("RUST_LOG", "trace");
    let mut cluster = setup.start().await;
    cluster.connect("mail").await.assert_survived(1).await;
    cluster.nodes[0].terminate().await;

    let log = cluster.nodes[0].process.stderr();
    let entries = entries(&log);
    assert!(
        entries.iter().all(|entry| entry["timestamp"].is_string() && entry["level"].is_string()),
        "{log}"
    );
    assert!(entries.iter().any(|entry| text(&entry["message"]).starts_with("stopping")), "{log}");
    assert!(cluster.provider.issued_tokens().iter().all(|token| !log.contains(token)));
}

#[tokio::test]
async fn a_failed_start_is_in_the_json_log() {
    let output = Home::with_keys().run(&["serve", "--log-format", "json", "--config", "absent.toml"]).await;

    assert_eq!(entries(&output.stderr)[0]["level"], "ERROR");
    output.failed_naming(&["absent.toml"]);
}

#[tokio::test]
async fn bash_completes_a_flag() {
    let script = Home::empty().run(&["completions", "bash"]).await.succeeded();

    let press_tab = r#"
        COMP_WORDS=(token-ledger serve --log-f) COMP_CWORD=2
        $(complete -p token-ledger | sed 's/.*-F \([^ ]*\).*/\1/') token-ledger --log-f serve
        echo "${COMPREPLY[@]}""#;
    let mut bash = Process::spawn_with_input(&mut Command::new("bash"), &(script + press_tab));
    assert_eq!(bash.exit().await.succeeded(), "--log-format\n");
}
