//! A nats-server for one test, since the stream's name is fixed.

use std::fs;
use std::path::Path;
use std::process::Command;

use async_nats::{ConnectOptions, jetstream};
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;
use super::process::{Process, free_port};

pub struct Nats {
    process: Process,
    port: u16,
    dir: TempDir,
    /// How the test itself connects.
    options: ConnectOptions,
}

#[derive(Debug, PartialEq)]
pub struct Message {
    pub subject: String,
    /// The `Nats-Msg-Id` header.
    pub id: String,
    pub body: Value,
}

impl Nats {
    pub async fn start() -> Self {
        Self::start_with("", ConnectOptions::new()).await
    }

    pub async fn start_with(config: &str, options: ConnectOptions) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        fs::write(dir.path().join("config"), format!("server_name: test\n{config}")).unwrap();
        Self { process: launch(dir.path(), port).await, port, dir, options }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub async fn stop(&mut self) {
        self.process.stop(Signal::SIGINT).await;
    }

    pub async fn resume(&mut self) {
        self.process = launch(self.dir.path(), self.port).await;
    }

    /// Kills it, and starts it again with nothing stored.
    pub async fn wipe(&mut self) {
        self.process.stop(Signal::SIGKILL).await;
        fs::remove_dir_all(self.dir.path().join("jetstream")).unwrap();
        self.resume().await;
    }

    pub async fn jetstream(&self) -> jetstream::Context {
        jetstream::new(self.options.clone().connect(self.url()).await.unwrap())
    }

    pub async fn stream(&self) -> jetstream::stream::Stream {
        self.jetstream().await.get_stream("TOKEN_LEDGER").await.unwrap()
    }

    /// A connection's entry in the bucket, once it is as `awaited`. A deleted one is the text `DEL`.
    pub async fn entry(&self, id: &str, awaited: impl Fn(&Value) -> bool) -> Value {
        let (context, subject) = (self.jetstream().await, format!("$KV.token-ledger-view.default.{id}"));
        eventually("an entry in the bucket", async || {
            let bucket = context.get_stream("KV_token-ledger-view").await.ok()?;
            let stored = bucket.get_last_raw_message_by_subject(&subject).await.ok()?;
            let entry = match stored.headers.get("KV-Operation") {
                Some(operation) => operation.as_str().into(),
                None => serde_json::from_slice(&stored.payload).unwrap(),
            };
            awaited(&entry).then_some(entry)
        })
        .await
    }

    /// The whole stream, once it holds a message that is `awaited`.
    pub async fn messages_through(&self, awaited: impl Fn(&Message) -> bool) -> Vec<Message> {
        let context = self.jetstream().await;
        let (mut messages, mut read) = (Vec::new(), 0);
        eventually("a message on NATS", async || {
            let stream = context.get_stream("TOKEN_LEDGER").await.ok()?;
            let state = &stream.cached_info().state;
            for sequence in state.first_sequence.max(read + 1)..=state.last_sequence {
                read = sequence;
                let stored = stream.get_raw_message(sequence).await.unwrap();
                messages.push(Message {
                    subject: stored.subject.to_string(),
                    id: stored.headers.get("Nats-Msg-Id").map(ToString::to_string).unwrap_or_default(),
                    body: serde_json::from_slice(&stored.payload).unwrap(),
                });
            }
            messages.iter().any(&awaited).then_some(())
        })
        .await;
        messages
    }
}

async fn launch(dir: &Path, port: u16) -> Process {
    // Debian puts it in /usr/sbin, which is not on an ordinary user's path.
    let path = std::env::var("PATH").unwrap() + ":/usr/sbin";
    let mut command = Command::new("nats-server");
    command.env("PATH", path).args(["--jetstream", "--addr", "127.0.0.1", "--port", &port.to_string()]);
    let mut process =
        Process::spawn(command.arg("--store_dir").arg(dir).arg("--config").arg(dir.join("config")));
    process.announced("Server is ready").await;
    process
}
