use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Connect {}

impl Connect {
    pub async fn run(self) -> Result<()> {
        bail!("this command is not built yet")
    }
}
