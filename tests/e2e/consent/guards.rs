//! Who may use a link, how often and for how long.

use futures_util::future::join_all;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::stage::{CODE, ISSUER, PUBLIC_URL, RETURN_URL, Stage, Visitor, query, tokens, visit};
use crate::support::{Home, Postgres, Setup, Store, text, until};

on_both_stores!(only_the_first_code_uses_a_link_up, racing_callbacks_cause_one_exchange);

async fn only_the_first_code_uses_a_link_up(store: Store) {
    let stage = Stage::start(store).await;
    let link = stage.link("ada", json!({})).await;
    let scanner = stage.open(&link).await;
    scanner.come_back(stage.node(0), &[("error", "login_required")]).await.expect(400, "Not connected");
    let user = stage.open(&link).await;
    assert_ne!(scanner.asked("code_challenge"), user.asked("code_challenge"));
    assert_eq!(stage.show(&link).await["status"], "open");

    stage.finish(&user, 200, tokens("ada")).await.expect(200, "Connected");
    user.come_back(stage.node(1), &[("code", CODE)]).await.expect(200, "Connected");
    scanner.come_back(stage.node(1), &[("code", "another")]).await.expect(410, "no longer works");
    visit(stage.node(0), text(&link["url"]), "").await.expect(410, "no longer works");
    stage.assert_no_exchange().await;
    assert_eq!(stage.show(&link).await["error"], json!(null));
}

async fn racing_callbacks_cause_one_exchange(store: Store) {
    let stage = Stage::start(store).await;
    let link = stage.link("ada", json!({})).await;
    let visitors = [stage.open(&link).await, stage.open(&link).await];
    let callbacks = (0..16).map(|turn| visitors[turn / 8].come_back(stage.node(turn), &[("code", CODE)]));
    let answer = async { stage.exchange().await.answer(200, tokens("ada")).await };
    let (pages, ()) = tokio::join!(join_all(callbacks), answer);

    assert_eq!(pages.iter().filter(|page| page.status == 410).count(), 8, "{pages:#?}");
    until("the connection", async || stage.show(&link).await["status"] == "connected").await;
    stage.assert_no_exchange().await;
}

#[tokio::test]
async fn an_expired_link_stops_working_and_is_deleted() {
    let mut stage = Stage::start(Store::Sqlite).await;
    let lasting = stage.link("bob", json!({})).await;
    let link = stage.link("ada", json!({ "expires_in": 3 })).await;
    let user = stage.open(&link).await;
    until("the link to expire", async || stage.show(&link).await["status"] == "expired").await;
    visit(stage.node(0), text(&link["url"]), "").await.expect(410, "expired");
    user.come_back(stage.node(1), &[("code", CODE)]).await.expect(400, "expired");
    stage.assert_no_exchange().await;

    stage.age_links(10).await;
    let path = format!("/v1/links/{}", text(&link["id"]));
    until("the link to be deleted", async || stage.cluster.api().get(&path).await.status == 404).await;
    assert_eq!(stage.show(&lasting).await["status"], "open");
}

#[tokio::test]
async fn a_callback_counts_only_in_its_own_browser_at_its_own_redirect_uri() {
    let stage = Stage::start(Store::Postgres).await;
    let link = stage.link("ada", json!({})).await;
    let first = visit(stage.node(0), text(&link["url"]), "").await;
    assert!(
        first.cookie().starts_with("__Host-")
            && first.cookie().contains("; HttpOnly; SameSite=Lax; Secure; Path=/;")
    );
    assert_eq!(first.headers["referrer-policy"], "no-referrer");

    let (user, other) = (stage.open(&link).await, stage.open(&link).await);
    let callback = user.callback(&[("code", CODE)]);
    for (url, cookie) in [
        (&*callback, ""),
        (&callback, &other.cookie),
        (&callback.replace("/callback/acme", "/callback/sandbox"), &user.cookie),
        (&callback.replace("&code", "x&code"), &user.cookie),
        (&format!("{callback}&code=second"), &user.cookie),
        (&format!("{PUBLIC_URL}/callback/acme?code={CODE}"), &user.cookie),
    ] {
        visit(stage.node(0), url, cookie).await.expect(400, "did not start here");
    }
    stage.assert_no_exchange().await;

    let second_tab = visit(stage.node(0), text(&link["url"]), &user.cookie).await;
    assert_eq!(second_tab.location(), user.consent_url);
    stage.finish(&user, 200, tokens("ada")).await.expect(200, "Connected");
}

#[tokio::test]
async fn a_link_belongs_to_its_tenant_and_ends_with_its_key() {
    let stage = Stage::start(Store::Postgres).await;
    let admin = stage.cluster.api();
    let key = admin.make_key("north", "service").await.expect(201);
    let (north, south) = (admin.with_key(text(&key["key"])), admin.as_role("south", "service").await);
    let ask =
        |api: &crate::support::Api| api.post("/v1/connections/ada/link").json(&json!({ "provider": "acme" }));
    ask(&admin.as_role("north", "auditor").await).await.problem(403, "forbidden");
    ask(&admin.without_key()).await.problem(401, "unauthorized");

    let link = ask(&north).await.expect(201);
    let (user, southern) = (stage.open(&link).await, stage.open(&ask(&south).await.expect(201)).await);
    let crossed = Visitor { cookie: southern.cookie, ..user.clone() };
    crossed.come_back(stage.node(0), &[("code", CODE)]).await.expect(400, "did not start here");
    stage.finish(&user, 200, tokens("ada")).await.expect(200, "Connected");
    north.get("/v1/connections/ada/token").await.expect(200);
    south.get("/v1/connections/ada").await.problem(404, "not_found");
    south.get(&format!("/v1/links/{}", text(&link["id"]))).await.problem(404, "not_found");

    let late = stage.open(&ask(&north).await.expect(201)).await;
    admin.for_tenant("north").delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    late.come_back(stage.node(1), &[("code", CODE)]).await.expect(410, "no longer works");
    stage.assert_no_exchange().await;
}

