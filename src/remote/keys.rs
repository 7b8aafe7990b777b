use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use humantime_serde::re::humantime::parse_duration;
use ledger::{Role, Timestamp};
use reqwest::Method;
use serde_json::json;

use crate::{client::Client, output::Output};

#[derive(Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Option<Action>,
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
        /// How long it works, such as 90d or 12h [default: until it is removed]
        #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "expires_at")]
        expires_in: Option<Duration>,
        /// When it stops working, such as 2027-01-31T12:00:00Z
        #[arg(long, value_name = "TIME")]
        expires_at: Option<Timestamp>,
    },
    /// Remove a key, on every node at once
    Remove { id: String },
}

impl Keys {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self.action.unwrap_or(Action::List) {
            Action::List => output.list(
                &client.list(&["keys"], (), None).await?,
                &["id", "name", "tenant", "role", "created_at", "expires_at", "expired"],
            ),
            Action::Create { name, role, expires_in, expires_at } => {
                let expires_in = expires_in.map(|lifetime| lifetime.as_secs());
                let key =
                    json!({ "name": name, "role": role, "expires_in": expires_in, "expires_at": expires_at });
                output.details(&client.post(&["keys"], &key).await?)
            }
            Action::Remove { id } => {
                client.send(client.request(Method::DELETE, &["keys", &id])).await?;
                output.details(&json!({ "removed": id }))
            }
        }
    }
}
