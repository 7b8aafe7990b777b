use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ledger::audit::{Checkpoint, ExportError, Fault, Problem, PublicKey, verify_export};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    output::{Output, progress},
    settings::Storage,
};

const ERASE_ADVICE: &str = "\nTo erase a damaged connection or key, delete it by its id: `conn_` or `key_`, and the \
                            stream's 32 digits without dashes.";

#[derive(Args)]
pub struct Verify {
    /// Feed messages kept outside the database, as JSON. Their checkpoints catch a cut-off tail
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Check this export instead, which needs no database and no master key
    #[arg(long, value_name = "FILE", requires = "public_key", conflicts_with = "checkpoint")]
    export: Option<PathBuf>,
    /// With --export: the ledger's public key, as `verify` and `export` print it
    #[arg(long, value_name = "KEY", requires = "export")]
    public_key: Option<PublicKey>,
    #[command(flatten)]
    storage: Storage,
    #[command(flatten)]
    output: Output,
}

impl Verify {
    pub async fn run(self) -> Result<()> {
        match self.export.as_deref().zip(self.public_key) {
            Some((file, key)) => self.check_export(file, key),
            None => self.check_ledger().await,
        }
    }

    async fn check_ledger(&self) -> Result<()> {
        // Read first, so that the ledger is no older than any of them.
        let kept =
            self.checkpoint.iter().map(|file| read_checkpoints(file)).collect::<Result<Vec<_>>>()?.concat();
        let (audit, kept_count) = (self.storage.open_audit().await?, kept.len());
        let bar = progress("Verifying", audit.size());
        let report = audit.verify(kept, |events| bar.inc(events)).await?;
        bar.finish_and_clear();

        let first = report.faults.first();
        let mut details = json!({
            "intact": first.is_none(),
            "first_bad_position": first.map(|fault| fault.position),
            "events": report.events,
            "streams": report.streams,
            "checkpoints": report.checkpoints,
            "checkpointed_through": report.checkpointed_through,
            "kept_checkpoints": kept_count,
            "public_key": audit.public_key(),
        });
        if self.output.json {
            details["faults"] = report.faults.iter().map(fault_as_json).collect();
        }
        // The verdict comes before a failure to print it, which a closed pipe would turn into success.
        let printed = self.output.details(&details);
        let faults: Vec<_> = report.faults.iter().map(fault_as_text).collect();
        let can_erase = |fault: &Fault| matches!(fault.problem, Problem::RowAltered | Problem::RowMissing);
        let advice = if report.faults.iter().any(can_erase) { ERASE_ADVICE } else { "" };
        ensure!(faults.is_empty(), "the ledger fails its check at {}{advice}", faults.join("\n  and at "));
        printed
    }

    fn check_export(&self, path: &Path, key: PublicKey) -> Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        let file = File::open(path).with_context(unreadable)?;
        let bar = progress("Verifying", file.metadata()?.len());
        let verdict = verify_export(BufReader::with_capacity(1 << 16, bar.wrap_read(file)), key);
        bar.finish_and_clear();
        match verdict {
            Ok((header, events)) => self.output.details(&json!({
                "intact": true,
                "tenant": header.scope.tenant,
                "connection_id": header.scope.connection_id,
                "events": events,
                "through": header.through,
                "exported_at": header.exported_at,
                "public_key": key,
            })),
            Err(ExportError::Io(error)) => Err(error).with_context(unreadable),
            Err(error) => {
                let _ = self.output.details(&json!({ "intact": false, "detail": error.to_string() }));
                bail!("{} fails its check: {error}", path.display())
            }
        }
    }
}

fn fault_as_json(Fault { position, problem, stream }: &Fault) -> Value {
    json!({ "position": position, "problem": problem, "detail": problem.to_string(), "stream": stream })
}

fn fault_as_text(fault: &Fault) -> String {
    fault.stream.map_or_else(|| fault.to_string(), |stream| format!("{fault} (stream {stream})"))
}

fn read_checkpoints(path: &Path) -> Result<Vec<Checkpoint>> {
    let read = || {
        let mut found = Vec::new();
        for value in serde_json::Deserializer::from_reader(BufReader::new(File::open(path)?)).into_iter() {
            collect_checkpoints(&value?, &mut found)?;
        }
        ensure!(!found.is_empty(), "it holds no message of type token-ledger.checkpoint");
        Ok(found)
    };
    read().with_context(|| format!("cannot take checkpoints from {}", path.display()))
}

/// Takes a message, an array of them or a page of the feed, and passes over messages of other types.
fn collect_checkpoints(value: &Value, found: &mut Vec<Checkpoint>) -> Result<()> {
    if value["type"] == "token-ledger.checkpoint" {
        found.push(Checkpoint::deserialize(&value["data"])?);
    }
    let messages = value.as_array().or(value["items"].as_array());
    messages.into_iter().flatten().try_for_each(|message| collect_checkpoints(message, found))
}
