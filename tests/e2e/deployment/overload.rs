//! More callers than a node takes: memory stays bounded, the excess is told so, and nothing is lost.

use std::{
    fs,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::http::StatusCode;
use futures_util::{StreamExt, stream::FuturesUnordered};
use sandbox::{Fault, Gate, Provider};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{
    ADMIN_KEY, Cluster, Connection, Home, Node, Process, Setup, Store, eventually, in_time,
};

const CALLERS: usize = 5000;
/// Half of a quarter of the default limit on connections.
const SEATS: usize = 1250;
const MEMORY_CAP_KIB: usize = 512 * 1024;

/// Starts the node again at its address, under these `ulimit` commands.
async fn confine(node: &mut Node, limits: &str) {
    node.terminate().await;
    let serve = node.home.command(&["serve", "--listen", &address(node)]);
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!(r#"{limits} && exec "$@""#), "sh"])
        .arg(serve.get_program())
        .args(serve.get_args());
    shell.env_clear().envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Each thread's stack counts towards the cap, so their number must not follow the machine's.
    node.process = Process::spawn(shell.env("TOKIO_WORKER_THREADS", "2").current_dir(node.home.path("")));
    node.process.announced("listening on").await;
}

fn address(node: &Node) -> String {
    node.url().replace("http://", "")
}

fn peak_memory_kib(node: &Node) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", node.process.pid())).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// A bare socket, which costs this process far less than an HTTP client's connection.
async fn send(node: &Node, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address(node)).await.unwrap();
    // A node that refuses may close first.
    let _ = stream.write_all(bytes.as_bytes()).await;
    stream
}

fn head(method: &str, path: &str, body_bytes: usize) -> String {
    format!(
        "{method} {path} HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\
         Content-Length: {body_bytes}\r\nConnection: close\r\n\r\n"
    )
}

async fn reply(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

fn is_refusal(reply: &str, code: &str) -> bool {
    reply.starts_with("HTTP/1.1 503") && reply.contains("retry-after: ") && reply.contains(code)
}

#[tokio::test]
async fn five_thousand_callers_on_a_stalled_provider_crowd_out_nobody() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let other = Provider::start(Default::default()).await.unwrap();
    let mut cluster = Setup::on(Store::Sqlite).provider(&other.config("other")).start().await;
    // The soft limit on files is too low for this test, unless the node raises it.
    confine(&mut cluster.nodes[0], &format!("ulimit -d {MEMORY_CAP_KIB} && ulimit -Sn 1024")).await;
    let node = &cluster.nodes[0];
    let cached = cluster.connect("cached").await;
    let elsewhere = Connection::new(cluster.api().clone(), "elsewhere", other.grant());
    let elsewhere = elsewhere.with("provider", "other").create().await;
    let mut stalled = Vec::new();
    for number in 0..50 {
        stalled.push(cluster.authorize(&format!("stalled-{number}")).expired().create().await);
    }
    let gate = Gate::default();
    cluster.provider.fail_always(Fault::HoldReply(gate.clone()));

    let mut slow = Vec::new();
    for _ in 0..200 {
        slow.push(send(node, "GET /healthz HTTP/1.1\r\nHost: no").await);
        slow.push(send(node, &(head("PUT", "/v1/connections/slow", 100_000) + "{")).await);
        slow.push(send(node, "GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n").await);
    }
    let mut callers = FuturesUnordered::new();
    for connection in stalled.iter().cycle().take(CALLERS) {
        callers.push(reply(send(node, &head("GET", &connection.path("/token"), 0)).await));
    }

    // While the provider is still stalled. On a slow machine some callers' patience ends first.
    let refused: Vec<_> = in_time("the excess", callers.by_ref().take(CALLERS - SEATS).collect()).await;
    let count = |code| refused.iter().filter(|reply| is_refusal(reply, code)).count();
    assert!(count("overloaded") > 0);
    assert_eq!(count("overloaded") + count("refresh_in_progress"), refused.len());
    cached.assert_live(&cached.token().await, 1);
    elsewhere.assert_survived(1).await;

    cluster.provider.heal();
    gate.release();
    for reply in in_time("those who waited", callers.collect::<Vec<_>>()).await {
        assert!(reply.starts_with("HTTP/1.1 200") || is_refusal(&reply, "refresh_in_progress"), "{reply}");
    }
    for connection in &stalled {
        connection.assert_live(&connection.token().await, 2);
        connection.assert_survived(2).await;
    }
    let peak = peak_memory_kib(node);
    println!("{} were refused at once; peak memory was {} MiB", count("overloaded"), peak / 1024);
    assert!(peak < MEMORY_CAP_KIB / 2);
}

#[tokio::test]
async fn connections_past_the_limit_on_files_get_a_503_until_the_silent_are_dropped() {
    let mut cluster = Cluster::start(Store::Sqlite).await;
    confine(&mut cluster.nodes[0], "ulimit -n 256").await;
    let node = &cluster.nodes[0];
    assert!(node.process.stderr().contains("max_connections=128"), "{}", node.process.stderr());
    let mail = cluster.connect("mail").await;
    let (caller, gate) = mail.refresh_in_flight().await;

    let mut silent = Vec::new();
    for _ in 0..150 {
        silent.push(send(node, "GET /hea").await);
    }
    node.api().get("/healthz").await.problem(503, "overloaded");
    gate.release();
    mail.assert_live(&caller.reply().await, 2);

    for stream in silent {
        assert_eq!(in_time("a silent client to be dropped", reply(stream)).await, "");
    }
    mail.via(&node.api()).assert_survived(2).await;
}

#[tokio::test]
async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let cluster = Cluster::start(Store::Sqlite).await;
    let large = cluster.authorize("large").with("access_token", "a".repeat(10_000));

    let mut slow = Vec::new();
    for _ in 0..600 {
        slow.push(send(&cluster.nodes[0], &head("PUT", "/v1/connections/slow", 128 * 1024)).await);
    }
    let refusal = async || large.put().send().await.ok().filter(|reply| reply.status == 503);
    eventually("the budget to be spent", refusal).await.problem(503, "overloaded");
    cluster.connect("small").await.assert_survived(1).await;

    drop(slow);
    eventually("room again", async || large.put().send().await.ok().filter(|reply| reply.status < 300)).await;
}

