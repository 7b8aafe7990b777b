use futures_util::future::join_all;
use sandbox::{Behaviour, Reuse, Rotation};
use serde_json::{Value, json};

use super::{assert_has, service, shell, trace};
use crate::support::{Cluster, Connection, Process, Setup, Store, column, text};

on_both_stores!(
    each_generation_has_its_own_recipients_and_only_a_first_read_writes,
    a_refresh_token_is_traced_through_its_life_and_after_erasure,
    a_token_that_is_not_rotated_spans_generations,
    a_late_answers_tokens_are_traced_as_spare_and_never_delivered,
    a_token_that_came_after_the_logout_is_traced,
    a_token_is_traced_in_every_connection_that_held_it_and_in_no_other_tenant,
);

fn each(trace: &Value, list: &str, field: &str) -> Value {
    column(trace[list].as_array().unwrap(), field)
}

async fn each_generation_has_its_own_recipients_and_only_a_first_read_writes(store: Store) {
    let cluster = Setup::on(store).nodes(2).start().await;
    let mail = cluster.connect("mail").await;
    let first = mail.grant.tokens();
    let (asker, asking) = service(&cluster, 1).await;
    let reader = cluster.api().make_key("default", "service").await.expect(201);
    let read = |node| mail.via(&cluster.api_at(node).with_key(text(&reader["key"]))).token().into_future();
    let read_everywhere = async || assert!(join_all((0..20).map(read)).await.iter().all(|r| r.status == 200));

    read_everywhere().await;
    mail.via(&asking).refresh().await.expect(200);
    read_everywhere().await;
    read_everywhere().await;
    mail.via(&asking).token().await.expect(200);

    assert_eq!(
        mail.history().await,
        ["Connected", "Delivered", "Requested", "Sent", "Succeeded", "Delivered"]
    );
    let old = trace(cluster.api_at(1), &first.access_token).await.expect(200);
    assert_has(&old, json!({ "connection_id": mail.id, "kind": "access", "generation": 1, "live": false }));
    assert_eq!(each(&old, "recipients", "key"), json!(["admin", reader["id"]]));
    assert_eq!(each(&old, "recipients", "name"), json!([null, reader["name"]]));
    let new = trace(cluster.api(), &mail.grant.tokens().access_token).await.expect(200);
    assert_has(&new, json!({ "generation": 2, "live": true, "fate": "current", "sends": [] }));
    assert_eq!(each(&new, "recipients", "key"), json!([asker, reader["id"]]));
    assert_eq!(each(&new, "recipients", "how"), json!(["asked", "delivered"]));
}

async fn a_refresh_token_is_traced_through_its_life_and_after_erasure(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let first = mail.grant.tokens().refresh_token;
    mail.refresh().await.expect(200);
    let second = mail.grant.tokens().refresh_token;
    cluster
        .authorize("copy")
        .with("refresh_token", first.clone())
        .put()
        .await
        .problem(409, "token_already_spent");
    let traced = async |token| trace(cluster.api(), token).await.expect(200);

    let spent = traced(&first).await;
    assert_has(&spent, json!({ "name": "mail", "kind": "refresh", "fate": "superseded", "replays": 1 }));
    assert_eq!(each(&spent, "sends", "outcome"), json!(["Succeeded"]));
    assert_eq!(each(&spent, "recipients", "how"), json!(["brought"]));
    let live = traced(&second).await;
    assert_has(&live, json!({ "generation": 2, "live": true, "sends": [], "recipients": [] }));
    assert_eq!(each(&live, "access_recipients", "key"), json!(["admin"]));

    let again = cluster.authorize("mail");
    again.put().await.expect(200);
    mail.delete("").await.expect(204);
    let third = again.grant.tokens().refresh_token;

    assert_has(&traced(&second).await, json!({ "fate": "replaced", "provider_revocation": null }));
    assert_has(&traced(&third).await, json!({ "connection_id": mail.id, "name": null, "fate": "revoked" }));
}

