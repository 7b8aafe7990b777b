//! A nats-server for one test, since the stream's name is fixed.

use std::path::Path;
use std::process::Command;

use async_nats::jetstream;
use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;
use super::process::{Process, free_port};

pub struct Nats {
    process: Process,
    port: u16,
    dir: TempDir,
}

#[derive(Debug)]
pub struct Message {
    pub subject: String,
    /// The `Nats-Msg-Id` header.
    pub id: String,
    pub body: Value,
}

impl Nats {
    pub async fn start() -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        Self { process: launch(dir.path(), port).await, port, dir }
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

    /// The whole stream, once it holds a message that is `awaited`.
    pub async fn messages_through(&self, awaited: impl Fn(&Message) -> bool) -> Vec<Message> {
        let context = jetstream::new(async_nats::connect(self.url()).await.unwrap());
        let mut messages = Vec::new();
        eventually("a message on NATS", async || {
            let stream = context.get_stream("TOKEN_LEDGER").await.ok()?;
            for sequence in messages.len() as u64 + 1..=stream.cached_info().state.last_sequence {
                let stored = stream.get_raw_message(sequence).await.unwrap();
                messages.push(Message {
                    subject: stored.subject.to_string(),
                    id: stored.headers.get("Nats-Msg-Id").expect("a Nats-Msg-Id").to_string(),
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
    let mut process = Process::spawn(command.arg("--store_dir").arg(dir));
    process.announced("Server is ready").await;
    process
}
