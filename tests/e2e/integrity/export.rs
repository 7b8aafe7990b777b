//! An auditor checks an export with the public key alone: by this program, or by the script in the docs.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{assert_intact, run_sql, verify};
use crate::support::{Cluster, Home, Process, Store, column, text};

on_both_stores!(an_export_holds_its_scope_and_no_secret, a_tampered_ledger_is_never_signed);

async fn an_export_holds_its_scope_and_no_secret(store: Store) {
    let cluster = Cluster::start(store).await;
    let acme = cluster.api().for_tenant("acme");
    let ours = cluster.connect("mail:ada").await;
    let theirs = cluster.authorize("mail:ada").via(&acme).create().await;
    cluster.authorize("chat:ada").via(&acme).create().await;
    theirs.refresh().await.expect(200);
    let home = &cluster.nodes[0].home;
    let key = assert_intact(home).await["public_key"].clone();

    let scopes: [(&[&str], _); 5] = [
        (&[], json!([null, null, [1, 2, 3, 4, 5, 6]])),
        (&["--tenant", "acme"], json!(["acme", null, [2, 3, 4, 5, 6]])),
        (&["--tenant", "acme", "--connection", "mail:ada"], json!(["acme", theirs.id, [2, 4, 5, 6]])),
        (&["--connection", &theirs.id], json!(["acme", theirs.id, [2, 4, 5, 6]])),
        (&["--connection", "mail:ada"], json!(["default", ours.id, [1]])),
    ];
    for (arguments, expected) in scopes {
        let output = home.run(&[&["export"], arguments].concat()).await;
        assert!(output.stderr.contains(text(&key)), "{output:?}");
        let export = output.succeeded();
        let tokens = theirs.grant.tokens();
        for private in [":ada", &tokens.access_token, &tokens.refresh_token] {
            assert!(!export.contains(private), "{export}");
        }
        let lines: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let events = &lines[1..lines.len() - 1];
        let report = audit(&export, text(&key)).await;
        assert_eq!(json!([report["tenant"], report["connection_id"], column(events, "position")]), expected);
        assert_eq!(report["events"], events.len());
    }
    home.run(&["export", "--tenant", "acne"]).await.failed_naming(&["no such tenant"]);
    home.run(&["export", "--tenant", "acme", "--connection", &ours.id])
        .await
        .failed_naming(&["no such connection"]);
}

#[tokio::test]
async fn any_change_to_an_export_shows() {
    let cluster = Cluster::start(Store::Sqlite).await;
    cluster.connect("mail").await.refresh().await.expect(200);
    let home = &cluster.nodes[0].home;
    let key = assert_intact(home).await["public_key"].clone();
    let export = home.run(&["export", "--tenant", "default"]).await.succeeded();
    let lines: Vec<_> = export.split_inclusive('\n').collect();
    let pick = |order: &[usize]| order.iter().map(|&line| lines[line]).collect::<String>();
    assert_eq!(audit(&pick(&[0, 1, 2, 3, 4, 5]), text(&key)).await["intact"], true);

    for changed in [
        String::new(),
        pick(&[0]),
        pick(&[0, 5]),
        pick(&[0, 1, 2, 3, 4]),
        pick(&[0, 1, 2, 3, 5]),
        pick(&[0, 1, 3, 2, 4, 5]),
        pick(&[0, 1, 2, 2, 3, 4, 5]),
        pick(&[0, 1, 2, 3, 4, 5, 4]),
        pick(&[1, 2, 3, 4, 5]),
        export.replace("\"generation\":2", "\"generation\":3"),
        export.replacen("\"tenant\":\"default\"", "\"tenant\":null", 1),
    ] {
        assert_eq!(audit(&changed, text(&key)).await["intact"], false, "{changed}");
    }
    let other_key = BASE64_STANDARD.encode([7; 32]);
    for export in [export.replace(text(&key), &other_key), export] {
        assert_eq!(audit(&export, &other_key).await["intact"], false);
    }
}

async fn a_tampered_ledger_is_never_signed(store: Store) {
    let mut cluster = Cluster::start(store).await;
    cluster.connect("mail").await.refresh().await.expect(200);
    cluster.nodes[0].kill().await;
    let home = &cluster.nodes[0].home;
    let tamperings: [(_, &[&str], _); 2] = [
        // As if to hide an event from this tenant's auditor.
        ("UPDATE events SET tenant = 'other' WHERE position = 4", &["--tenant", "default"], "position 4"),
        ("DELETE FROM streams", &[], "position 1"),
    ];
    for (statement, scope, position) in tamperings {
        run_sql(home, &format!("UPDATE events SET tenant = 'default'; {statement}")).await;
        let output = home.run(&[&["export"], scope].concat()).await;
        assert!(!output.stdout.contains("signature"), "{output:?}");
        output.failed_naming(&[position, "unsigned"]);
    }
}

/// The report of an auditor who has nothing but the file and the key. The script in the docs must agree with it.
async fn audit(export: &str, key: &str) -> Value {
    let home = Home::empty();
    home.write("export.jsonl", export);
    let report = verify(&home, &["--export", "export.jsonl", "--public-key", key]).await;

    let docs = include_str!("../../../docs/integrity.md");
    home.write("check.mjs", docs.split_once("```js\n").unwrap().1.split_once("```").unwrap().0);
    let mut node = Command::new("node");
    let script =
        Process::spawn(node.current_dir(home.path("")).args(["check.mjs", "export.jsonl", key])).exit().await;
    assert_eq!(report["intact"], script.status.success(), "{script:?}");
    report
}
