use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use crate::{
    client::{Client, take_list},
    output::{Output, line},
};

/// Well over the longest token that the server holds.
const MAX_INPUT_BYTES: u64 = 64 * 1024;

#[derive(Args)]
pub struct Trace {
    /// Taken only to be refused without the echo that an unexpected argument gets.
    #[arg(hide = true)]
    misplaced: Vec<String>,
}

impl Trace {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        ensure!(
            self.misplaced.is_empty(),
            "give the token on standard input: arguments show in the process list and the shell's history"
        );
        let mut trace = client.post(&["trace"], &json!({ "token": read_token()? })).await?;
        if output.json {
            return output.details(&trace);
        }
        let others = take_list(&mut trace, "also_held_by");
        show(trace, output)?;
        others.into_iter().try_for_each(|other| {
            line("\nIt was also held by:")?;
            show(other, output)
        })
    }
}

fn read_token() -> Result<String> {
    let (mut input, mut text) = (io::stdin().lock().take(MAX_INPUT_BYTES), String::new());
    let read = if io::stdin().is_terminal() {
        eprint!("Token: ");
        input.read_line(&mut text)
    } else {
        input.read_to_string(&mut text)
    };
    read.context("cannot read the token from standard input")?;
    ensure!(input.limit() > 0, "standard input is too long to be a token");
    let token = text.trim();
    ensure!(token.lines().count() == 1, "give one token, on one line of standard input");
    Ok(token.strip_prefix("Bearer ").unwrap_or(token).to_owned())
}

fn show(mut trace: Value, output: Output) -> Result<()> {
    const RECIPIENT: &[&str] = &["key", "name", "how", "generation", "at"];
    let tables = [
        ("Who had it", "recipients", RECIPIENT),
        ("Who had the access tokens of its generations", "access_recipients", RECIPIENT),
        (
            "Records of deliveries may be lost for these periods, so any key shown as `possible` may have read it",
            "delivery_gaps",
            &["since", "until"],
        ),
        ("Sent to the provider", "sends", &["attempt", "at", "node", "asked_by", "why", "outcome", "cause"]),
    ];
    let tables = tables.map(|(title, field, columns)| (title, take_list(&mut trace, field), columns));
    let is_pending = trace.as_object_mut().and_then(|trace| trace.shift_remove("records_pending"));
    output.details(&trace)?;
    if is_pending == Some(Value::Bool(true)) {
        line("\nThe database takes no writes now, so more keys may have read it than are shown.")?;
    }
    for (title, items, columns) in tables.iter().filter(|(_, items, _)| !items.is_empty()) {
        line(format_args!("\n{title}:"))?;
        output.list(items, columns)?;
    }
    Ok(())
}
