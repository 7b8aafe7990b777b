//! A child process with captured output.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::eventually;

const LOG_LINES_ON_FAILURE: usize = 30;

pub struct Process {
    program: String,
    child: Child,
    streams: TempDir,
    last_signal: Signal,
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_input(command, "")
    }

    pub fn spawn_with_input(command: &mut Command, input: &str) -> Self {
        let program = command.get_program().display().to_string();
        let streams = TempDir::new().unwrap();
        let path = |name| streams.path().join(name);
        fs::write(path("stdin"), input).unwrap();
        let child = command
            .stdin(File::open(path("stdin")).unwrap())
            .stdout(File::create(path("stdout")).unwrap())
            .stderr(File::create(path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {program}: {error}; `tests/run` installs it"));
        Self { program, child, streams, last_signal: Signal::SIGKILL }
    }

    /// Ends it with this signal on drop, in place of SIGKILL.
    pub fn ended_by(mut self, signal: Signal) -> Self {
        self.last_signal = signal;
        self
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Waits for a whole line of output that holds `marker`, and gives what follows the marker.
    pub async fn announced(&mut self, marker: &str) -> String {
        eventually(&format!("{} to print {marker:?}", self.program), async || {
            assert!(self.is_running(), "{} exited before it printed {marker:?}", self.program);
            let output = self.stderr() + &self.stdout();
            Some(output.split_once(marker)?.1.split_once('\n')?.0.to_owned())
        })
        .await
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once reaped, its pid may be another's.
        if self.is_running() {
            kill(self.pid(), signal).unwrap();
        }
    }

    /// Returns once every thread has stopped: on a busy machine, some run on well after the signal is sent.
    pub fn pause(&mut self) {
        if self.is_running() {
            kill(self.pid(), Signal::SIGSTOP).unwrap();
            waitpid(self.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
        }
    }

    pub async fn exit(&mut self) -> Output {
        let what = format!("{} to exit", self.program);
        let status = eventually(&what, async || self.child.try_wait().unwrap()).await;
        Output { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    pub async fn stop(&mut self, signal: Signal) -> Output {
        self.signal(signal);
        self.exit().await
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.path().join(stream)).unwrap()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.stderr();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
            eprintln!("--- {} (pid {})\n{}", self.program, self.pid(), tail.join("\n"));
        }
    }
}

impl Output {
    /// Asserts success, and gives the standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Asserts an orderly failure whose message holds each of `words`.
    #[track_caller]
    pub fn failed_naming(self, words: &[&str]) {
        assert!(self.status.code().is_some_and(|code| code != 0), "{self:#?}");
        assert!(!self.stderr.contains("panicked"), "{self:#?}");
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in: {}", self.stderr);
        }
    }
}

/// For servers that must come back on the same port.
pub fn free_port() -> u16 {
    // It never listens, so a copy in a child that is just being spawned cannot block the server's bind.
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket.local_addr().unwrap().port()
}
