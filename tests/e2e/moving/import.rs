use serde_json::json;

use super::{assert_tally, connections, import, report, row};
use crate::support::{Cluster, Store, column};

on_both_stores!(
    a_file_of_many_batches_is_imported_once_and_no_provider_is_called,
    an_old_file_changes_nothing_and_raises_no_incident,
    an_import_neither_drops_a_refresh_token_nor_undoes_an_erasure,
    a_dry_run_refuses_what_the_import_then_refuses,
    two_imports_at_once_give_each_token_one_name,
);

async fn a_file_of_many_batches_is_imported_once_and_no_provider_is_called(store: Store) {
    let cluster = Cluster::start(store).await;
    let names = (0..1200).map(|number| format!("user-{number}"));
    let users: Vec<_> = names.map(|name| (cluster.authorize(&name), name)).collect();
    let file: String = users.iter().map(|(user, name)| row(name, user)).collect();

    assert_tally(&import(&cluster, &["--standby"], &file).await, [1200, 0, 0], &[]);
    assert_eq!(connections(&cluster, &["activate", "--all"]).await["activated"], 1200);
    assert_tally(&import(&cluster, &["--standby"], &file).await, [0, 0, 1200], &[]);

    assert_eq!(cluster.provider.totals().requests, 0);
    let (last, _) = &users[1199];
    last.assert_live(&last.token().await, 1);
    last.assert_survived(1).await;
}

async fn an_old_file_changes_nothing_and_raises_no_incident(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail");
    let first = row("mail", &mail);
    assert_tally(&import(&cluster, &[], &first).await, [1, 0, 0], &[]);
    mail.assert_survived(1).await;
    let (second, renamed) = (row("mail", &mail), row("renamed", &mail));
    mail.assert_survived(2).await;
    let history = mail.history().await;

    assert_tally(&import(&cluster, &[], &first).await, [0, 0, 1], &[]);
    assert_tally(&import(&cluster, &["--update-standby"], &second).await, [0, 0, 1], &[]);
    assert_tally(&import(&cluster, &[], &renamed).await, [0, 0, 0], &[(1, "token_already_spent")]);

    assert_eq!(mail.history().await, history);
    mail.assert_survived(3).await;
}

async fn an_import_neither_drops_a_refresh_token_nor_undoes_an_erasure(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.authorize("mail");
    let file = row("mail", &mail);
    assert_tally(&import(&cluster, &["--standby"], &file).await, [1, 0, 0], &[]);

    let bare = json!({ "name": "mail", "provider": "sandbox", "access_token": "newer" }).to_string();
    assert_tally(&import(&cluster, &["--update-standby"], &bare).await, [0, 0, 0], &[(1, "invalid_request")]);
    mail.delete("?revoke=false").await.expect(204);
    assert_tally(&import(&cluster, &[], &file).await, [0, 0, 0], &[(1, "reauthorization_required")]);

    assert_tally(&import(&cluster, &[], &bare).await, [1, 0, 0], &[]);
    mail.delete("?revoke=false").await.expect(204);
    assert_tally(&import(&cluster, &[], &bare).await, [0, 0, 0], &[(1, "reauthorization_required")]);

    mail.create().await.assert_survived(1).await;
}

async fn a_dry_run_refuses_what_the_import_then_refuses(store: Store) {
    let cluster = Cluster::start(store).await;
    let (taken, new, other) =
        (cluster.connect("taken").await, cluster.authorize("new"), cluster.authorize("-"));
    let secret = other.grant.tokens().refresh_token;
    let filler = (0..500).map(|number| row(&format!("user-{number}"), &cluster.authorize("-")));
    let file = [
        row("new", &new),
        row("second-name", &taken),
        row("taken", &cluster.authorize("-")),
        row("elsewhere", &cluster.authorize("-")).replace("\"sandbox\"", "\"unknown\""),
        format!("{{\"name\": \"cut\", \"refresh_token\": \"{secret}\n"),
        format!("{}\n", json!({ "name": "misplaced", "provider": "sandbox", "expires_at": secret })),
        format!("{}\n", json!({ "name": "as-key", &secret: 1 })),
        filler.collect(),
        row("later-batch", &new),
        row("new", &other),
        row("new", &new),
    ];
    let failures = [
        (2, "token_in_use"),
        (3, "precondition_failed"),
        (4, "invalid_request"),
        (5, "invalid_request"),
        (6, "invalid_request"),
        (7, "invalid_request"),
        (508, "token_in_use"),
        (509, "invalid_request"),
    ];

    let rehearsal = import(&cluster, &["--dry-run"], &file.concat()).await;
    assert_tally(&rehearsal, [501, 0, 1], &failures);
    new.get("").await.problem(404, "not_found");
    let real = import(&cluster, &[], &file.concat()).await;
    assert_tally(&real, [501, 0, 1], &failures);

    let printed = real.stdout + &real.stderr;
    assert!(printed.contains("line 508: token_in_use: line 1 has"), "{printed}");
    assert!(!cluster.provider.issued_tokens().iter().any(|token| printed.contains(token)), "{printed}");
    taken.assert_survived(1).await;
    new.assert_survived(1).await;
}

async fn two_imports_at_once_give_each_token_one_name(store: Store) {
    let cluster = Cluster::start(store).await;
    let users: Vec<_> = (0..300).map(|_| cluster.authorize("-")).collect();
    let file =
        |side| -> String { (0..).zip(&users).map(|(n, user)| row(&format!("{side}{n}"), user)).collect() };
    let (left, right) = (file("left"), file("right"));

    let (left, right) = tokio::join!(import(&cluster, &[], &left), import(&cluster, &[], &right));

    let total =
        |field| [&left, &right].map(|output| report(output)[field].as_u64().unwrap()).iter().sum::<u64>();
    assert_eq!((total("created"), total("failed")), (300, 300));
}

#[tokio::test]
async fn the_route_keeps_to_the_key_s_tenant_and_role_and_to_its_limits() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let item = |name, token, tenant| json!({ "name": name, "provider": "sandbox", "refresh_token": token, "tenant": tenant });
    let items = [
        item("a", "one", "acme"),
        item("b", "two", "other"),
        item("c", "one", "acme"),
        item("a", "3", "acme"),
    ];
    let batch = json!({ "items": items, "dry_run": true });
    let service = cluster.api().as_role("acme", "service").await;

    let report = service.post("/v1/import").json(&batch).await.expect(200);

    let codes = column(report["failed"].as_array().unwrap(), "code");
    assert_eq!(
        (&report["created"], codes),
        (&json!(1), json!(["forbidden", "token_in_use", "invalid_request"]))
    );
    let too_many = json!({ "items": vec![&items[0]; 1001] });
    service.post("/v1/import").json(&too_many).await.problem(400, "invalid_request");
    service.post("/v1/activate").await.problem(400, "invalid_request");
    let auditor = cluster.api().as_role("acme", "auditor").await;
    auditor.post("/v1/import").json(&batch).await.problem(403, "forbidden");
}
