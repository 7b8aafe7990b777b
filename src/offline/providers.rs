use anyhow::Result;
use clap::Args;
use refresher::provider::{after_lost_reply, presets};
use serde_json::json;

use crate::{config::ConfigFile, output::Output};

#[derive(Args)]
pub struct Providers {
    /// Show the built-in presets, as is also done when no provider is configured
    #[arg(long)]
    presets: bool,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    output: Output,
}

impl Providers {
    pub fn run(self) -> Result<()> {
        let configured = if self.presets { Vec::new() } else { self.config.load()?.providers };
        if configured.is_empty() {
            let presets = presets().into_iter().map(|preset| {
                json!({
                    "preset": preset.name,
                    "title": preset.title,
                    "needs": preset.needs,
                    "after_lost_reply": after_lost_reply(&preset.contract),
                    "note": preset.note,
                    "tested": preset.tested,
                    "sources": preset.sources,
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