#[tokio::test]
async fn strangers_with_slow_forms_take_no_room_from_callers() {
    let cluster = Cluster::start(Store::Sqlite).await;

    let mut slow = Vec::new();
    for path in ["/oauth/token", "/console/sign-in"].repeat(20) {
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: node\r\nContent-Length: 9000000\r\nExpect: 100-continue\r\n\r\n"
        );
        let mut stream = send(&cluster.nodes[0], &head).await;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 100");
        slow.push(stream);
    }
    cluster.authorize("large").with("access_token", "a".repeat(10_000)).create().await;
}

#[tokio::test]
async fn watch_and_import_try_again_when_a_node_is_overloaded() {
    let row = r#"{"name": "mail", "provider": "sandbox", "refresh_token": "token"}"#;
    for command in [&["watch"][..], &["import", "-"]] {
        let has_refused = Arc::new(AtomicBool::new(false));
        let node =
            axum::Router::new().fallback(async move || match has_refused.swap(true, Ordering::SeqCst) {
                false => (StatusCode::SERVICE_UNAVAILABLE, r#"{"code": "overloaded", "detail": "first"}"#),
                true => (StatusCode::FORBIDDEN, r#"{"code": "forbidden", "detail": "the second try"}"#),
            });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut home = Home::with_keys();
        home.set("TOKEN_LEDGER_URL", &format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(axum::serve(listener, node).into_future());

        Process::spawn_with_input(&mut home.command(command), row)
            .exit()
            .await
            .failed_naming(&["the second try"]);
    }
}
