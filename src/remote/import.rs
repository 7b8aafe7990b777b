use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Import {}

impl Import {
    pub async fn run(self) -> Result<()> {
        bail!("this command is not built yet")
    }
}
