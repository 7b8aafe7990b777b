use anyhow::Result;
use clap::Args;
use reqwest::Method;

use crate::{
    client::Client,
    output::{Output, line, text},
};

#[derive(Args)]
pub struct Token {
    /// The connection's name or id
    name: String,
    /// How long the token should still be good for
    #[arg(long, value_name = "SECONDS")]
    min_ttl: Option<String>,
}

impl Token {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request = client.request(Method::GET, &["connections", &self.name, "token"]);
        let token = client.json(request.query(&[("min_ttl", self.min_ttl)])).await?;
        if output.json { output.details(&token) } else { line(text(&token["access_token"])) }
    }
}
