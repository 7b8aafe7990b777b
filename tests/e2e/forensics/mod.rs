//! An analyst's work: replaying a connection, searching the ledger, tracing a token and cutting it off.

mod details;
mod expiring_keys;
mod long_history;
mod replay;
mod search;
mod trace;

use serde_json::{Value, json};

use crate::support::{ADMIN_KEY, Api, Cluster, Home, Request, text};

fn shell(cluster: &Cluster) -> Home {
    let mut shell = Home::empty();
    shell.set("TOKEN_LEDGER_URL", &cluster.nodes[0].url());
    shell.set("TOKEN_LEDGER_API_KEY", ADMIN_KEY);
    shell
}

async fn run_json<T: serde::de::DeserializeOwned>(cluster: &Cluster, arguments: &[&str]) -> T {
    serde_json::from_str(&shell(cluster).run(&[arguments, &["--json"]].concat()).await.succeeded()).unwrap()
}

fn trace(api: &Api, token: &str) -> Request {
    api.post("/v1/trace").json(&json!({ "token": token }))
}

/// A new service key's id, and a client of that node with it.
async fn service(cluster: &Cluster, node: usize) -> (String, Api) {
    let key = cluster.api().make_key("default", "service").await.expect(201);
    (text(&key["id"]).into(), cluster.api_at(node).with_key(text(&key["key"])))
}

#[track_caller]
fn assert_has(item: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(item.get(field), Some(value), "{field} of {item:#}");
    }
}
