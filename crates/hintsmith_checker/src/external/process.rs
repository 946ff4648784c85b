//! Runs a subprocess with a timeout and cancellation.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use serde::de::DeserializeOwned;
use wait_timeout::ChildExt;

use hintsmith_system::interrupt::{CleanupGuard, defer_interrupts, register_cleanup};
use hintsmith_system::process_group::ProcessGroup;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_QUOTED_BYTES: usize = 300;

#[derive(Clone)]
pub struct Limits {
    /// For each run.
    pub timeout: Duration,
    /// Set once the result is no longer needed.
    pub is_cancelled: Arc<AtomicBool>,
}

/// The checker exited with output that cannot be parsed, as after a crash.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidOutput(pub String);

pub(crate) struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Whether the status says "no errors" or "errors", as it does for every checker.
    pub(crate) fn has_finished(&self) -> bool {
        matches!(self.status.code(), Some(0 | 1))
    }

    pub(crate) fn parse_json<T: DeserializeOwned>(&self) -> Result<T> {
        let parsed = serde_json::from_str(&self.stdout).ok().filter(|_| self.has_finished());
        parsed.ok_or_else(|| self.to_error())
    }

    pub(crate) fn to_error(&self) -> Error {
        let (status, last_line) = (self.status, self.get_last_line());
        InvalidOutput(format!("cannot parse its output ({status}); last line: {last_line}")).into()
    }

    pub(crate) fn get_last_line(&self) -> &str {
        let mut lines = self.stdout.lines().chain(self.stderr.lines()).map(str::trim);
        let last = lines.rfind(|line| !line.is_empty()).unwrap_or("no output");
        &last[..last.floor_char_boundary(MAX_QUOTED_BYTES)]
    }
}

pub(crate) fn run_command(command: Command, limits: &Limits) -> Result<Output> {
    Process::start_command(command)?.wait_within(limits)
}

/// `None` if the process was killed because `should_stop` returned true.
pub(crate) fn run_until(
    command: Command,
    should_stop: impl FnMut() -> bool,
) -> Result<Option<Output>> {
    Process::start_command(command)?.wait_until(should_stop)
}

/// Its stdin is open until it is waited for. Dropping it kills it with its descendants.
pub(crate) struct Process {
    child: Child,
    group: ProcessGroup,
    /// Files instead of pipes, which block the child when they are full.
    stdout: File,
    stderr: File,
    _cleanup: CleanupGuard,
}

impl Process {
    pub(crate) fn start_command(mut command: Command) -> Result<Self> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::piped()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let _critical_section = defer_interrupts();
        // Without the `io::Error` in the chain, which the App would retry.
        let (child, group) = ProcessGroup::spawn_leader(&mut command)
            .map_err(|error| anyhow!("the process cannot be started: {error}"))?;
        // The terminal sends SIGINT only to our own process group.
        let cleanup_group = group.clone();
        let cleanup = register_cleanup(move || cleanup_group.kill_processes());
        Ok(Self { child, group, stdout, stderr, _cleanup: cleanup })
    }

    pub(crate) fn wait_within(self, limits: &Limits) -> Result<Output> {
        let start_time = Instant::now();
        let should_stop =
            || start_time.elapsed() > limits.timeout || limits.is_cancelled.load(Ordering::Relaxed);
        self.wait_until(should_stop)?.with_context(|| {
            format!(
                "the process did not finish within {} s (--checker-timeout)",
                limits.timeout.as_secs()
            )
        })
    }

    fn wait_until(mut self, mut should_stop: impl FnMut() -> bool) -> Result<Option<Output>> {
        self.child.stdin = None;
        loop {
            if let Some(status) = self.child.wait_timeout(POLL_INTERVAL)? {
                let (stdout, stderr) = (read_text(&self.stdout)?, read_text(&self.stderr)?);
                return Ok(Some(Output { status, stdout, stderr }));
            }
            if should_stop() {
                return Ok(None);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // The whole group, because launchers delegate to a child process.
            self.group.kill_processes();
            self.child.kill().and_then(|()| self.child.wait()).ok();
        }
    }
}

fn read_text(mut file: &File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
