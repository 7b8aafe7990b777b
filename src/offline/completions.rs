use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::output::line;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // Into memory first: the generator panics if its reader goes away.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Command::command(),
            env!("CARGO_BIN_NAME"),
            &mut script,
        );
        // For bash, clap_complete 4.6 takes the hyphen in our name for a subcommand in some places only.
        line(String::from_utf8(script)?.replace("token__subcmd__ledger", "token__ledger").trim_end())
    }
}
