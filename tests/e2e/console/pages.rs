//! What the pages say.

use sandbox::{Canned, Fault};
use sqlx::{Connection, PgConnection};

use super::{Visitor, between};
use crate::support::{ADMIN_KEY, Cluster, Postgres, Setup, Store, text, until};

on_both_stores!(outcomes_are_counted_by_tenant_and_provider_and_survive_a_rebuild, no_page_shows_a_secret);

/// Of the first chart after `marker`: succeeded, failed, uncertain and revoked.
async fn await_totals(visitor: &Visitor, page: &str, marker: &str, expected: [&str; 4]) {
    until(&format!("{page} to count {expected:?}"), async || {
        let page = visitor.read(page).await;
        let totals = between(&page, marker, "</dl>").split("<dd><b>").skip(1);
        totals.map(|total| between(total, "", "<")).eq(expected)
    })
    .await;
}

async fn outcomes_are_counted_by_tenant_and_provider_and_survive_a_rebuild(store: Store) {
    let idle = "[providers.idle]\ntoken_url = 'http://127.0.0.1:1/'\nclient_id = 'a'\nclient_secret = 'b'\n";
    let cluster = Setup::on(store).nodes(2).provider(idle).start().await;
    let (mail, limited) = (cluster.connect("mail").await, cluster.connect("limited").await);
    let (lost, dead) = (cluster.connect("lost").await, cluster.connect("dead").await);
    let foreign = cluster.authorize("mail").via(&cluster.api().for_tenant("acme")).create().await;
    limited.grant.fail_once(Fault::Answer(Canned::status(429).header("retry-after", "600")));
    lost.grant.fail_once(Fault::RotateThenReset);
    dead.grant.revoke();
    for connection in [&mail, &foreign, &mail, &lost, &mail, &dead, &limited] {
        connection.refresh().await;
    }
    mail.revoke().await.expect(200);

    let admin = Visitor::sign_in(cluster.api_at(1), ADMIN_KEY).await;
    for period in ["hour", "day", "month"] {
        await_totals(&admin, &format!("?period={period}"), "totals", ["3", "1", "1", "1"]).await;
    }
    await_totals(&admin, "/providers", "provider-idle", ["0"; 4]).await;
    await_totals(&Visitor::with_role(&cluster, "acme", "auditor").await, "", "totals", ["1", "0", "0", "0"])
        .await;

    cluster.api().post("/v1/projections/outcomes/rebuild").await.expect(202);
    let is_rebuilt =
        async || cluster.api().list("/v1/projections").await.iter().all(|it| it["rebuilding"].is_null());
    until("the rebuild to end", is_rebuilt).await;
    await_totals(&admin, "/providers", "provider-sandbox", ["3", "1", "1", "1"]).await;
}

#[tokio::test]
async fn counts_from_before_the_period_are_dropped() {
    let url = Postgres::shared_database().await;
    let cluster = Setup::on(Store::Postgres).env("TOKEN_LEDGER_DATABASE_URL", &url).start().await;
    let (mail, admin) = (cluster.connect("mail").await, Visitor::sign_in(cluster.api(), ADMIN_KEY).await);
    mail.refresh().await.expect(200);
    await_totals(&admin, "?period=month", "totals", ["1", "0", "0", "0"]).await;

    let month_ago = "UPDATE refresh_outcomes SET start_ms = start_ms - 30 * 86400000::bigint, succeeded = 70";
    sqlx::query(month_ago).execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap();
    await_totals(&admin, "?period=month", "totals", ["0"; 4]).await;

    mail.refresh().await.expect(200);
    await_totals(&admin, "?period=month", "totals", ["1", "0", "0", "0"]).await;
}

async fn no_page_shows_a_secret(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    mail.refresh().await.expect(200);
    mail.grant.fail_once(Fault::RotateThen(Canned::status(502).body("{refresh_token}")));
    mail.refresh().await.problem(409, "outcome_uncertain");
    let incident = format!("/incidents/{}", text(&mail.await_incident("outcome_uncertain").await["id"]));
    let admin = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let mut secrets = cluster.provider.issued_tokens();
    secrets.extend([ADMIN_KEY.into(), cluster.provider.behaviour().client_secret]);

    for page in ["", "/connections", "/connections/mail", "/incidents", &incident, "/providers"] {
        let page = admin.read(page).await;
        assert!(page.contains("sandbox") && secrets.iter().all(|secret| !page.contains(secret)), "{page}");
    }
}

#[tokio::test]
async fn long_lists_and_histories_come_in_pages() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;
    for number in 0..51 {
        cluster.connect(&format!("a%26b-{number:02}")).await;
    }
    for _ in 0..17 {
        mail.refresh().await.expect(200);
    }
    let admin = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;

    let first = admin.read("/connections?prefix=a%26b&status=&owner=").await;
    let next = between(&first, r#"rel="next" href=""#, "\"").replace("&#38;", "&");
    let second = admin.read(&format!("/connections{next}")).await;
    assert_eq!([&first, &second].map(|page| page.matches("<bdi>").count()), [50, 1]);
    assert!(second.contains("b-50") && !second.contains("Next page"));

    let events = async |query: &str| {
        admin.read(&format!("/connections/mail{query}")).await.matches("<li class").count()
    };
    assert!(admin.read("/connections/mail").await.contains(r##""?through=2#history">Older"##));
    assert_eq!([events("").await, events("?through=2").await, events("?through=-9").await], [50, 2, 1]);
}

#[tokio::test]
async fn an_erased_connection_keeps_its_history_but_not_its_name() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("ada-mail").await;
    mail.delete("?revoke=false").await.expect(204);

    let page =
        Visitor::sign_in(cluster.api(), ADMIN_KEY).await.read(&format!("/connections/{}", mail.id)).await;

    assert!(page.contains("<b>Erased</b>") && !page.contains("ada-mail"), "{page}");
}

#[tokio::test]
async fn a_bad_request_gets_a_page_that_names_the_cause() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let admin = Visitor::sign_in(cluster.api(), ADMIN_KEY).await;
    let long_note = "x".repeat(2001);

    for (request, status, cause) in [
        (admin.get("/connections?owner=%3Cb%3E"), 400, "an owner is"),
        (admin.get("/connections?%3Cb%3E=1"), 400, "unknown field"),
        (admin.get("/connections/%FF"), 400, "UTF-8"),
        (admin.get("?period=year"), 400, "period"),
        (admin.get("/incidents/none"), 404, "no such incident"),
        (admin.get("/none"), 404, "no such page"),
        (admin.post("/incidents/none/resolve", &[("note", &long_note)]), 400, "2000 bytes"),
    ] {
        let reply = request.await;
        reply.expect(status);
        assert!(reply.body.contains(cause) && !reply.body.contains("<b>"), "{}", reply.body);
        assert!(reply.header("Content-Type").starts_with("text/html"));
        assert!(reply.header("Content-Security-Policy").starts_with("default-src 'none';"));
    }
}
