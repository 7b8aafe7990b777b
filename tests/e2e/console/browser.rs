//! Sets the scene for `tests/browser/console.js`, and checks the ledger after it.

use std::process::Command;

use sandbox::{Canned, Fault};
use url::form_urlencoded::byte_serialize;

use crate::support::{ADMIN_KEY, Cluster, Process, Store};

/// Serves as a name, a scope, a search and a note.
const HOSTILE: &str =
    r#""'></title></textarea><img/src=x/onerror=alert(1)><script>alert(2)</script>&amp;{{7*7}}"#;

#[tokio::test]
async fn the_main_paths_work_in_chromium_and_hostile_text_stays_text() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let name: String = byte_serialize(HOSTILE.as_bytes()).collect();
    let held = cluster.authorize(&name).with("scopes", ["<script>alert(3)</script>"]).create().await;
    let calendar = cluster.authorize("calendar").with("owner", "payments").create().await;
    held.refresh().await.expect(200);
    held.grant.fail_once(Fault::Answer(Canned::status(502)));
    held.refresh().await.problem(409, "outcome_uncertain");

    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/console.js"));
    node.env("CONSOLE_URL", cluster.nodes[0].url() + "/console")
        .env("KEY", ADMIN_KEY)
        .env("HOSTILE", HOSTILE);
    let mut browser = Process::spawn(&mut node);
    // Each wait has its own patience, and a browser is slow on a busy machine.
    for path in ["overview", "search", "incident", "resend", "revoke", "phone"] {
        browser.announced(&format!("passed: {path}")).await;
    }
    browser.exit().await.succeeded();

    for step in ["IncidentAcknowledged", "IncidentResolved", "ResendAllowed"] {
        assert_eq!(held.await_event(step).await["note"], HOSTILE);
    }
    held.await_field("generation", 3).await;
    assert_eq!(calendar.show().await["revoked_reason"], "compromised");
}
