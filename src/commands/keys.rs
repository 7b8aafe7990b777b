use anyhow::Result;
use clap::{Args, Subcommand};
use ledger::Role;
use reqwest::Method;
use serde_json::json;

use crate::{client::Remote, output::Output};

#[derive(Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// List the tenant's keys (the default)
    List,
    /// Make a key, and show it this once
    Create {
        /// What the key is for
        #[arg(long)]
        name: String,
        /// service, auditor or admin
        #[arg(long)]
        role: Role,
    },
    /// Remove a key, on every node at once
    Remove { id: String },
}

impl Keys {
    pub async fn run(self) -> Result<()> {
        let (client, output) = (self.remote.client()?, self.output);
        match self.action.unwrap_or(Action::List) {
            Action::List => output.list(
                &client.list(&["keys"], &[], None).await?,
                &["id", "name", "tenant", "role", "created_at"],
            ),
            Action::Create { name, role } => {
                output.sheet(&client.post(&["keys"], &json!({ "name": name, "role": role })).await?)
            }
            Action::Remove { id } => {
                client.send(client.request(Method::DELETE, &["keys", &id], &[])).await?;
                output.sheet(&json!({ "removed": id }))
            }
        }
    }
}
