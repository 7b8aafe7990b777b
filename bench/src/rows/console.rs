//! The console's pages on the large ledger.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::scale::CALLS_PER_PAGE;
use crate::{figure::Figure, http::Request, large::LargeLedger};

/// The slowest of a few calls for each page, the first included.
pub async fn pages(LargeLedger { stack, working_set, .. }: &LargeLedger) -> Result<Vec<Figure>> {
    let name = &working_set.last().context("the working set is empty")?.name;
    let mut client = stack.node.client().await?;
    let sign_in = Request::browse("POST", "/console/sign-in", "", &format!("key={}", stack.admin_key));
    let cookie =
        client.call(&sign_in).await?.cookie().context("the console refused the admin key")?.to_owned();
    let pages = [
        ("overview", "?period=day", "Refresh outcomes"),
        ("providers", "/providers", "sandbox"),
        ("connections", "/connections", "Next page"),
        ("search", &format!("/connections?prefix={name}&provider=sandbox"), "<bdi>"),
        ("search by absent status", "/connections?prefix=sandbox:&status=revoked", "No connection matches"),
        ("a connection's timeline", &format!("/connections/{name}"), "History"),
        ("incidents", "/incidents?status=open", "No incident matches"),
    ];
    let mut figures = Vec::new();
    for (name, page, words) in pages {
        let (request, mut slowest) =
            (Request::browse("GET", &format!("/console{page}"), &cookie, ""), Duration::ZERO);
        for _ in 0..CALLS_PER_PAGE {
            let asked = Instant::now();
            let reply = client.call(&request).await?;
            slowest = slowest.max(asked.elapsed());
            ensure!(reply.ok()?.contains(words), "/console{page} does not say {words:?}");
        }
        figures.push(Figure::millis(format!("console: {name}"), slowest).under(50.0));
    }
    Ok(figures)
}
