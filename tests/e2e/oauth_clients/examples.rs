//! The Worker in `workerd` and the Python client, against an API that accepts only a grant's newest token.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::{HeaderMap, StatusCode};
use nix::sys::signal::Signal;
use sandbox::{Canned, Fault};
use tokio::net::TcpListener;

use super::credentials;
use crate::support::{Cluster, Connection, Output, Process, Store, until};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");

struct Scene {
    cluster: Cluster,
    mail: Connection,
    api_url: String,
    /// Makes the API reject the grant's first access token, although that has not expired.
    rejects_first_token: Arc<AtomicBool>,
}

impl Scene {
    async fn start(prepare: fn(Connection) -> Connection) -> Self {
        let cluster = Cluster::start(Store::Sqlite).await;
        let mail = prepare(cluster.authorize("mail")).create().await;
        let rejects_first_token = Arc::new(AtomicBool::new(false));
        let (grant, rejects) = (mail.grant.clone(), rejects_first_token.clone());
        let first = grant.tokens().access_token;
        let api = axum::Router::new().fallback(async move |headers: HeaderMap| {
            let newest = grant.tokens().access_token;
            let is_rejected = newest == first && rejects.load(Ordering::SeqCst);
            match headers["Authorization"] == format!("Bearer {newest}") && !is_rejected {
                true => Ok("hello"),
                false => Err(StatusCode::UNAUTHORIZED),
            }
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api_url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, api).into_future());
        Self { cluster, mail, api_url, rejects_first_token }
    }

    async fn run(&self, command: &mut Command, input: &str) -> Output {
        let (id, key) = credentials(&self.cluster, "default", "service").await;
        command
            .env("LEDGER_URL", self.cluster.nodes[0].url())
            .env("LEDGER_KEY_ID", id)
            .env("LEDGER_KEY", key);
        command.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
        // So that miniflare can end its workerd.
        Process::spawn_with_input(command, input).ended_by(Signal::SIGTERM).exit().await
    }

    /// What the eight isolates answered.
    async fn race(&self) -> String {
        let mut node = Command::new("node");
        node.arg(format!("{EXAMPLES}/worker/race.js"))
            .env("CONNECTION", "mail")
            .env("API_URL", &self.api_url);
        self.run(&mut node, "").await.succeeded()
    }

    async fn python(&self, calls: usize) -> Output {
        let mut python = Command::new(format!("{EXAMPLES}/python/.venv/bin/python"));
        python.arg(format!("{EXAMPLES}/python/client.py")).args(["mail", &self.api_url]);
        self.run(python.env("OAUTHLIB_INSECURE_TRANSPORT", "1"), &"\n".repeat(calls)).await
    }

    fn throttle_once(&self) {
        self.mail.grant.fail_once(Fault::Answer(Canned::status(429).header("retry-after", "1")));
    }
}

#[tokio::test]
async fn isolates_that_find_an_expired_token_cause_one_exchange() {
    let scene = Scene::start(Connection::expired).await;

    assert_eq!(scene.race().await, "200 hello\n".repeat(8));
    assert_eq!(scene.mail.grant.record().presented, [1, 0]);
}

#[tokio::test]
async fn isolates_get_past_a_401_and_a_503_and_report_an_ended_grant() {
    let scene = Scene::start(|mail| mail).await;
    scene.rejects_first_token.store(true, Ordering::SeqCst);
    scene.throttle_once();

    assert_eq!(scene.race().await, "200 hello\n".repeat(8));
    let totals = scene.cluster.provider.totals();
    assert_eq!((totals.requests, totals.exchanges), (2, 1));

    scene.mail.revoke().await.expect(200);
    assert_eq!(scene.race().await, "403 Connect your account again.\n".repeat(8));
}

#[tokio::test]
async fn python_clients_wait_out_a_503_share_one_exchange_and_report_an_ended_grant() {
    let scene = Scene::start(Connection::expired).await;
    scene.throttle_once();

    let outputs = tokio::join!(scene.python(2), scene.python(2));

    assert_eq!(outputs.0.succeeded() + &outputs.1.succeeded(), "200 hello\n".repeat(4));
    assert_eq!(scene.cluster.provider.totals().exchanges, 1);
    scene.mail.revoke().await.expect(200);
    scene.python(1).await.failed_naming(&["connect the account again"]);
}

#[tokio::test]
async fn a_python_client_gets_past_a_401() {
    // A twelfth of this lifetime must pass before asking again replaces the token.
    let scene = Scene::start(|mail| mail.with("expires_in", 60)).await;
    scene.rejects_first_token.store(true, Ordering::SeqCst);

    let served = async || scene.python(2).await.succeeded().ends_with("200 hello\n");
    until("the rejected token to be replaced", served).await;

    assert_eq!(scene.mail.await_event("Requested").await["why"], "forced");
    assert_eq!(scene.mail.grant.record().presented, [1, 0]);
}
