//! Runs an analysis in a child process, within limits, so that a crash costs one job.

mod child;
mod isolation;
#[cfg(target_os = "linux")]
mod landlock;
mod policy;
mod runtime_paths;
mod session;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tracing::{error, info};

pub use child::{JobOutput, run_job};
pub use isolation::{check_host, disable_process_dumps};

use self::child::{INPUT_FILE, JobInput, JobResult, OUTPUT_FILE};
use self::session::Session;
use super::config::{Config, read_secret};
use super::store::StoredSuggestion;
use crate::github::{AnalysisRequest, Commits, PullRequest};
use hintsmith_checker::dependencies::{Fetcher, is_operator_variable};
use hintsmith_infer::llm::Endpoint;
use hintsmith_system::cache::{self, Entry};

const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(200);
const MAX_LOGGED_BYTES: u64 = 2_000;

/// The environment variables that checkers need. uv's variables are inherited too.
const INHERITED_VARIABLES: &[&str] = &[
    "HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "PATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RAYON_NUM_THREADS",
];

/// An error that a retry would not fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PermanentError(pub String);

/// Dropping the future kills the child and its descendants.
pub async fn analyze_in_subprocess(
    config: &Config,
    repository_id: i64,
    repository: &Entry,
    reviewed: Option<&PullRequest>,
    commits: Commits,
    suggestions: Vec<StoredSuggestion>,
    request: Option<AnalysisRequest>,
) -> Result<JobOutput> {
    let temp_directory = JobDirectory::new(config)?;
    let directory = temp_directory.get_path();
    // The analysis writes to this cache, so a shared one would let it alter another repository's types.
    let dependencies =
        Entry::open_entry(&config.get_dependency_cache(), &repository_id.to_string())?;
    let fetcher = Fetcher {
        cache: dependencies.get_path().to_owned(),
        index_url: read_secret("HINTSMITH_INDEX_URL"),
        timeout: config.job_timeout / 3,
    };
    // A fork's analysis must not write what the repository's other pull requests trust.
    let checker_cache = reviewed.map(|pull_request| {
        let name = match pull_request.head_branch {
            Some(_) => repository_id.to_string(),
            None => format!("{repository_id}-{}", pull_request.number),
        };
        Entry::open_entry(&config.get_checker_cache(), &name)
    });
    let checker_cache = checker_cache.transpose()?;
    let policy = isolation::create_policy(config)?;
    let input = JobInput {
        repository: repository.get_path().to_owned(),
        fetcher,
        checker_cache: checker_cache.as_ref().map(|entry| entry.get_path().to_owned()),
        commits,
        suggestions,
        request,
        policy,
    };
    tokio::fs::write(directory.join(INPUT_FILE), postcard::to_allocvec(&input)?).await?;
    let mut llm = config.build_llm_endpoint()?;
    if let Some(endpoint) = &mut llm {
        // LLM responses contain the repository's code, so they are deleted with it.
        endpoint.cache = Some(std::path::absolute(repository.get_path().join("llm"))?);
    }
    run_child(config, directory, llm).await?;
    let output = read_child_file(&directory.join(OUTPUT_FILE), config.max_job_bytes).await?;
    Ok(postcard::from_bytes::<JobResult>(&output)?.map_err(PermanentError)?)
}

/// The child could replace the file with a symbolic link to a secret, or with a FIFO that blocks.
async fn read_child_file(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut options = tokio::fs::File::options();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut bytes = Vec::new();
    options.open(path).await?.take(max_bytes).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

async fn run_child(config: &Config, directory: &Path, llm: Option<Endpoint>) -> Result<()> {
    // The link resolves to the running binary even after an upgrade has replaced its file.
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => env::current_exe()?,
    };
    let is_inherited =
        |name: &str| INHERITED_VARIABLES.contains(&name) || is_operator_variable(name);
    let variables = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited));
    let log = directory.join("log");
    let mut command = Command::new(program);
    command.arg0("hintsmith").arg("job").arg(directory).current_dir(directory);
    command.env_clear().envs(variables).env("TMPDIR", directory);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
    // Until the child has called `setsid`, dropping `Session` would not kill it.
    command.kill_on_drop(true);
    let mut child = command.spawn().context("cannot start the analysis")?;
    let session = Session(child.id().context("the analysis did not start")?.cast_signed());
    // `wait` would close stdin, which signals to the child that the server has exited.
    let mut child_stdin = child.stdin.take().context("the analysis has no stdin")?;
    // The API key is sent on stdin, because a checker could read the child's environment and files.
    // A write error is ignored: if the child has exited, its status gives the cause.
    let endpoint = serde_json::to_string(&llm)? + "\n";
    child_stdin.write_all(endpoint.as_bytes()).await.ok();

    let mut peak_bytes = 0;
    let out_of_memory = async {
        while peak_bytes <= config.max_job_bytes {
            tokio::time::sleep(MEMORY_POLL_INTERVAL).await;
            peak_bytes = peak_bytes.max(session.measure_resident_bytes());
        }
    };
    let create_limit_error = |limit: String| {
        PermanentError(format!("the analysis exceeded this server's limit of {limit}"))
    };
    let status = tokio::select! {
        status = child.wait() => status?,
        () = out_of_memory => Err(create_limit_error(format!("{} MB of memory", config.max_job_bytes >> 20)))?,
        () = tokio::time::sleep(config.job_timeout) => {
            Err(create_limit_error(format!("{} seconds", config.job_timeout.as_secs_f32())))?
        }
    };
    info!(megabytes = peak_bytes >> 20, "analysed");
    if status.success() {
        return Ok(());
    }
    // The output can contain server paths, so it is logged and not shown in the check run.
    let log = read_child_file(&log, MAX_LOGGED_BYTES).await?;
    error!(output = &*String::from_utf8_lossy(&log), "the analysis crashed");
    Err(anyhow!("the analysis crashed ({status})"))
}

/// A job's temporary directory. As a cache entry, it is detected as unused after a server crash.
struct JobDirectory {
    entry: Option<Entry>,
    parent: std::path::PathBuf,
}

impl JobDirectory {
    fn new(config: &Config) -> Result<Self> {
        let parent = config.get_temp_directory();
        Ok(Self {
            entry: Some(Entry::open_entry(&parent, &cache::generate_random_hex(8)?)?),
            parent,
        })
    }

    fn get_path(&self) -> &Path {
        self.entry.as_ref().map_or(&self.parent, Entry::get_path)
    }
}

impl Drop for JobDirectory {
    fn drop(&mut self) {
        self.entry = None;
        let parent = std::mem::take(&mut self.parent);
        tokio::task::spawn_blocking(move || cache::remove_unused(&parent, |_| true));
    }
}