async fn a_token_that_is_not_rotated_spans_generations(store: Store) {
    let behaviour = Behaviour { rotation: Rotation::Repeat, ..Behaviour::default() };
    let cluster = Setup::on(store).behaviour(behaviour).start().await;
    let mail = cluster.authorize("mail").expired().create().await;
    let tokens = mail.grant.tokens();
    let traced = async |token| trace(cluster.api(), token).await.expect(200);
    assert_has(&traced(&tokens.access_token).await, json!({ "fate": "expired", "live": false }));

    for _ in 0..3 {
        mail.refresh().await.expect(200);
    }

    let expected = json!({ "generation": 1, "last_generation": 4, "live": true, "send_count": 3 });
    assert_has(&traced(&tokens.refresh_token).await, expected);
}

async fn a_late_answers_tokens_are_traced_as_spare_and_never_delivered(store: Store) {
    let behaviour = Behaviour { reuse: Reuse::Harmless, ..Behaviour::default() };
    let setup = Setup::on(store).behaviour(behaviour).contract("reuse = 'harmless'");
    let cluster = setup.short_deadline().start().await;
    let mail = cluster.connect("mail").await;
    let first = mail.grant.tokens();
    let (_caller, gate) = mail.refresh_in_flight().await;
    let late = mail.grant.tokens();
    mail.await_field("generation", 2).await;
    gate.release();
    mail.await_event("LateAnswer").await;
    mail.via(&service(&cluster, 0).await.1).token().await.expect(200);
    let traced = async |token| trace(cluster.api(), token).await.expect(200);

    assert_has(
        &traced(&late.refresh_token).await,
        json!({ "fate": "spare", "live": true, "generation": null }),
    );
    assert_has(&traced(&late.access_token).await, json!({ "fate": "discarded", "recipients": [] }));
    assert_eq!(
        each(&traced(&first.refresh_token).await, "sends", "outcome"),
        json!(["LateAnswer", "Succeeded"])
    );
}

async fn a_token_that_came_after_the_logout_is_traced(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let (_caller, gate) = mail.refresh_in_flight().await;
    let late = mail.grant.tokens().refresh_token;
    mail.revoke().await.expect(200);
    gate.release();
    mail.await_field("provider_revocation", "confirmed").await;

    let expected = json!({ "fate": "revoked", "live": false, "provider_revocation": "confirmed" });
    assert_has(&trace(cluster.api(), &late).await.expect(200), expected);
}

async fn a_token_is_traced_in_every_connection_that_held_it_and_in_no_other_tenant(store: Store) {
    let cluster = Cluster::start(store).await;
    let old = cluster.connect("old").await;
    old.delete("?revoke=false").await.expect(204);
    let new = Connection::new(cluster.api().clone(), "new", old.grant.clone()).create().await;
    let token = old.grant.tokens().refresh_token;

    let traced = trace(cluster.api(), &token).await.expect(200);

    assert_has(&traced, json!({ "connection_id": new.id, "live": true }));
    assert_eq!(each(&traced, "also_held_by", "connection_id"), json!([old.id]));
    trace(&cluster.api().as_role("south", "auditor").await, &token).await.problem(404, "not_found");
}

#[tokio::test]
async fn the_command_takes_the_token_on_standard_input_and_never_repeats_it() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let (mail, shell) = (cluster.connect("mail").await, shell(&cluster));
    let token = mail.grant.tokens().refresh_token;
    mail.refresh().await.expect(200);
    let pipe =
        async |input: &str| Process::spawn_with_input(&mut shell.command(&["trace"]), input).exit().await;

    let printed = pipe(&format!("{token}\r\n")).await.succeeded();

    for word in [&mail.id, "superseded", "brought", "Succeeded"] {
        assert!(printed.contains(word), "{word} is not in:\n{printed}");
    }
    let misplaced = shell.run(&["trace", &token]).await;
    assert!(
        ![&printed, &misplaced.stderr, &cluster.nodes[0].process.stderr()]
            .iter()
            .any(|out| out.contains(&token))
    );
    misplaced.failed_naming(&["standard input"]);
    pipe("\n").await.failed_naming(&["one token"]);
    pipe("unknown").await.failed_naming(&["never held"]);
}
