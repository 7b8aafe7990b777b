//! What a large ledger does to callers.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::{
    figure::{Figure, number},
    http::Request,
    large::LargeLedger,
    load::{self, Until},
    options::Options,
    usage,
};

pub(super) const CALLS_PER_PAGE: usize = 5;

/// The same working set, before and after the ledger grows to its full size.
pub async fn scale(large: &mut LargeLedger, options: &Options) -> Result<Vec<Figure>> {
    let (small, before) = (number(large.size as f64), rates(large, options).await?);
    large.grow_to(options.size).await?;
    let (full, after) = (number(large.size as f64), rates(large, options).await?);

    let mut figures = Vec::new();
    for (name, (before, after)) in ["reads", "refreshes"].into_iter().zip(before.into_iter().zip(after)) {
        figures.extend([
            Figure::new(format!("{name} at {small} connections"), before, "/s"),
            Figure::new(format!("{name} at {full} connections"), after, "/s"),
            Figure::new(format!("{name}, large against small"), after / before, "×").at_least(0.75),
        ]);
    }
    let peak = usage::peak_mib(large.stack.node.process.id())?;
    figures.push(Figure::new("server's peak memory, imports included", peak, "MiB").under(512.0));
    Ok(figures)
}

async fn rates(LargeLedger { stack, working_set, .. }: &LargeLedger, options: &Options) -> Result<[f64; 2]> {
    let until = Until::Elapsed(options.duration());
    load::reads(stack, working_set, Until::Rounds(1)).await?;
    let reads = load::reads(stack, working_set, until).await?;
    let (refreshes, _) = load::refreshes(stack, working_set, until).await?;
    stack.settle().await?;
    Ok([reads.per_second(), refreshes.per_second()])
}

pub fn import(LargeLedger { size, imports, .. }: &LargeLedger) -> Vec<Figure> {
    let rate = |time: Duration| *size as f64 / time.as_secs_f64();
    vec![
        Figure::new("connections", rate(imports.elapsed), "/s").at_least(20_000.0),
        Figure::new("until the projections catch up", rate(imports.elapsed + imports.settling), "/s"),
        Figure::new("command's peak memory", imports.peak_mib, "MiB"),
    ]
}

/// The slowest of a few calls for each page, the first included. A filter that matches nothing is the
/// hardest, since only an index can end its search early.
pub async fn lists(LargeLedger { stack, working_set, .. }: &LargeLedger) -> Result<Vec<Figure>> {
    let connection = working_set.last().context("the working set is empty")?;
    let shown = stack.get(&connection.path("")).await?;
    let id = shown["id"].as_str().context("a connection has no id")?;
    let pages = [
        ("connections", "/v1/connections", true),
        ("connections, a later page", &format!("/v1/connections?cursor={id}"), true),
        ("connections by provider", "/v1/connections?provider=sandbox", true),
        ("connections by prefix", "/v1/connections?prefix=sandbox:user-8", true),
        ("connections by absent owner", "/v1/connections?owner=nobody", false),
        ("connections by absent status", "/v1/connections?status=revoked", false),
        ("connections by prefix and absent status", "/v1/connections?prefix=sandbox:&status=revoked", false),
        ("a connection's events", &connection.path("/events"), true),
        ("incidents", "/v1/incidents", false),
        ("keys", "/v1/keys", true),
        ("feed", "/v1/feed?after=0", true),
    ];
    let (mut client, mut figures) = (stack.node.client().await?, Vec::new());
    for (name, path, has_items) in pages {
        let (request, mut slowest) = (Request::new("GET", path, &stack.admin_key, None), Duration::ZERO);
        for _ in 0..CALLS_PER_PAGE {
            let asked = Instant::now();
            let reply = client.call(&request).await?;
            slowest = slowest.max(asked.elapsed());
            let page = reply.json().with_context(|| format!("GET {path}"))?;
            let items = page["items"].as_array().filter(|items| items.is_empty() != has_items);
            items.with_context(|| format!("GET {path} gave the wrong items"))?;
        }
        figures.push(Figure::millis(name, slowest).under(50.0));
    }
    Ok(figures)
}
