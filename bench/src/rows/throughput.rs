//! Reads and refreshes from many callers at once.

use std::time::Duration;

use anyhow::Result;

use super::Baseline;
use crate::{
    figure::Figure,
    load::{self, Outcome, Until},
    options::Options,
    stack::Stack,
};

pub async fn reads(mut stack: Stack, options: &Options, baseline: Option<Baseline>) -> Result<Vec<Figure>> {
    let connections = stack.connect(options.connections).await?;
    load::reads(&stack, &connections, Until::Rounds(1)).await?;
    let cpu = stack.cpu()?;
    let outcome = load::reads(&stack, &connections, Until::Elapsed(options.duration())).await?;
    let mut figures = rate("reads", &outcome, baseline.map(|baseline| baseline.reads));
    figures.push(Figure::millis("p99", outcome.latencies.percentile(99)).under(5.0));
    figures.extend(cpu_per_call(&stack, &cpu, &outcome)?);
    Ok(figures)
}

pub async fn refreshes(
    mut stack: Stack,
    options: &Options,
    baseline: Option<Baseline>,
) -> Result<Vec<Figure>> {
    let connections = stack.connect(options.connections).await?;
    // The first rounds fill the cache and give the rows the room that they need for good.
    load::refreshes(&stack, &connections, Until::Rounds(2)).await?;
    stack.settle().await?;
    let (stored, cpu) = (stack.stored_bytes().await?, stack.cpu()?);
    let (outcome, feed) = load::refreshes(&stack, &connections, Until::Elapsed(options.duration())).await?;
    // What the projections still owe is part of the cost.
    stack.settle().await?;
    let mut figures = rate("refreshes", &outcome, baseline.map(|baseline| baseline.refreshes));
    figures.push(Figure::millis("p99", outcome.latencies.percentile(99)));
    figures.push(Figure::millis("the feed's greatest lag", feed.percentile(100)).under(1000.0));
    figures.extend(cpu_per_call(&stack, &cpu, &outcome)?);
    let growth = stack.stored_bytes().await?.saturating_sub(stored) as f64;
    figures
        .push(Figure::new("stored", growth / outcome.latencies.count() as f64, "bytes each").under(1500.0));
    Ok(figures)
}

fn rate(name: &str, outcome: &Outcome, baseline: Option<f64>) -> Vec<Figure> {
    let rate = outcome.per_second();
    let ratio = baseline.map(|baseline| {
        Figure::new("against the baseline", rate / baseline, "×").at_least(Baseline::TARGET_RATIO)
    });
    [Figure::new(name, rate, "/s")].into_iter().chain(ratio).collect()
}

fn cpu_per_call(stack: &Stack, before: &[(&str, Duration)], outcome: &Outcome) -> Result<Vec<Figure>> {
    let figures = stack.cpu()?.into_iter().zip(before).map(|((process, after), &(_, before))| {
        let micros = after.saturating_sub(before).as_secs_f64() * 1e6;
        Figure::new(format!("CPU of {process}"), micros / outcome.latencies.count() as f64, "µs each")
    });
    Ok(figures.collect())
}
