use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::Fault;
use serde_json::json;

use super::{assert_has, shell, trace};
use crate::support::{Cluster, MASTER_KEY, Setup, Store, text};

on_both_stores!(
    the_details_show_the_lease_the_doubt_the_sealing_key_and_the_contract,
    revoking_as_compromised_says_what_may_still_work,
);

async fn the_details_show_the_lease_the_doubt_the_sealing_key_and_the_contract(store: Store) {
    let mut cluster = Setup::on(store).nodes(2).short_caller_wait().start().await;
    let mail = cluster.authorize("mail").with("owner", "payments").create().await;
    let (_caller, gate) = mail.refresh_in_flight().await;

    let details = mail.via(cluster.api_at(1)).show().await;

    let sent = mail.await_event("Sent").await;
    assert_has(&details["lease"], json!({ "node": sent["node"], "deadline": sent["deadline"] }));
    assert_has(&details, json!({ "owner": "payments", "doubt": null, "exposure": null }));
    assert!(text(&details["after_lost_reply"]).starts_with("Held with an incident"), "{details}");

    gate.release();
    mail.await_field("generation", 2).await;
    mail.grant.fail_once(Fault::RotateThenReset);
    mail.refresh().await;
    mail.await_field("held", true).await;
    let keys = [&"n".repeat(32), MASTER_KEY].map(|key| BASE64_STANDARD.encode(key)).join("\n");
    for node in &mut cluster.nodes {
        node.home.set("TOKEN_LEDGER_MASTER_KEY", &keys);
        node.restart().await;
    }
    assert_eq!(mail.show().await["sealing_key"], details["sealing_key"], "this also caches the old row");
    cluster.nodes[0].home.run(&["rekey"]).await.succeeded();

    let held = mail.show().await;
    assert_eq!((&held["lease"], &held["doubt"]["sends"]), (&json!(null), &json!(1)));
    assert!(held["sealing_key"].as_u64().unwrap() > details["sealing_key"].as_u64().unwrap(), "{held}");
}

async fn revoking_as_compromised_says_what_may_still_work(store: Store) {
    let cluster = Cluster::start(store).await;
    // The superseded access token outlives its successor.
    let mail = cluster.authorize("mail").with("expires_in", 86_400).create().await;
    let (leaked, until) = (mail.grant.tokens().access_token, mail.show().await["expires_at"].take());
    mail.refresh().await.expect(200);
    cluster.provider.stop().await.unwrap();

    let revoke = ["connections", "revoke", "mail", "--reason", "compromised"];
    let printed = shell(&cluster).run(&revoke).await.succeeded();

    let open = format!("An access token may still work until {}.", text(&until));
    assert!(printed.contains("has not confirmed") && printed.contains(&open), "{printed}");
    mail.await_incident("token_compromised").await;
    cluster.provider.resume().await.unwrap();
    mail.await_field("provider_revocation", "confirmed").await;
    let exposure = format!("The provider confirmed the revocation. {open}");
    assert_has(
        &mail.revoke().await.expect(200),
        json!({ "access_may_work_until": until, "exposure": exposure }),
    );
    let traced = trace(cluster.api(), &leaked).await.expect(200);
    assert_has(
        &traced,
        json!({ "status": "revoked", "provider_revocation": "confirmed", "expires_at": until }),
    );
}
