use anyhow::Result;
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use crate::{client::Client, output::Output};

const COLUMNS: &[&str] =
    &["id", "opened_at", "kind", "severity", "status", "provider", "owner", "connection_id"];

#[derive(Args)]
pub struct Incidents {
    #[command(subcommand)]
    action: Option<Action>,
    /// With no command, incidents are listed.
    #[command(flatten)]
    filter: Filter,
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

#[derive(Args, Serialize)]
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
    #[arg(long = "connection", value_name = "ID")]
    connection_id: Option<String>,
    /// Show no more than this many
    #[arg(long)]
    #[serde(skip)]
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
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let take = async |Step { id, note }, verb| {
            client.post(&["incidents", &id, verb], &json!({ "note": note })).await
        };
        let incident = match self.action.unwrap_or(Action::List(self.filter)) {
            Action::List(filter) => {
                return output.list(&client.list(&["incidents"], &filter, filter.limit).await?, COLUMNS);
            }
            Action::Show { id } => client.get(&["incidents", &id]).await?,
            Action::Acknowledge(step) => take(step, "acknowledge").await?,
            Action::Resolve(step) => take(step, "resolve").await?,
        };
        output.details(&incident)
    }
}
