use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Handover {}

impl Handover {
    pub async fn run(self) -> Result<()> {
        bail!("this command is not built yet")
    }
}