#[tokio::test]
async fn a_code_from_another_issuer_is_not_used() {
    let (strict, slashed) = (format!("response_issuer = '{ISSUER}'"), format!("{ISSUER}/"));
    let other = "https://other.example";
    for (keys, refused) in [(&*strict, &[other, &slashed, ""][..]), ("", &[other])] {
        let stage = Stage::with(Setup::on(Store::Postgres), keys).await;
        let link = stage.link("ada", json!({})).await;
        let user = stage.open(&link).await;
        for iss in refused {
            for field in [("code", CODE), ("error", "access_denied")] {
                user.come_back(stage.node(0), &[field, ("iss", iss)]).await.expect(400, "Not connected");
            }
        }
        assert_eq!(stage.show(&link).await["error"], "wrong_issuer");
        stage.assert_no_exchange().await;

        let answer = async { stage.exchange().await.answer(200, tokens("ada")).await };
        let (page, ()) =
            tokio::join!(user.come_back(stage.node(0), &[("code", CODE), ("iss", ISSUER)]), answer);
        page.expect(200, "Connected");
    }
}

#[tokio::test]
async fn users_return_to_listed_urls_only() {
    let stage = Stage::start(Store::Postgres).await;
    for url in [
        "https://other.example/done",
        "https://app.example.other.example/done",
        "https://app.example@other.example/done",
        "http://app.example/done",
        "https://app.example/done/../else",
        "https://app.example/done/more",
        "https://app.example/done#part",
        "https://app.example/done?status=connected",
        "/done",
    ] {
        let request = json!({ "provider": "acme", "return_url": url });
        let reply = stage.cluster.api().post("/v1/connections/ada/link").json(&request).await;
        assert!(reply.problem(400, "invalid_request").starts_with("return_url"), "{url}");
    }

    let link = stage.link("ada", json!({ "return_url": format!("{RETURN_URL}?tab=apps") })).await;
    let user = stage.open(&link).await;
    let denied = user.come_back(stage.node(0), &[("error", "access_denied")]).await.location();
    assert_eq!(
        json!(query(&denied)),
        json!({ "tab": "apps", "link": link["id"], "status": "failed", "error": "access_denied" })
    );
    let shown = stage.show(&link).await;
    assert_eq!(json!([shown["status"], shown["error"]]), json!(["failed", "access_denied"]));

    let done = stage.finish(&user, 200, tokens("ada")).await.location();
    assert!(done.as_str().starts_with(RETURN_URL));
    let code = &query(&done)["code"];
    assert_eq!(
        json!(query(&done)),
        json!({ "tab": "apps", "link": link["id"], "status": "unconfirmed", "code": code })
    );
}

#[tokio::test]
async fn the_database_and_the_logs_hold_nothing_of_a_link_in_the_clear() {
    let url = Postgres::shared_database().await;
    let setup = Setup::on(Store::Postgres).env("TOKEN_LEDGER_DATABASE_URL", &url).env("RUST_LOG", "debug");
    let stage = Stage::with(setup, "").await;
    let link =
        stage.link("ada@example.com", json!({ "authorize_params": { "login_hint": "lovelace" } })).await;
    let user = stage.open(&link).await;
    let answer = async {
        let exchange = stage.exchange().await;
        let verifier = exchange.fields["code_verifier"].clone();
        exchange.answer(200, tokens("of-ada")).await;
        verifier
    };
    let (_, verifier) = tokio::join!(user.come_back(stage.node(0), &[("code", CODE)]), answer);

    let mut database = PgConnection::connect(&url).await.unwrap();
    let select = sqlx::query_scalar("SELECT links::text || encode(sealed, 'escape') FROM links");
    let row: String = select.fetch_one(&mut database).await.unwrap();
    let everything = row + &stage.node(0).process.stderr() + &stage.node(1).process.stderr();
    let (link_secret, cookie) =
        (text(&link["url"]).rsplit('/').next().unwrap(), user.cookie.split_once('=').unwrap().1);
    for secret in [link_secret, cookie, &verifier, CODE, "ada@example.com", "lovelace", "refresh-of-ada"] {
        assert!(!everything.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_link_that_could_not_work_is_refused_with_the_fix() {
    let stage = Stage::start(Store::Sqlite).await;
    for (request, words) in [
        (json!({}), "provider: a new connection needs one"),
        (json!({ "provider": "acne" }), "acme"),
        (json!({ "provider": "sandbox" }), "authorize_url"),
        (json!({ "provider": "acme", "expires_in": 0 }), "expires_in"),
        (json!({ "provider": "acme", "scopes": ["a\0"] }), "scopes"),
        (json!({ "provider": "acme", "scopes": "a".repeat(9000) }), "8 KiB"),
        (json!({ "provider": "acme", "params": { "shop": "a.b" } }), "params"),
        (json!({ "provider": "acme", "authorize_params": { "redirect_uri": "x" } }), "remove `redirect_uri`"),
    ] {
        let reply = stage.cluster.api().post("/v1/connections/ada/link").json(&request).await;
        assert!(reply.problem(400, "invalid_request").contains(words), "{reply:?}");
    }

    let home = Home::with_keys();
    for (line, key) in
        [("public_url = 'http://ledger.example'", "public_url"), ("return_urls = ['/done']", "return_urls")]
    {
        home.write("token-ledger.toml", line);
        home.serve().exit().await.failed_naming(&[key, "https"]);
    }
}
