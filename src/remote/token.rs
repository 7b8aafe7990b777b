use anyhow::Result;
use clap::Args;

use crate::{
    client::Remote,
    output::{Output, line, text},
};

#[derive(Args)]
pub struct Token {
    /// The connection's name or id
    name: String,
    /// How long the token should still be good for
    #[arg(long, value_name = "SECONDS")]
    min_ttl: Option<String>,
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    output: Output,
}

impl Token {
    pub async fn run(self) -> Result<()> {
        let path = ["connections", &self.name, "token"];
        let token = self.remote.client()?.get(&path, &[("min_ttl", self.min_ttl.as_deref())]).await?;
        if self.output.json { self.output.details(&token) } else { line(text(&token["access_token"])) }
    }
}
