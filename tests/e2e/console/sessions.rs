//! How a session begins and ends, and what its cookie is good for.

use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::{Visitor, post, sign_in};
use crate::support::{ADMIN_KEY, Cluster, Postgres, Setup, Store, text, until};

on_both_stores!(a_session_works_on_every_node_until_its_sign_out, a_session_ends_with_its_key);

async fn a_session_works_on_every_node_until_its_sign_out(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let visitor = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let colleague = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;

    visitor.via(cluster.api_at(1)).post("/sign-out", &[]).await.expect(303);

    assert!(!visitor.is_signed_in().await);
    visitor.post("/tenant", &[("tenant", "acme")]).await.expect(401);
    assert!(colleague.via(cluster.api_at(1)).is_signed_in().await);
}

async fn a_session_ends_with_its_key(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let made = cluster.api().make_key("acme", "auditor").await.expect(201);
    let visitor = Visitor::sign_in(cluster.api_at(1), text(&made["key"])).await;

    cluster.api().delete(&format!("/v1/keys/{}", text(&made["id"]))).await.expect(204);

    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn a_session_ends_when_its_key_expires() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let brief = json!({ "name": "brief", "role": "auditor", "expires_in": 4 });
    let made = cluster.api().post("/v1/keys").json(&brief).await.expect(201);
    let visitor = Visitor::sign_in(cluster.api(), text(&made["key"])).await;

    until("the session to end", async || !visitor.is_signed_in().await).await;
}

#[tokio::test]
async fn a_session_outlives_a_restart_but_not_a_new_admin_key() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    let visitor = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;

    cluster.nodes[0].restart().await;
    assert!(visitor.is_signed_in().await);

    cluster.nodes[0].home.set("TOKEN_LEDGER_ADMIN_KEY", &format!("another-{ADMIN_KEY}"));
    cluster.nodes[0].restart().await;
    assert!(!visitor.is_signed_in().await);
}

#[tokio::test]
async fn a_session_lasts_eight_hours() {
    let url = Postgres::shared_database().await;
    let cluster = Setup::on(Store::Postgres).env("TOKEN_LEDGER_DATABASE_URL", &url).start().await;
    let visitor = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let mut database = PgConnection::connect(&url).await.unwrap();

    for (minutes_pass, is_signed_in) in [(470, true), (11, false)] {
        let age = sqlx::query("UPDATE console_sessions SET expires_ms = expires_ms - $1 * 60000");
        age.bind(minutes_pass).execute(&mut database).await.unwrap();
        assert_eq!(visitor.is_signed_in().await, is_signed_in);
    }
}

#[tokio::test]
async fn a_cookie_and_a_key_cannot_stand_in_for_each_other() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let visitor = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let (_, value) = visitor.cookies.split_once('=').unwrap();

    assert!(!value.contains(ADMIN_KEY));
    visitor.node.get("/v1/connections").header("Cookie", &visitor.cookies).await.problem(401, "unauthorized");
    visitor.node.with_key(value).get("/v1/connections").await.problem(401, "unauthorized");
    cluster.api().get("/console").await.expect(303);
}

#[tokio::test]
async fn a_cookie_is_secure_when_the_request_came_over_tls() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let plain = sign_in(cluster.api(), ADMIN_KEY).await;
    assert!(plain.header("Set-Cookie").ends_with("; HttpOnly; SameSite=Lax; Path=/console; Max-Age=28800"));

    let origin = cluster.nodes[0].url().replace("http:", "https:");
    for (name, value) in
        [("Origin", &*origin), ("X-Forwarded-Proto", "https"), ("Forwarded", "for=_a;proto=https")]
    {
        let reply = sign_in(cluster.api(), ADMIN_KEY).header(name, value).await;
        assert!(reply.header("Set-Cookie").contains("; Secure"), "{name}");
    }
}

#[tokio::test]
async fn signing_in_leads_only_to_the_console() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let lands_on = async |next| {
        post(cluster.api(), "/sign-in", &[("key", ADMIN_KEY), ("next", next)])
            .await
            .header("Location")
            .to_owned()
    };

    assert_eq!(lands_on("/console/incidents?status=open").await, "/console/incidents?status=open");
    for next in
        ["", "https://elsewhere.example/console/", "//elsewhere.example", "/consoles", "/console/\r\nA: b"]
    {
        assert_eq!(lands_on(next).await, "/console");
    }
}
