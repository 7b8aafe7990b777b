//! `GET /v1/feed` and `watch`.

use futures_util::future::join_all;
use reqwest::Response;
use serde_json::{Value, json};

use super::{shell, steal, telling};
use crate::support::{
    ADMIN_KEY, Cluster, Node, Process, Setup, Store, column, http_client, in_time, text, until,
};

on_both_stores!(
    pages_hold_what_the_role_and_tenant_may_see,
    a_stream_resumes_from_its_last_id_and_ends_with_its_key,
    a_reader_that_falls_behind_misses_nothing,
);

struct Events {
    response: Response,
    unread: String,
}

impl Events {
    async fn open(node: &Node, key: &str, last_id: &str) -> Self {
        let request = http_client().get(node.url() + "/v1/feed").bearer_auth(key);
        let request = request.header("Accept", "text/event-stream").header("Last-Event-ID", last_id);
        Self { response: request.send().await.unwrap().error_for_status().unwrap(), unread: String::new() }
    }

    /// The next event's id and the data of its message. Nothing, at the end of the stream.
    async fn next(&mut self) -> Option<(String, Value)> {
        loop {
            while let Some(end) = self.unread.find("\n\n") {
                let event: String = self.unread.drain(..end + 2).collect();
                if let Some((id, json)) = event.split_once("\ndata: ") {
                    let message: Value = serde_json::from_str(json).unwrap();
                    return Some((id.strip_prefix("id: ").unwrap().into(), message["data"].clone()));
                }
            }
            let chunk = in_time("an event", self.response.chunk()).await.ok()??;
            self.unread += str::from_utf8(&chunk).unwrap();
        }
    }
}

async fn pages_hold_what_the_role_and_tenant_may_see(store: Store) {
    let cluster = telling(store).nodes(2).start().await;
    let api = cluster.api_at(1);
    let mail = cluster.connect("mail").await;
    cluster.authorize("theirs").via(&api.for_tenant("north")).create().await;
    mail.assert_survived(1).await;
    steal(&mail).await;
    let files = cluster.connect("files").await;
    let (service, auditor) =
        (api.as_role("default", "service").await, api.as_role("default", "auditor").await);

    let all = auditor.list("/v1/feed").await;
    let types =
        ["status", "rotated", "incident", "status", "status"].map(|topic| format!("token-ledger.{topic}"));
    assert_eq!(column(&all, "type"), json!(types));
    assert_eq!(
        all.iter().map(|message| text(&message["data"]["name"])).collect::<String>(),
        "mail".repeat(4) + "files"
    );
    assert_eq!(auditor.list("/v1/feed?limit=1").await, all);
    assert_eq!(auditor.list("/v1/feed?type=rotated,incident").await, all[1..3]);
    assert_eq!(auditor.list(&format!("/v1/feed?connection_id={}", files.id)).await, all[4..]);
    assert_eq!(service.list("/v1/feed").await, [&all[..2], &all[3..]].concat());
    assert_eq!(api.as_role("north", "admin").await.list("/v1/feed").await.len(), 1);
    service.get("/v1/feed?type=incident").await.problem(403, "forbidden");
    service.get("/v1/feed?type=checkpoint").await.problem(403, "forbidden");
    for query in ["after=-1", "after=soon", "after=999999", "type=tokens"] {
        auditor.get(&format!("/v1/feed?{query}")).await.problem(400, "invalid_request");
    }

    let position = auditor.get("/v1/feed").await.expect(200)["position"].clone();
    files.delete("").await.expect(204);
    let news = auditor.list(&format!("/v1/feed?after={position}")).await;
    assert_eq!(news.last().unwrap()["data"]["change"], "erased");
    assert!(news.iter().all(|message| message["data"]["name"].is_null()), "{news:?}");
}

async fn a_stream_resumes_from_its_last_id_and_ends_with_its_key(store: Store) {
    let cluster = telling(store).nodes(2).start().await;
    let (node, key) =
        (cluster.nodes.last().unwrap(), cluster.api().make_key("default", "service").await.expect(201));
    cluster.connect("mail").await;
    let mut events = Events::open(node, text(&key["key"]), "now").await;

    // A new authorization makes two messages at one position.
    let mail = cluster.authorize("mail");
    mail.put().await.expect(200);
    let (first, second) = (events.next().await.unwrap(), events.next().await.unwrap());
    assert_eq!((&first.1["change"], &second.1["generation"]), (&json!("connected"), &json!(2)));
    assert_eq!(Events::open(node, ADMIN_KEY, &first.0).await.next().await.unwrap(), first);

    mail.grant.spend_elsewhere();
    mail.refresh().await.expect(409);
    assert_eq!(events.next().await.unwrap().1["change"], "revoked", "a service key sees no incident");
    let (_, resumed) = Events::open(node, ADMIN_KEY, &second.0).await.next().await.unwrap();
    assert_eq!(resumed["incident"]["kind"], "replay_detected");

    cluster.api().delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    cluster.connect("files").await;
    assert_eq!(events.next().await, None);
}

async fn a_reader_that_falls_behind_misses_nothing(store: Store) {
    let cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    // More than the stream reads at once.
    let names: Vec<_> = (0..520).map(|number| format!("user-{number}")).collect();
    for names in names.chunks(40) {
        join_all(names.iter().map(|name| cluster.connect(name))).await;
    }

    let mut events = Events::open(&cluster.nodes[0], ADMIN_KEY, "0").await;
    mail.refresh().await.expect(200);

    for position in 1..=521 {
        assert_eq!(events.next().await.unwrap().1["position"], position);
    }
    assert_eq!(events.next().await.unwrap().1["generation"], 2);
}

#[tokio::test]
async fn watch_prints_each_message_once_across_a_restart_of_the_server() {
    let mut cluster = Setup::on(Store::Sqlite).start().await;
    let mail = cluster.connect("mail").await;
    mail.assert_survived(1).await;
    let shell = shell(&cluster.nodes[0]);
    let watch =
        Process::spawn(&mut shell.command(&["watch", "--json", "--after", "1", "--type", "rotated,status"]));
    let mut for_people = Process::spawn(&mut shell.command(&["watch", "--after", "0", "--type", "rotated"]));
    for_people.announced("mail  rotated to generation 2").await;
    until("the first line", async || watch.stdout().ends_with('\n')).await;

    let node = &mut cluster.nodes[0];
    node.terminate().await;
    node.process =
        Process::spawn(&mut node.home.command(&["serve", "--listen", &node.url()["http://".len()..]]));
    node.process.announced("listening on").await;
    mail.assert_survived(2).await;

    until("the second line", async || watch.stdout().matches('\n').count() == 2).await;
    let printed: Vec<Value> =
        watch.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(printed, cluster.api().list("/v1/feed?after=1&type=rotated,status").await);
    shell.run(&["watch", "--after", "999999"]).await.failed_naming(&["the ledger ends at"]);
}

#[tokio::test]
async fn a_stream_ends_when_its_key_expires() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let request = json!({ "name": "brief", "role": "service", "expires_in": 3 });
    let key = cluster.api().post("/v1/keys").json(&request).await.expect(201);
    let mut events = Events::open(&cluster.nodes[0], text(&key["key"]), "now").await;
    let api = cluster.api().with_key(text(&key["key"]));
    until("the key to expire", async || api.get("/v1/providers").await.status == 401).await;

    cluster.connect("mail").await;

    assert_eq!(events.next().await, None);
}
