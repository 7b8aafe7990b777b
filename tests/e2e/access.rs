//! A key sees only its own tenant, and only what its role allows (G7).

use serde_json::json;

use crate::support::{Api, Cluster, Connection, Request, Store, column, text};

on_both_stores!(
    every_route_needs_a_known_key,
    each_role_has_its_own_routes,
    another_tenants_connection_does_not_exist,
    tenants_share_neither_names_nor_duplicate_checks,
    only_the_root_admin_key_crosses_tenants,
    a_key_is_shown_once_and_listed_until_removed,
);

/// Every route of one connection, with the roles that may use it. The destructive ones come last.
fn connection_routes(connection: &Connection) -> Vec<(Request, &'static [&'static str])> {
    vec![
        (connection.get(""), &["service", "auditor", "admin"]),
        (connection.get("/events"), &["auditor", "admin"]),
        (connection.get("?version=1"), &["auditor", "admin"]),
        (connection.token(), &["service", "admin"]),
        (connection.refresh(), &["service", "admin"]),
        (connection.post("/activate"), &["service", "admin"]),
        (connection.revoke(), &["service", "admin"]),
        (connection.delete(""), &["service", "admin"]),
    ]
}

async fn all_routes(cluster: &Cluster, api: &Api, name: &str) -> Vec<(Request, &'static [&'static str])> {
    let key = cluster.api().make_key("default", "service").await.expect(201);
    let connection = cluster.connect(name).await;
    let mut routes = connection_routes(&connection.via(api));
    let suspect = json!({ "token": connection.grant.tokens().refresh_token });
    routes.push((api.post("/v1/trace").json(&suspect), &["auditor", "admin"]));
    routes.push((api.get("/v1/events"), &["auditor", "admin"]));
    routes.push((cluster.authorize(&format!("{name}-new")).via(api).put(), &["service", "admin"]));
    routes.push((api.get("/v1/connections"), &["service", "auditor", "admin"]));
    routes.push((api.get("/v1/incidents"), &["auditor", "admin"]));
    routes.push((api.get("/v1/keys"), &["admin"]));
    routes.push((api.make_key("default", "admin"), &["admin"]));
    routes.push((api.delete(&format!("/v1/keys/{}", text(&key["id"]))), &["admin"]));
    routes
}

async fn every_route_needs_a_known_key(store: Store) {
    let cluster = Cluster::start(store).await;
    let strangers =
        [("none", cluster.api().without_key()), ("wrong", cluster.api().with_key(&"x".repeat(44)))];

    for (name, stranger) in strangers {
        for (request, _) in all_routes(&cluster, &stranger, name).await {
            request.await.problem(401, "unauthorized");
        }
    }

    assert_eq!(cluster.provider.totals(), sandbox::Totals::default());
}

async fn each_role_has_its_own_routes(store: Store) {
    let cluster = Cluster::start(store).await;
    for role in ["service", "auditor", "admin"] {
        let api = cluster.api().as_role("default", role).await;
        for (route, (request, allowed)) in all_routes(&cluster, &api, role).await.into_iter().enumerate() {
            let reply = request.await;
            let expected = if allowed.contains(&role) { 200..300 } else { 403..404 };
            assert!(expected.contains(&reply.status), "{role} on route {route}: {reply:?}");
        }
    }
}

async fn another_tenants_connection_does_not_exist(store: Store) {
    let cluster = Cluster::start(store).await;
    let (ours, theirs) = (cluster.api().for_tenant("north"), cluster.api().as_role("south", "admin").await);
    let mail = cluster.authorize("mail").via(&ours).create().await;
    let dead = cluster.authorize("dead").via(&ours).create().await;
    dead.grant.revoke();
    dead.refresh().await.expect(409);
    dead.await_incident("grant_revoked").await;
    mail.token().await.expect(200);

    for foreign in [mail.via(&theirs), mail.by_id().via(&theirs), mail.via(cluster.api())] {
        for (request, _) in connection_routes(&foreign) {
            request.await.problem(404, "not_found");
        }
    }
    cluster.authorize(&mail.id).via(&theirs).put().await.problem(404, "not_found");

    for list in ["/v1/connections", "/v1/incidents", &format!("/v1/incidents?connection_id={}", dead.id)] {
        assert!(theirs.list(list).await.is_empty(), "{list}");
    }
    assert_eq!(mail.history().await, ["Connected"]);
}

async fn tenants_share_neither_names_nor_duplicate_checks(store: Store) {
    let cluster = Cluster::start(store).await;
    let north = cluster.api().as_role("north", "service").await;
    let south = cluster.api().as_role("south", "service").await;

    let ours = cluster.authorize("mail").via(&north).create().await;
    let theirs = cluster.authorize("mail").via(&south).create().await;

    ours.assert_live(&ours.token().await, 1);
    theirs.assert_live(&theirs.token().await, 1);
    // A refusal would tell one tenant which tokens another holds.
    Connection::new(south, "copy", ours.grant).put().await.expect(201);
}

async fn only_the_root_admin_key_crosses_tenants(store: Store) {
    let cluster = Cluster::start(store).await;
    let north = cluster.api().as_role("north", "admin").await;
    let south_key = cluster.api().make_key("south", "service").await.expect(201);
    let south = cluster.api().with_key(text(&south_key["key"]));
    let mail = cluster.authorize("mail").via(&south).create().await;

    mail.via(&cluster.api().for_tenant("south")).token().await.expect(200);

    mail.via(&north.for_tenant("south")).token().await.problem(403, "forbidden");
    north.make_key("south", "service").await.problem(403, "forbidden");
    north.delete(&format!("/v1/keys/{}", text(&south_key["id"]))).await.problem(404, "not_found");
    north.make_key("north", "service").await.expect(201);
    assert_eq!(column(&north.list("/v1/keys").await, "tenant"), json!(["north", "north"]));
    mail.token().await.expect(200);
}

async fn a_key_is_shown_once_and_listed_until_removed(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let api = cluster.api().clone();
    let key = api.make_key("default", "auditor").await.expect(201);
    let path = format!("/v1/keys/{}", text(&key["id"]));
    cluster.nodes[0].restart().await;

    api.with_key(text(&key["key"])).get("/v1/incidents").await.expect(200);
    let listed = api.list("/v1/keys").await;
    assert_eq!((column(&listed, "id"), column(&listed, "role")), (json!([key["id"]]), json!(["auditor"])));
    assert!(!listed[0].to_string().contains(text(&key["key"])));

    api.delete(&path).await.expect(204);
    api.delete(&path).await.problem(404, "not_found");
    assert!(api.list("/v1/keys").await.is_empty());
}
