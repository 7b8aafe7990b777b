//! Alerts, as the example receiver and its Standard Webhooks library take them.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::TlsAcceptor;

use super::{await_metric, await_quiet, script, steal, telling};
use crate::support::{Cluster, Home, Process, Store, eventually, in_time, text};

on_both_stores!(
    each_owner_gets_its_own_alerts_and_no_secret_or_name,
    alerts_outlast_a_dead_endpoint_and_a_restart_and_keep_their_order,
);

struct Receiver {
    owner: &'static str,
    port: u16,
    process: Process,
}

impl Receiver {
    async fn start(owner: &'static str) -> Self {
        Self::start_on(owner, 0).await
    }

    async fn start_on(owner: &'static str, port: u16) -> Self {
        let variables = [("WEBHOOK_SECRET", secret(owner)), ("PORT", port.to_string())];
        let mut process = Process::spawn(script("examples/webhook-receiver.js").envs(variables));
        Self { owner, port: process.announced("listening on port ").await.parse().unwrap(), process }
    }

    fn table(&self) -> String {
        table(self.owner, self.port)
    }

    fn output(&self) -> String {
        self.process.stdout()
    }

    /// Waits for this many alerts, and gives a field of the incident in each that has come.
    async fn incidents(&self, count: usize, field: &str) -> Value {
        let probe = async || Some(self.output()).filter(|output| output.matches('\n').count() >= count);
        let output = eventually(&format!("{count} alerts for {}", self.owner), probe).await;
        let alerts = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        alerts.map(|alert| alert["data"]["incident"][field].clone()).collect()
    }
}

fn secret(owner: &str) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(format!("{owner:-<32}")))
}

fn table(owner: &str, port: u16) -> String {
    let secret = secret(owner);
    format!(
        "[owners.{owner}]\nwebhook_url = 'http://127.0.0.1:{port}/hidden-path'\nwebhook_secret = '{secret}'\n"
    )
}

/// Gives the incident's id.
async fn steal_from(cluster: &Cluster, tenant: &str, owner: Option<&str>) -> Value {
    let name = format!("{}@example.com", cluster.provider.issued_tokens().len());
    let connection = cluster.authorize(&name).via(&cluster.api().for_tenant(tenant)).with("owner", owner);
    steal(&connection.create().await).await["id"].clone()
}

async fn each_owner_gets_its_own_alerts_and_no_secret_or_name(store: Store) {
    let start = Receiver::start;
    let (payments, search, security) = tokio::join!(start("payments"), start("search"), start("security"));
    let tables =
        [payments.table(), "tenants = ['default']\n".into(), search.table(), security.table()].concat();
    let cluster =
        telling(store).nodes(2).setting("fallback_owner = 'security'").provider(&tables).start().await;

    let mut ids = Vec::new();
    for (tenant, owner) in [("default", None), ("default", Some("unknown")), ("north", Some("payments"))] {
        ids.push(steal_from(&cluster, tenant, owner).await);
    }
    let of_payments = steal_from(&cluster, "default", Some("payments")).await;
    let of_search = steal_from(&cluster, "north", Some("search")).await;

    assert_eq!(payments.incidents(1, "id").await, json!([of_payments]));
    assert_eq!(search.incidents(1, "id").await, json!([of_search]));
    let mut unclaimed = security.incidents(3, "id").await;
    unclaimed.as_array_mut().unwrap().sort_by_key(|id| ids.iter().position(|known| known == id));
    assert_eq!(unclaimed, json!(ids));
    let everything = [payments.output(), search.output(), security.output()].concat();
    let secrets =
        cluster.provider.issued_tokens().into_iter().chain([cluster.provider.behaviour().client_secret]);
    for secret in secrets.chain(["example.com".into()]) {
        assert!(!everything.contains(&secret), "{secret} is in {everything}");
    }
}

