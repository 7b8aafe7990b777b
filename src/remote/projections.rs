use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use projector::ProjectionName;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    client::Client,
    output::{Output, progress},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Projections {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show how far each has come (the default)
    List,
    /// Make one again from the events, while the server keeps serving. It goes on if this command is stopped
    Rebuild {
        /// view, incidents, outcomes, nats, nats-view or webhooks
        name: ProjectionName,
        /// For nats and webhooks: send the messages after this position again
        #[arg(long, value_name = "POSITION")]
        after: Option<u64>,
    },
}

impl Projections {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                output.list(&all(client).await?, &["name", "position", "head", "lag_seconds", "rebuilding"])
            }
            Action::Rebuild { name, after } => {
                let request = client.request(Method::POST, &["projections", name.as_str(), "rebuild"]);
                client.send(request.json(&json!({ "after": after }))).await?;
                output.details(&await_rebuild(client, name).await?)
            }
        }
    }
}

async fn await_rebuild(client: &Client, name: ProjectionName) -> Result<Value> {
    let bar = progress("Rebuilding", 0);
    loop {
        let progress = all(client).await?.into_iter().find(|progress| progress["name"] == name.as_str());
        let progress = progress.context("the server no longer runs this projection")?;
        let Some(reached) = progress["rebuilding"].as_u64() else {
            return Ok(progress);
        };
        bar.set_length(progress["head"].as_u64().unwrap_or(reached));
        bar.set_position(reached);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn all(client: &Client) -> Result<Vec<Value>> {
    client.list(&["projections"], (), None).await
}
