//! How soon a server is ready, and what it uses while nobody calls.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::{figure::Figure, options::Options, stack::Stack, usage};

/// For this long after an event, a node still looks often for more.
const WINDING_DOWN: Duration = Duration::from_secs(4);

/// Of a node that has just started.
pub async fn start(stack: &Stack, options: &Options) -> Result<Vec<Figure>> {
    let server = stack.node.process.id();
    stack.settle().await?;
    sleep(WINDING_DOWN).await;
    let before = usage::cpu(server)?;
    sleep(options.duration()).await;
    let busy = (usage::cpu(server)? - before).div_duration_f64(options.duration());
    Ok(vec![
        Figure::millis("start to ready", stack.node.time_to_ready).under(300.0),
        Figure::new("idle memory", usage::resident_mib(server)?, "MiB").under(30.0),
        Figure::new("idle CPU", busy * 100.0, "% of a core").under(1.0),
    ])
}

pub async fn restart(stack: &mut Stack, options: &Options) -> Result<Vec<Figure>> {
    stack.restart().await?;
    start(stack, options).await
}
