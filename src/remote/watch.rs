//! Follows the feed's server-sent events, across restarts of the server.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use clap::Args;
use reqwest::{Method, Response, header::ACCEPT};
use serde_json::Value;

use crate::{
    client::{Client, Problem},
    output::{Output, line, text},
};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Watch {
    /// Begin after this position; 0 is the start of the ledger
    #[arg(long, value_name = "POSITION", default_value = "now")]
    after: String,
    /// Any of rotated, status, provider, incident and checkpoint, with commas between
    #[arg(long = "type", value_name = "TYPES")]
    topics: Option<String>,
    /// Only this connection
    #[arg(long, value_name = "ID")]
    connection: Option<String>,
}

impl Watch {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut printer = Printer { output, after: self.after, printed: HashSet::new() };
        let mut has_connected = false;
        loop {
            let query = [
                ("after", Some(printer.after.as_str())),
                ("type", self.topics.as_deref()),
                ("connection_id", self.connection.as_deref()),
            ];
            let request =
                client.request(Method::GET, &["feed"]).query(&query).header(ACCEPT, "text/event-stream");
            match client.send(request).await {
                Ok(response) => {
                    has_connected = true;
                    printer.follow(response).await?;
                    eprintln!("The stream ended at position {}. Reconnecting.", printer.after);
                }
                Err(error) if Problem::is_transient(&error) => {
                    eprintln!("{}", text(&error.to_string().into()))
                }
                Err(error) if has_connected && !error.is::<Problem>() => {}
                Err(error) => return Err(error),
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }
}

struct Printer {
    output: Output,
    after: String,
    /// The ids printed of a position that is not complete yet, which a new stream begins by repeating.
    printed: HashSet<String>,
}

impl Printer {
    /// Returns when the stream ends or breaks.
    async fn follow(&mut self, mut response: Response) -> Result<()> {
        let mut unread = Vec::new();
        while let Ok(Some(chunk)) = response.chunk().await {
            unread.extend_from_slice(&chunk);
            let whole = unread.windows(2).rposition(|pair| pair == b"\n\n").map_or(0, |end| end + 2);
            str::from_utf8(&unread[..whole])?
                .split_terminator("\n\n")
                .try_for_each(|event| self.take(event))?;
            unread.drain(..whole);
        }
        Ok(())
    }

    fn take(&mut self, event: &str) -> Result<()> {
        let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
        let id = field("id: ").unwrap_or(&self.after).to_owned();
        if let Some(json) = field("data: ") {
            let message: Value = serde_json::from_str(json)?;
            let is_new = self.printed.insert(text(&message["id"]));
            if is_new {
                if self.output.json { line(json)? } else { line(summary(&message))? }
            }
            if text(&message["data"]["position"]) == id {
                self.printed.clear();
            }
        }
        self.after = id;
        Ok(())
    }
}

fn need(data: &Value) -> String {
    let cause = data["cause"].as_str().map(|cause| format!(" ({cause})")).unwrap_or_default();
    format!("needs {}{cause}", text(&data["needs"]))
}

fn summary(message: &Value) -> String {
    let (data, incident) = (&message["data"], &message["data"]["incident"]);
    let who = [&data["name"], &data["connection_id"], &data["provider"], &incident["provider"]]
        .into_iter()
        .find(|who| !who.is_null());
    let what = match (&data["change"], incident) {
        _ if data["digest"].is_string() => format!("checkpoint through position {}", data["through"]),
        _ if data["provider"].is_string() || data["change"] == "needs" => need(data),
        (Value::Null, Value::Null) => format!("rotated to generation {}", data["generation"]),
        (Value::Null, _) => {
            let [id, kind, severity, status] =
                ["id", "kind", "severity", "status"].map(|field| text(&incident[field]));
            format!("incident {status}: {kind}, {severity} ({id})")
        }
        (change, _) if !data["reason"].is_null() => format!("{}: {}", text(change), text(&data["reason"])),
        (change, _) if data["cause"].is_null() => text(change),
        (change, _) => format!("{}; {}", text(change), need(data)),
    };
    format!(
        "{:>8}  {}  {}  {what}",
        text(&data["position"]),
        text(&message["time"]),
        text(who.unwrap_or_default())
    )
}
