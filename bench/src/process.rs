//! A child process that ends when it is dropped.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};

use crate::usage;

/// Only something broken takes this long.
pub const TIMEOUT: Duration = Duration::from_secs(600);
const LOG_LINES_ON_FAILURE: usize = 5;

pub struct Process {
    title: String,
    child: Child,
    log: NamedTempFile,
    last_signal: Signal,
}

/// What a command did, from its start to its successful end.
pub struct Finished {
    pub output: String,
    pub elapsed: Duration,
    pub peak_mib: f64,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_into(command, None)
    }

    /// With a file for its standard output, which otherwise goes to its log.
    pub fn spawn_into(command: &mut Command, output: Option<File>) -> Result<Self> {
        let program = Path::new(command.get_program()).file_name().unwrap_or_default();
        let words = [program].into_iter().chain(command.get_args().take(1));
        let title = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let log = NamedTempFile::new()?;
        let output = output.map_or_else(|| log.as_file().try_clone(), Ok)?;
        let child = command.stdin(Stdio::null()).stdout(output).stderr(log.as_file().try_clone()?).spawn();
        let child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { title, child, log, last_signal: Signal::SIGKILL })
    }

    /// Ends it with this signal, in place of SIGKILL.
    pub fn ended_by(mut self, signal: Signal) -> Self {
        self.last_signal = signal;
        self
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a whole line of output that holds `marker`, and gives what follows the marker.
    pub async fn announced(&mut self, marker: &str) -> Result<String> {
        eventually(&format!("`{}` to start", self.title), Duration::from_millis(2), async || {
            if let Some(status) = self.child.try_wait()? {
                bail!("`{}` ended ({status}): {}", self.title, self.last_words()?);
            }
            let log = self.log()?;
            Ok(log.split_once(marker).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned())))
        })
        .await
    }

    pub async fn finish(&mut self) -> Result<Finished> {
        let (started, mut peak_mib) = (Instant::now(), 0.0);
        let status = eventually(&format!("`{}` to end", self.title), Duration::from_millis(10), async || {
            // A process that has ended has no memory to report.
            peak_mib = usage::peak_mib(self.id()).unwrap_or(peak_mib);
            Ok(self.child.try_wait()?)
        })
        .await?;
        ensure!(status.success(), "`{}` failed ({status}): {}", self.title, self.last_words()?);
        Ok(Finished { elapsed: started.elapsed(), output: self.log()?, peak_mib })
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once reaped, its id may be another's.
        if let Ok(None) = self.child.try_wait() {
            let _ = kill(Pid::from_raw(self.id().cast_signed()), signal);
        }
    }

    fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log.path())?).into_owned())
    }

    fn last_words(&self) -> Result<String> {
        let log = self.log()?;
        let lines: Vec<_> = log.lines().filter(|line| !line.is_empty()).collect();
        Ok(lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        let _ = self.child.wait();
    }
}

/// Polls until `probe` gives a value.
pub async fn eventually<T>(
    what: &str,
    interval: Duration,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let polling = async {
        loop {
            match probe().await? {
                Some(value) => return Ok(value),
                None => sleep(interval).await,
            }
        }
    };
    timeout(TIMEOUT, polling).await.with_context(|| format!("gave up waiting for {what}"))?
}

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}
