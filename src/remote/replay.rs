use anyhow::Result;
use clap::{ArgGroup, Args};
use ledger::Timestamp;
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use crate::{
    client::Client,
    output::{Output, line, text},
};

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Replay {
    /// The connection's name or id
    #[arg(group = "what")]
    name: Option<String>,
    /// Show its state at this time, such as 2027-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with_all = ["search", "version", "limit"])]
    at: Option<Timestamp>,
    /// Show its state after this many events
    #[arg(long, value_name = "N", conflicts_with_all = ["search", "limit"])]
    version: Option<u64>,
    /// Search the events of all connections and keys
    #[arg(long, group = "what")]
    search: bool,
    /// Show no more than this many events
    #[arg(long)]
    limit: Option<usize>,
    #[command(flatten, next_help_heading = "With --search")]
    filter: Filter,
}

#[derive(Args, Serialize)]
#[group(conflicts_with = "name")]
struct Filter {
    /// From this time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Events of this type, such as Revoked
    #[arg(long = "type", value_name = "TYPE")]
    #[serde(rename = "type")]
    kind: Option<String>,
    /// Events of this provider and its connections
    #[arg(long)]
    provider: Option<String>,
    /// What this key did or received: its id, or admin, operator or system
    #[arg(long, value_name = "ID")]
    key: Option<String>,
}

impl Replay {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match &self.name {
            None => self.list(client, &["events"], &SEARCH, output).await,
            Some(name) if self.at.is_none() && self.version.is_none() => {
                self.list(client, &["connections", name, "events"], &TIMELINE, output).await
            }
            Some(name) => {
                let moment = (("at", self.at), ("version", self.version));
                let request = client.request(Method::GET, &["connections", name]).query(&moment);
                output.details(&client.json(request).await?)
            }
        }
    }

    async fn list(&self, client: &Client, path: &[&str], columns: &[Column], output: Output) -> Result<()> {
        let mut shown = 0;
        let show = |event| {
            shown += 1;
            match (output.json, shown) {
                (true, 1) => line(format_args!("[{event}")),
                (true, _) => line(format_args!(",{event}")),
                (false, 1) => {
                    line(row(columns, |column| column.0.into()) + "\n" + &event_row(&event, columns))
                }
                (false, _) => line(event_row(&event, columns)),
            }
        };
        client.each(path, &self.filter, self.limit, show).await?;
        match (output.json, shown) {
            (true, 0) => line("[]"),
            (true, _) => line("]"),
            (false, 0) => line("No events."),
            (false, _) => Ok(()),
        }
    }
}

/// A heading, the fields to fill it from (the first that is set), and a width. The widths are fixed, because
/// rows are printed as they come.
type Column = (&'static str, &'static [&'static str], usize);

const AT: Column = ("AT", &["at"], 24);
const EVENT: Column = ("EVENT", &["type"], 18);
const GENERATION: Column = ("GEN", &["generation"], 5);
const STATUS: Column = ("STATUS", &["status"], 10);
const SUMMARY: Column = ("WHAT HAPPENED", &["summary"], 0);
const TIMELINE: [Column; 6] = [("VERSION", &["version"], 7), AT, EVENT, GENERATION, STATUS, SUMMARY];
const SEARCH: [Column; 6] =
    [AT, ("OF", &["name", "connection_id", "key_id", "provider"], 37), EVENT, GENERATION, STATUS, SUMMARY];

fn event_row(event: &Value, columns: &[Column]) -> String {
    let cell = |(_, fields, _): &Column| {
        text(fields.iter().map(|field| &event[field]).find(|value| !value.is_null()).unwrap_or(&Value::Null))
    };
    let note = event.get("note").map(|note| format!(" Note: {}", text(note)));
    row(columns, cell) + &note.unwrap_or_default()
}

fn row(columns: &[Column], cell: impl Fn(&Column) -> String) -> String {
    let cells: Vec<_> = columns.iter().map(|column| format!("{:1$}", cell(column), column.2)).collect();
    cells.join("  ")
}
