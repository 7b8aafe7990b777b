//! `token-ledger connect`: a consent, from a terminal.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use clap::Args;
use ledger::{Name, Owner, ProviderName};
use serde_json::{Value, json};

use crate::{
    client::{Client, Problem},
    output::{Output, text},
};

const LINK_LIFETIME: Duration = Duration::from_mins(15);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Connect {
    /// The connection to create, or to authorize anew
    name: Name,
    /// Its [providers.NAME] table in the server's config [default: the connection's]
    #[arg(long)]
    provider: Option<ProviderName>,
    /// A scope to ask for; may be repeated [default: the connection's, or else the provider's]
    #[arg(long = "scope", alias = "scopes", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// The team that answers for the connection
    #[arg(long)]
    owner: Option<Owner>,
    /// Fills a {shop}-style part of the provider's URLs; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = pair)]
    params: Vec<(String, String)>,
    /// Let another account or provider take the connection's place
    #[arg(long)]
    allow_account_change: bool,
}

impl Connect {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request = json!({
            "provider": self.provider,
            "scopes": (!self.scopes.is_empty()).then(|| self.scopes.join(" ")),
            "owner": self.owner,
            "expires_in": LINK_LIFETIME.as_secs(),
            "allow_account_change": self.allow_account_change,
            "params": (!self.params.is_empty()).then(|| BTreeMap::from_iter(self.params)),
        });
        let link = client.post(&["connections", self.name.as_str(), "link"], &request).await?;
        eprintln!(
            "The app's registration at the provider must list this redirect URI: {}\n\n\
             Open this link in a browser: {}\n\n\
             Waiting for consent, until {}.",
            text(&link["redirect_uri"]),
            text(&link["url"]),
            text(&link["expires_at"]),
        );

        let link = connected(client, link).await?;
        if link["missing_scopes"].as_array().is_some_and(|missing| !missing.is_empty()) {
            eprintln!("These scopes were asked for and not granted: {}", text(&link["missing_scopes"]));
        }
        if link["refreshable"] == false {
            eprintln!(
                "The provider gave no refresh token, so this connection ends when its access token does. \
                 Ask for offline access, by `required_scopes` or `authorize_params` in the config."
            );
        }
        output.details(&client.get(&["connections", &text(&link["connection_id"])]).await?)
    }
}

/// Waits for as long as the link is open: through a refusal, after which the user can try again, and through a
/// restart of the server.
async fn connected(client: &Client, mut link: Value) -> Result<Value> {
    let id = text(&link["id"]);
    let expires_at = Instant::now() + LINK_LIFETIME;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let earlier = match client.get(&["links", &id]).await {
            Ok(newer) => std::mem::replace(&mut link, newer),
            Err(error)
                if (Problem::is_transient(&error) || !error.is::<Problem>())
                    && Instant::now() < expires_at =>
            {
                continue;
            }
            Err(error) => return Err(error),
        };
        let failure = format!("{}: {}", text(&link["error"]), text(&link["detail"]));
        match link["status"].as_str() {
            Some("connected") => return Ok(link),
            Some("open") if link["error"] != earlier["error"] => {
                eprintln!("{failure} The link is still open.")
            }
            Some("open" | "exchanging") => {}
            Some("expired") => bail!(
                "the link has expired. If the provider showed an error, register {} there as a redirect URI, \
                 and check `client_id`",
                text(&link["redirect_uri"])
            ),
            _ => bail!(failure),
        }
    }
}

fn pair(argument: &str) -> Result<(String, String)> {
    let (name, value) = argument.split_once('=').context("write it as NAME=VALUE, such as shop=acme")?;
    Ok((name.to_owned(), value.to_owned()))
}
