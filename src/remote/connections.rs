use std::io;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use indicatif::{ProgressBar, ProgressFinish};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    client::{Client, take_list},
    output::Output,
};

const COLUMNS: &[&str] =
    &["name", "provider", "owner", "status", "needs", "cause", "generation", "expires_at"];

#[derive(Args)]
pub struct Connections {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List connections (the default)
    List(Filter),
    /// Show one connection's details
    Show { name: String },
    /// Store an authorization, given as JSON on standard input
    Put { name: String },
    /// Change its owner, labels, extra or parameters, given as JSON on standard input. No token changes
    Patch { name: String },
    /// Refresh now
    Refresh { name: String },
    /// Allow one more send of tokens that are held or were called dead. If one was spent, its provider may revoke the grant
    Resolve(Resolve),
    /// End the standby of one connection, or of many
    Activate(Activate),
    /// Revoke a connection, here and at its provider
    Revoke {
        name: String,
        /// logout or compromised
        #[arg(long, default_value = "logout")]
        reason: String,
    },
    /// Revoke a connection, then erase its name and secrets
    Delete {
        name: String,
        /// Leave the grant alive at the provider
        #[arg(long)]
        no_revoke: bool,
    },
}

#[derive(Args, Default, Serialize)]
struct Filter {
    #[arg(long)]
    provider: Option<String>,
    #[arg(long)]
    owner: Option<String>,
    /// active, refreshing, uncertain, revoked or standby
    #[arg(long)]
    status: Option<String>,
    /// nothing, waiting, reauthorization, operator or settings
    #[arg(long)]
    needs: Option<String>,
    /// An account's id at its provider
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    #[arg(long, value_name = "KEY:VALUE")]
    label: Option<String>,
    /// Only names that begin so
    #[arg(long)]
    prefix: Option<String>,
    /// Show no more than this many
    #[arg(long)]
    #[serde(skip)]
    limit: Option<usize>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
struct Resolve {
    #[arg(group = "which")]
    name: Option<String>,
    /// Every held connection of this provider
    #[arg(long, group = "which")]
    provider: Option<String>,
    /// The held connections of this incident, or its dead grants
    #[arg(long, group = "which", value_name = "ID")]
    incident: Option<String>,
    /// Only list them
    #[arg(long, conflicts_with = "name")]
    dry_run: bool,
    /// Why, for the record
    #[arg(long)]
    note: Option<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true).multiple(true))]
struct Activate {
    #[arg(group = "which", conflicts_with_all = ["all", "provider", "owner", "dry_run"])]
    name: Option<String>,
    /// Every connection of the tenant that is on standby
    #[arg(long, group = "which")]
    all: bool,
    /// Those of this provider
    #[arg(long, group = "which")]
    provider: Option<String>,
    /// Those of this owner
    #[arg(long, group = "which")]
    owner: Option<String>,
    /// Also those that were handed over. If their new home has used their tokens, that can revoke the grants
    #[arg(long)]
    handed_over: bool,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
}

impl Connections {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let act = async |name: &str, verb, body| client.post(&["connections", name, verb], &body).await;
        let send_input = async |method, name: &str| {
            let body = io::read_to_string(io::stdin())?;
            client.json(client.request(method, &["connections", name]).body(body)).await
        };
        let connection = match self.action.unwrap_or(Action::List(Filter::default())) {
            Action::List(filter) => {
                return output.list(&client.list(&["connections"], &filter, filter.limit).await?, COLUMNS);
            }
            Action::Resolve(Resolve { name: Some(name), note, .. }) => {
                act(&name, "resolve", json!({ "action": "resend", "note": note })).await?
            }
            Action::Resolve(many) => return resolve_many(client, many, output).await,
            Action::Show { name } => client.get(&["connections", &name]).await?,
            Action::Put { name } => send_input(Method::PUT, &name).await?,
            Action::Patch { name } => send_input(Method::PATCH, &name).await?,
            Action::Refresh { name } => {
                act(&name, "refresh", json!({})).await?;
                client.get(&["connections", &name]).await?
            }
            Action::Activate(Activate { name: Some(name), handed_over, .. }) => {
                act(&name, "activate", json!({ "handed_over": handed_over })).await?
            }
            Action::Activate(many) => activate_many(client, many).await?,
            Action::Revoke { name, reason } => act(&name, "revoke", json!({ "reason": reason })).await?,
            Action::Delete { name, no_revoke } => {
                let query = [("revoke", no_revoke.then_some("false"))];
                client.send(client.request(Method::DELETE, &["connections", &name]).query(&query)).await?;
                json!({ "deleted": name })
            }
        };
        output.details(&connection)
    }
}

async fn activate_many(client: &Client, which: Activate) -> Result<Value> {
    let Activate { all, provider, owner, handed_over, dry_run, .. } = which;
    let body = json!({ "all": all, "provider": provider, "owner": owner, "handed_over": handed_over, "dry_run": dry_run });
    let (mut activated, mut skipped) = (0, 0);
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let count = |page: Value| {
        activated += page["activated"].as_u64().unwrap_or_default();
        skipped += page["skipped"].as_u64().unwrap_or_default();
        spinner.set_message(format!("{activated} connections"));
    };
    client.post_pages(&["activate"], body, count).await?;
    let label = if dry_run { "would_activate" } else { "activated" };
    Ok(json!({ label: activated, "skipped_as_handed_over": skipped }))
}

async fn resolve_many(client: &Client, which: Resolve, output: Output) -> Result<()> {
    let Resolve { provider, incident, dry_run, note, .. } = which;
    let body = json!({ "action": "resend", "provider": provider, "incident": incident, "dry_run": dry_run, "note": note });
    let mut resolved = Vec::new();
    client.post_pages(&["resolve"], body, |mut page| resolved.extend(take_list(&mut page, "items"))).await?;
    eprintln!("{} connections {} one resend.", resolved.len(), if dry_run { "would get" } else { "get" });
    output.list(&resolved, &["id", "name"])
}
