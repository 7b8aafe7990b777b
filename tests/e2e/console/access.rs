//! Roles, tenants and forms from elsewhere (G7).

use sandbox::Fault;

use super::{Visitor, cookie, sign_in};
use crate::support::{ADMIN_KEY, Cluster, Connection, Store, text};

/// A held connection of the default tenant, and the pages of it and of its incident.
async fn held(cluster: &Cluster) -> (Connection, String, String) {
    let mail = cluster.connect("held-mail").await;
    mail.grant.fail_once(Fault::RotateThenReset);
    mail.refresh().await.problem(409, "outcome_uncertain");
    let incident = mail.await_incident("outcome_uncertain").await;
    let page = format!("/connections/{}", mail.id);
    (mail, page, format!("/incidents/{}", text(&incident["id"])))
}

#[tokio::test]
async fn only_admin_and_auditor_keys_sign_in() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let service = cluster.api().make_key("default", "service").await.expect(201);

    for (key, why) in [(text(&service["key"]), "A service key cannot"), ("mistyped-key", "not known")] {
        let reply = sign_in(cluster.api(), key).await;
        reply.expect(403);
        assert!(reply.body.contains(why) && !reply.body.contains(key), "{}", reply.body);
    }
}

#[tokio::test]
async fn an_auditor_handles_incidents_but_decides_nothing_about_a_connection() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let (mail, page, incident) = held(&cluster).await;
    let auditor = Visitor::with_role(&cluster, "default", "auditor").await;

    assert!(!auditor.read(&page).await.contains("Decisions"));
    auditor.post(&format!("{page}/resend"), &[("action", "resend")]).await.expect(403);
    auditor.post(&format!("{page}/revoke"), &[]).await.expect(403);
    auditor.post(&format!("{incident}/acknowledge"), &[("note", "")]).await.expect(303);

    assert_eq!(mail.history().await[3..], ["Uncertain", "IncidentAcknowledged"]);
    assert!(text(&mail.await_event("IncidentAcknowledged").await["by"]).starts_with("key_"));
}

#[tokio::test]
async fn a_key_sees_only_its_own_tenant() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let (_, page, incident) = held(&cluster).await;
    let mut stranger = Visitor::with_role(&cluster, "acme", "admin").await;

    stranger.post("/tenant", &[("tenant", "default")]).await.expect(403);
    stranger.cookies += "; token_ledger_tenant=default";

    for list in ["", "/connections", "/incidents"] {
        assert!(!stranger.read(list).await.contains("held-mail"), "{list}");
    }
    stranger.get(&page).await.expect(404);
    stranger.get(&incident).await.expect(404);
    stranger.post(&format!("{page}/revoke"), &[]).await.expect(404);
    stranger.post(&format!("{incident}/resolve"), &[]).await.expect(404);

    let (_, secret) = stranger.cookies.split_once('.').unwrap();
    stranger.cookies = format!("token_ledger_session=admin.{secret}");
    assert!(!stranger.is_signed_in().await);
}

#[tokio::test]
async fn the_servers_admin_key_chooses_a_tenant() {
    let cluster = Cluster::start(Store::Sqlite).await;
    cluster.connect("of-default").await;
    cluster.authorize("of-acme").via(&cluster.api().for_tenant("acme")).create().await;
    let mut admin = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;

    admin.post("/tenant", &[("tenant", "a; Path=/")]).await.expect(400);
    let chosen = cookie(&admin.post("/tenant", &[("tenant", "acme")]).await);
    admin.cookies += &format!("; {chosen}");

    let list = admin.read("/connections").await;
    assert!(list.contains("of-acme") && !list.contains("of-default"), "{list}");
}

#[tokio::test]
async fn a_form_counts_only_from_the_sessions_own_pages() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let (mail, page, incident) = held(&cluster).await;
    let admin = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let colleague = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let revoke = format!("{page}/revoke");
    let others = [format!("{page}/resend"), format!("{incident}/acknowledge"), format!("{incident}/resolve")];

    for action in others.iter().map(String::as_str).chain([&*revoke, "/tenant", "/sign-out"]) {
        for csrf in [String::new(), colleague.csrf.clone()] {
            Visitor { csrf, ..admin.clone() }.post(action, &[]).await.expect(403);
        }
        admin.get(action).await.expect(405);
    }
    for (name, value) in
        [("Sec-Fetch-Site", "same-site"), ("Origin", "http://elsewhere.example"), ("Origin", "null")]
    {
        admin.post(&revoke, &[]).header(name, value).await.expect(403);
        sign_in(cluster.api(), ADMIN_KEY).header(name, value).await.expect(403);
    }
    assert_eq!(mail.history().await.last().unwrap(), "Uncertain");

    admin.post(&revoke, &[]).header("Origin", &cluster.nodes[0].url()).await.expect(303);
    assert_eq!(mail.show().await["status"], "revoked");
}