async fn alerts_outlast_a_dead_endpoint_and_a_restart_and_keep_their_order(store: Store) {
    let mut payments = Receiver::start("payments").await;
    payments.process.stop(Signal::SIGKILL).await;
    let mut cluster = telling(store).provider(&payments.table()).start().await;
    let id = steal_from(&cluster, "default", Some("payments")).await;
    for verb in ["acknowledge", "resolve"] {
        cluster.api().post(&format!("/v1/incidents/{}/{verb}", text(&id))).await.expect(200);
    }
    await_metric(&cluster, r#"token_ledger_alerts_pending{owner="payments"} 3"#).await;
    let complaint = cluster.nodes[0].process.announced("an alert was not delivered").await;
    assert!(!complaint.contains("hidden-path"), "a webhook's URL may be a secret: {complaint}");

    cluster.nodes[0].restart().await;
    let payments = Receiver::start_on("payments", payments.port).await;

    assert_eq!(payments.incidents(3, "status").await, json!(["open", "acknowledged", "resolved"]));
}

#[tokio::test]
async fn a_silent_endpoint_delays_no_other_and_a_redirect_is_not_followed() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let search = Receiver::start("search").await;
    let tables = table("payments", silent.local_addr().unwrap().port()) + &search.table();
    let mut cluster = telling(Store::Sqlite).provider(&tables).start().await;
    steal_from(&cluster, "default", Some("payments")).await;
    let (mut waiting, _) = in_time("the alert", silent.accept()).await.unwrap();
    waiting.read_u8().await.unwrap();

    steal_from(&cluster, "default", Some("search")).await;
    search.incidents(1, "id").await;

    // The first request is still open, or this answer would not be what its failure is put down to.
    let redirect = format!(
        "HTTP/1.1 307 Go\r\nLocation: http://127.0.0.1:{}/\r\nContent-Length: 0\r\n\r\n",
        search.port
    );
    waiting.write_all(redirect.as_bytes()).await.unwrap();
    let complaint = cluster.nodes[0].process.announced("an alert was not delivered").await;
    assert!(complaint.contains("307"), "{complaint}");
}

#[tokio::test]
async fn a_wrong_secret_is_refused_by_the_receiver_and_mended_by_sighup() {
    let fallback = Receiver::start("default").await;
    let wrong = fallback.table().replace(&secret("default"), &secret("other"));
    let mut cluster = telling(Store::Sqlite).provider(&wrong).start().await;
    let id = steal_from(&cluster, "default", None).await;
    let node = &mut cluster.nodes[0];
    node.process.announced("it answered 401").await;

    node.home.write("token-ledger.toml", &(cluster.provider.config("sandbox") + &fallback.table()));
    node.process.signal(Signal::SIGHUP);

    assert_eq!(fallback.incidents(1, "id").await, json!([id]));
}

/// Ends TLS in front of a receiver, with the certificate that `files` was last issued. Gives its own port.
async fn serve_https(files: &Home, receiver: u16) -> u16 {
    let chain = vec![CertificateDer::from_pem_file(files.path("cert.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(files.path("key.pem")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(refresher::provider::install_crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let (tls, listener) =
        (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let Ok(mut client) = tls.accept(client).await else { continue };
            let mut receiver = TcpStream::connect(("127.0.0.1", receiver)).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut receiver).await });
        }
    });
    port
}

#[tokio::test]
async fn an_https_endpoint_gets_alerts_only_once_its_authority_is_trusted() {
    let (receiver, files) = (Receiver::start("default").await, Home::empty());
    files.issue_certificate("other").await;
    files.issue_certificate("own").await;
    let https = table("default", serve_https(&files, receiver.port).await).replace("http:", "https:");
    let trusting = |authority| format!("{https}ca_file = {:?}\n", files.path(authority));
    let mut cluster = telling(Store::Sqlite).provider(&trusting("other.pem")).start().await;
    let id = steal_from(&cluster, "default", None).await;
    let node = &mut cluster.nodes[0];
    node.process.announced("its certificate is not trusted").await;
    assert_eq!(receiver.output(), "");

    node.home.write("token-ledger.toml", &(cluster.provider.config("sandbox") + &trusting("own.pem")));
    node.process.signal(Signal::SIGHUP);

    assert_eq!(receiver.incidents(1, "id").await, json!([id]));
}

#[tokio::test]
async fn a_copy_sends_neither_the_alerts_that_it_finds_queued_nor_new_ones() {
    let pending = |count| format!(r#"token_ledger_alerts_pending{{owner="payments"}} {count}"#);
    let mut payments = Receiver::start("payments").await;
    payments.process.stop(Signal::SIGKILL).await;
    let mut cluster = telling(Store::Sqlite).provider(&payments.table()).start().await;
    steal_from(&cluster, "default", Some("payments")).await;
    await_metric(&cluster, &pending(1)).await;
    cluster.nodes[0].terminate().await;
    let payments = Receiver::start_on("payments", payments.port).await;

    cluster.nodes[0].home.run(&["recover", "--copy"]).await.succeeded();
    cluster.nodes[0].restart().await;
    steal_from(&cluster, "default", Some("payments")).await;

    await_quiet(&cluster).await;
    await_metric(&cluster, &pending(0)).await;
    assert_eq!(payments.output(), "");
}
