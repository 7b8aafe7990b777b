use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use crate::{
    client::{Client, Remote},
    output::Output,
};

#[derive(Args)]
pub struct Incidents {
    #[command(subcommand)]
    action: Option<Action>,
    /// With no command, incidents are listed.
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// List incidents, newest first (the default)
    List(Filter),
    /// Show one, with its evidence, next step and notes
    Show { id: String },
    /// Record that someone is on it
    #[command(visible_alias = "ack")]
    Acknowledge(Step),
    /// Record that it is over. This changes nothing about the connection
    Resolve(Step),
}

#[derive(Args)]
struct Filter {
    /// open, acknowledged or resolved
    #[arg(long)]
    status: Option<String>,
    /// Such as replay_detected
    #[arg(long)]
    kind: Option<String>,
    #[arg(long)]
    provider: Option<String>,
    #[arg(long)]
    owner: Option<String>,
    /// A connection's id
    #[arg(long, value_name = "ID")]
    connection: Option<String>,
    /// Show no more than this many
    #[arg(long)]
    limit: Option<usize>,
}

#[derive(Args)]
struct Step {
    id: String,
    /// For the record
    #[arg(long)]
    note: Option<String>,
}

impl Incidents {
    pub async fn run(self) -> Result<()> {
        let (client, output) = (self.remote.client()?, self.output);
        let take = async |Step { id, note }, verb| {
            client.post(&["incidents", &id, verb], &json!({ "note": note })).await
        };
        let incident = match self.action.unwrap_or(Action::List(self.filter)) {
            Action::List(filter) => return list(&client, &filter, output).await,
            Action::Show { id } => client.get(&["incidents", &id], &[]).await?,
            Action::Acknowledge(step) => take(step, "acknowledge").await?,
            Action::Resolve(step) => take(step, "resolve").await?,
        };
        output.details(&incident)
    }
}

async fn list(client: &Client, filter: &Filter, output: Output) -> Result<()> {
    let Filter { status, kind, provider, owner, connection, limit } = filter;
    let query = [
        ("status", status),
        ("kind", kind),
        ("provider", provider),
        ("owner", owner),
        ("connection_id", connection),
    ];
    let items =
        client.list(&["incidents"], &query.map(|(key, value)| (key, value.as_deref())), *limit).await?;
    output.list(
        &items,
        &["id", "opened_at", "kind", "severity", "status", "provider", "owner", "connection_id"],
    )
}
