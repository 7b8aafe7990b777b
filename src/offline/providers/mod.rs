mod probe;
mod report;

use anyhow::Result;
use clap::{Args, Subcommand};
use refresher::provider::{after_lost_reply, presets};
use serde_json::json;

use crate::{config::ConfigFile, output::Output};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Providers {
    #[command(subcommand)]
    action: Option<Action>,
    /// Show the built-in presets, as is also done when no provider is configured
    #[arg(long)]
    presets: bool,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Action {
    /// Destroy one test connection to learn its provider's contract, and print settings to paste
    Probe(probe::Probe),
}

impl Providers {
    pub async fn run(self) -> Result<()> {
        match self.action {
            Some(Action::Probe(probe)) => probe.run(self.output).await,
            None => self.list(),
        }
    }

    fn list(&self) -> Result<()> {
        let configured = if self.presets { Vec::new() } else { self.config.load()?.providers };
        if configured.is_empty() {
            let presets = presets().into_iter().map(|preset| {
                json!({
                    "preset": preset.name,
                    "title": preset.about.title,
                    "needs": preset.about.needs,
                    "after_lost_reply": after_lost_reply(&preset.contract),
                    "note": preset.about.note,
                    "tested": preset.about.tested,
                    "sources": preset.about.sources,
                })
            });
            return self.output.list(&presets.collect::<Vec<_>>(), &["preset", "after_lost_reply"]);
        }
        let providers = configured.iter().map(|provider| {
            let words = after_lost_reply(&provider.contract());
            json!({ "name": provider.name(), "preset": provider.preset(), "after_lost_reply": words })
        });
        self.output.list(&providers.collect::<Vec<_>>(), &["name", "preset", "after_lost_reply"])
    }
}
