//! The commands that go through every event of the large ledger.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::{
    figure::Figure,
    node::Node,
    process::{Finished, Process},
    stack::Stack,
    usage,
};

pub async fn verify(stack: &mut Stack) -> Result<Vec<Figure>> {
    let events = stack.count_events().await?;
    let verify = offline(stack, "verify", None).await?;
    Ok(vec![
        Figure::new("ledger", events as f64, "events"),
        rate("events", events, &verify),
        Figure::new("peak memory", verify.peak_mib, "MiB"),
    ])
}

pub async fn export(stack: &mut Stack) -> Result<Vec<Figure>> {
    let (events, file) = (stack.count_events().await?, NamedTempFile::new()?);
    let export = offline(stack, "export", Some(file.reopen()?)).await?;
    let lines = BufReader::new(file).split(b'\n').try_fold(0, |count, line| line.map(|_| count + 1))?;
    ensure!(lines >= events, "the export of {events} events has {lines} lines");
    Ok(vec![rate("events", events, &export), Figure::new("peak memory", export.peak_mib, "MiB")])
}

pub async fn rebuild(stack: &mut Stack) -> Result<Vec<Figure>> {
    let (events, mut figures) = (stack.count_events().await?, Vec::new());
    // The server does the work, and a new one has no peak from earlier rows.
    stack.restart().await?;
    for projection in ["view", "incidents", "outcomes"] {
        let rebuild = stack.command(&["projections", "rebuild", projection], &stack.admin_key).await?;
        figures.push(rate(&format!("events into the {projection}"), events, &rebuild));
    }
    figures.push(Figure::new("server's peak memory", usage::peak_mib(stack.node.process.id())?, "MiB"));
    Ok(figures)
}

/// Runs a command with the server stopped, and starts that again whatever comes of it.
async fn offline(stack: &mut Stack, command: &str, output: Option<File>) -> Result<Finished> {
    stack.node.stop().await?;
    let finished =
        async { Process::spawn_into(&mut stack.home.command(&[command]), output)?.finish().await }.await;
    stack.node = Node::start(&stack.home).await?;
    finished
}

fn rate(name: &str, events: u64, command: &Finished) -> Figure {
    Figure::new(name, events as f64 / command.elapsed.as_secs_f64(), "/s").at_least(100_000.0)
}
