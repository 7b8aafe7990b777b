//! `import`: a thread reads the file into batches, and a few of those are at the server at any time.

mod batch;
mod failures;
mod fields;
mod headings;
mod intake;
mod mapping;
mod options;
mod path;
mod rows;
mod template;
#[cfg(test)]
mod tests;
mod time;
mod unknown;

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;

use self::{
    batch::{Batch, Batcher},
    failures::{Failure, Summary},
    options::ReadOptions,
};
use crate::{
    client::{Client, Problem},
    output::{Output, line},
};

const BATCHES_IN_FLIGHT: usize = 12;
/// For a batch that finds the database away.
const RETRY_PAUSES_S: [u64; 4] = [1, 2, 4, 8];
/// In `--json`. Standard error counts them all.
const MAX_LISTED_FAILURES: usize = 10_000;

#[derive(Args)]
pub struct Import {
    /// CSV or JSON, with `name` and the fields of a PUT, or with --name and --map; `-` is standard input
    file: PathBuf,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    /// Give newer tokens to connections that are on standby. They stay on standby
    #[arg(long)]
    update_standby: bool,
    /// Decrypt the file, as `handover` wrote it, with this age identity file
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Default, Serialize)]
struct Tally {
    dry_run: bool,
    created: usize,
    updated: usize,
    unchanged: usize,
    failed: usize,
    failures: Vec<Failure>,
    #[serde(skip)]
    summary: Summary,
}

#[derive(Deserialize)]
struct Report {
    created: usize,
    updated: usize,
    unchanged: usize,
    failed: Vec<FailedItem>,
}

#[derive(Deserialize)]
struct FailedItem {
    index: usize,
    code: String,
    detail: String,
}

impl Import {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { file, dry_run, update_standby, identity, options } = self;
        options.mapping.check()?;
        let (source, bar) = open(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let (sender, mut batches) = mpsc::channel(1);
        // Not the runtime's thread, which would keep a failed command waiting for the end of its input.
        let reader = thread::spawn(move || {
            let mut batcher = Batcher::new(sender);
            let read = rows::read(decrypted(source, identity.as_deref())?, &options, |row| batcher.add(row));
            batcher.flush().and(read)
        });

        let mut tally = Tally { dry_run, ..Tally::default() };
        let answers = stream::poll_fn(|context| batches.poll_recv(context)).map(async |batch: Batch| {
            let (items, flags) =
                (&batch.items, format!(r#""dry_run":{dry_run},"update_standby":{update_standby}"#));
            send(client, format!(r#"{{"items":[{items}],{flags}}}"#)).await.map(|report| (batch, report))
        });
        let answers = answers.buffered(BATCHES_IN_FLIGHT);
        let sent = answers.try_for_each(|(batch, report)| {
            tally.add(batch, report);
            bar.set_message(format!("{} rows, {} failed", tally.rows(), tally.failed));
            future::ok(())
        });
        let sent = sent.await;
        bar.finish_and_clear();
        tally.summary.lines().for_each(|line| eprintln!("{line}"));
        sent.context("the import stopped; running it again is safe")?;

        let read = reader.join().map_err(|_| anyhow!("the file's reader failed"))?;
        if read.is_ok() || tally.rows() > 0 {
            tally.print(output)?;
        }
        let passed_over = read.with_context(|| format!("cannot read {}", file.display()))?;
        if passed_over > 0 {
            eprintln!("note: --where passed over {passed_over} of {} rows", passed_over + tally.rows());
        }
        ensure!(tally.failed == 0, "{} of {} rows failed", tally.failed, tally.rows());
        Ok(())
    }
}

impl Tally {
    fn add(&mut self, Batch { lines, mut failures, repeats, .. }: Batch, report: Report) {
        self.created += report.created;
        self.updated += report.updated;
        self.unchanged += report.unchanged + repeats;
        failures.extend(report.failed.into_iter().map(|FailedItem { index, code, detail }| Failure {
            line: lines.get(index).copied().unwrap_or_default(),
            code,
            detail,
        }));
        failures.sort_by_key(|failure| failure.line);
        failures.iter().for_each(|failure| self.summary.add(failure));
        self.failed += failures.len();
        self.failures.extend(failures.into_iter().take(MAX_LISTED_FAILURES - self.failures.len()));
    }

    fn rows(&self) -> usize {
        self.created + self.updated + self.unchanged + self.failed
    }

    fn print(&self, output: Output) -> Result<()> {
        let Self { created, updated, unchanged, failed, .. } = self;
        if output.json {
            return output.details(&json!(self));
        }
        let lead = if self.dry_run { "Dry run, so nothing was stored: " } else { "" };
        line(format!("{lead}{created} created, {updated} updated, {unchanged} unchanged, {failed} failed"))
    }
}

async fn send(client: &Client, body: String) -> Result<Report> {
    let mut pauses = RETRY_PAUSES_S.into_iter().map(Duration::from_secs);
    loop {
        let sent = client.send(client.request(Method::POST, &["import"]).body(body.clone())).await;
        match pauses.next().filter(|_| sent.as_ref().is_err_and(Problem::is_transient)) {
            Some(pause) => tokio::time::sleep(pause).await,
            None => return Ok(sent?.json().await?),
        }
    }
}

/// The file, and a bar that follows its reading.
fn open(path: &Path) -> Result<(Box<dyn Read + Send>, ProgressBar)> {
    let (source, size): (Box<dyn Read + Send>, _) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    let template =
        if size > 0 { "Importing {wide_bar} {msg}, {eta} left" } else { "Importing {spinner} {msg}" };
    let bar = ProgressBar::new(size).with_style(ProgressStyle::with_template(template)?);
    let bar = bar.with_finish(ProgressFinish::AndClear);
    Ok((Box::new(bar.wrap_read(source)), bar))
}

fn decrypted(source: Box<dyn Read + Send>, identity: Option<&Path>) -> Result<Box<dyn Read>> {
    let Some(path) = identity else { return Ok(source) };
    let file = File::open(path).and_then(|file| age::IdentityFile::from_buffer(BufReader::new(file)));
    let identities = file.with_context(|| format!("--identity {}", path.display()))?.into_identities()?;
    let decryptor =
        age::Decryptor::new(age::armor::ArmoredReader::new(source)).context("it is not an age file")?;
    let plain = decryptor.decrypt(identities.iter().map(|identity| &**identity as &dyn age::Identity));
    Ok(Box::new(plain.context("this identity does not decrypt it")?))
}
