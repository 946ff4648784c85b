//! The operator's settings. The doc comments of the fields are the `--help` text.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::github::derive_api_url;
use crate::llm_args::EndpointArgs;
use hintsmith_infer::llm::Endpoint;

/// Secrets have no command-line option, because arguments are visible in the process list.
const SECRETS_HELP: &str = "\
Only from the environment or --env-file:
  HINTSMITH_WEBHOOK_SECRET  The secret that GitHub signs deliveries with; required
  HINTSMITH_DATABASE_URL    postgres://... [default: SQLite in the data directory]
  HINTSMITH_INDEX_URL       The package index for dependencies [default: uv's]
  HINTSMITH_LLM_API_KEY     The key for --llm-url
  HINTSMITH_LOG             A filter such as hintsmith=debug";

#[derive(Clone, clap::Args)]
#[command(after_help = SECRETS_HELP)]
pub struct Config {
    /// Read unset variables from this file, such as the one that `setup` wrote
    #[arg(long, value_name = "FILE")]
    pub(super) env_file: Option<PathBuf>,
    /// The App's id or client id
    #[arg(long, env = "HINTSMITH_APP_ID", value_name = "ID")]
    pub(super) app_id: String,
    /// The App's private key, in PEM form
    #[arg(long, env = "HINTSMITH_PRIVATE_KEY_FILE", value_name = "FILE")]
    pub(super) private_key_file: PathBuf,
    /// The address and port to listen on
    #[arg(
        long,
        env = "HINTSMITH_LISTEN",
        value_name = "ADDRESS",
        default_value = "127.0.0.1:3000"
    )]
    pub(super) listen: String,
    /// The directory for the SQLite database and the caches
    #[arg(long, env = "HINTSMITH_DATA_DIR", value_name = "DIR", default_value = "hintsmith-data")]
    pub(super) data_dir: PathBuf,
    /// GitHub, or an Enterprise Server
    #[arg(long, env = "HINTSMITH_GITHUB_URL", value_name = "URL")]
    #[arg(default_value = "https://github.com")]
    pub(super) github_url: String,
    /// Its REST API [default: derived from --github-url]
    #[arg(long, env = "HINTSMITH_GITHUB_API_URL", value_name = "URL")]
    github_api_url: Option<String>,
    /// How many jobs run at once; 0 only receives [default: one for every two cores]
    #[arg(long, env = "HINTSMITH_WORKERS", value_name = "N")]
    workers: Option<usize>,
    /// The time limit of one analysis, and of one fetch
    #[arg(long = "job-seconds", env = "HINTSMITH_JOB_SECONDS", value_name = "N")]
    #[arg(default_value = "600", value_parser = parse_seconds)]
    pub(super) job_timeout: Duration,
    /// The memory limit of one analysis, with its checkers
    #[arg(long = "job-memory-mb", env = "HINTSMITH_JOB_MEMORY_MB", value_name = "N")]
    #[arg(default_value = "2048", value_parser = parse_megabytes)]
    pub(super) max_job_bytes: u64,
    /// The maximum size of one fetched repository
    #[arg(long = "repository-mb", env = "HINTSMITH_REPOSITORY_MB", value_name = "N")]
    #[arg(default_value = "1024", value_parser = parse_megabytes)]
    pub(super) max_repository_bytes: u64,
    /// The size of the caches: half for repositories, 40% for dependencies, 10% for checkers
    #[arg(long = "cache-mb", env = "HINTSMITH_CACHE_MB", value_name = "N")]
    #[arg(default_value = "10240", value_parser = parse_megabytes)]
    pub(super) max_cache_bytes: u64,
    /// The lease duration, after which another server claims the job of a crashed one
    #[arg(long = "lease-seconds", env = "HINTSMITH_LEASE_SECONDS", value_name = "N")]
    #[arg(default_value = "15", value_parser = parse_seconds)]
    pub(super) lease_duration: Duration,
    /// The delay after a job's first failure; it doubles with each retry
    #[arg(long = "retry-seconds", env = "HINTSMITH_RETRY_SECONDS", value_name = "N")]
    #[arg(default_value = "10", value_parser = parse_seconds)]
    pub(super) retry_delay: Duration,
    /// The interval between polls for failed deliveries
    #[arg(long = "recovery-seconds", env = "HINTSMITH_RECOVERY_SECONDS", value_name = "N")]
    #[arg(default_value = "300", value_parser = parse_seconds)]
    pub(super) recovery_interval: Duration,
    /// How long running jobs may take to finish after SIGTERM
    #[arg(long = "grace-seconds", env = "HINTSMITH_GRACE_SECONDS", value_name = "N")]
    #[arg(default_value = "20", value_parser = parse_seconds)]
    pub(super) grace_period: Duration,
    /// Confine each analysis to its job's directories with Landlock, or refuse to start
    #[arg(long, env = "HINTSMITH_SANDBOX", value_name = "MODE", default_value = "on")]
    pub(super) sandbox: SandboxMode,
    /// More paths that checkers may read inside the sandbox, separated by `:`
    #[arg(long, env = "HINTSMITH_SANDBOX_READ_PATHS", value_name = "PATHS", value_delimiter = ':')]
    #[arg(value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub(super) sandbox_read_paths: Vec<PathBuf>,
    #[command(flatten)]
    llm: EndpointArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum SandboxMode {
    On,
    Off,
}

impl Config {
    pub(super) fn get_api_url(&self) -> String {
        self.github_api_url.clone().unwrap_or_else(|| derive_api_url(&self.github_url))
    }

    pub(super) fn get_worker_count(&self) -> usize {
        let count_cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.workers.unwrap_or_else(|| count_cores().div_ceil(2))
    }

    pub(super) fn get_repository_cache(&self) -> PathBuf {
        self.data_dir.join("repositories")
    }

    pub(super) fn get_dependency_cache(&self) -> PathBuf {
        self.data_dir.join("dependencies")
    }

    pub(super) fn get_checker_cache(&self) -> PathBuf {
        self.data_dir.join("checker-caches")
    }

    pub(super) fn build_llm_endpoint(&self) -> Result<Option<Endpoint>> {
        let Some(mut endpoint) = self.llm.build_endpoint()? else { return Ok(None) };
        // A third of `job_timeout`, so that the job can finish without a slow LLM's predictions.
        endpoint.total_timeout = Some(self.job_timeout / 3);
        Ok(Some(endpoint))
    }

    pub(super) fn get_temp_directory(&self) -> PathBuf {
        self.data_dir.join("scratch")
    }
}

/// Compose and Kubernetes pass a missing value as an empty one.
pub(super) fn read_secret(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(super) fn read_webhook_secret() -> Result<String> {
    read_secret("HINTSMITH_WEBHOOK_SECRET")
        .context("HINTSMITH_WEBHOOK_SECRET is not set; without it anyone could send events")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a positive number of seconds")
}

fn parse_megabytes(text: &str) -> Result<u64, &'static str> {
    let megabytes = text.parse::<u32>().map_err(|_| "expected a whole number of megabytes")?;
    Ok(u64::from(megabytes) << 20)
}
