//! The runner's environment variables, and the step's output and summary files.

use std::env;
use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::github::{CommandRequest, CommentEvent, PullRequest, Token};

pub(super) struct Runner {
    pub event: Event,
    pub repository: String,
    pub token: Token,
    pub api_url: String,
    pub server_url: String,
    summary_file: Option<PathBuf>,
    output_file: Option<PathBuf>,
}

pub(super) enum Event {
    PullRequest(PullRequest),
    Comment(Option<CommandRequest>),
    Schedule,
}

impl Event {
    fn from_environment() -> Result<Self> {
        #[derive(Deserialize)]
        struct PullRequestEvent {
            pull_request: PullRequest,
        }
        Ok(match require_variable("GITHUB_EVENT_NAME")?.as_str() {
            "pull_request" | "pull_request_target" => {
                Self::PullRequest(read_payload::<PullRequestEvent>("a pull request")?.pull_request)
            }
            "issue_comment" => {
                Self::Comment(read_payload::<CommentEvent>("a comment")?.into_request())
            }
            "schedule" | "workflow_dispatch" => Self::Schedule,
            name => bail!(
                "the event `{name}` has no pull request to review; run this step on \
                 `pull_request`, `issue_comment`, `schedule` or `workflow_dispatch`"
            ),
        })
    }
}

fn read_payload<T: serde::de::DeserializeOwned>(subject: &str) -> Result<T> {
    let path = require_variable("GITHUB_EVENT_PATH")?;
    let event = fs::read(&path).with_context(|| format!("cannot read the event {path}"))?;
    serde_json::from_slice(&event).with_context(|| format!("{path} is not {subject} event"))
}

impl Runner {
    pub fn from_environment() -> Result<Self> {
        let event = Event::from_environment()?;
        let repository = match &event {
            Event::PullRequest(pull_request) => pull_request.repository.clone(),
            _ => require_variable("GITHUB_REPOSITORY")?,
        };
        let token = get_variable("GITHUB_TOKEN")
            .context("GITHUB_TOKEN is not set; set it to ${{ github.token }} in the step's env")?;
        Ok(Self {
            event,
            repository,
            token: Token::new(&token)?,
            api_url: require_variable("GITHUB_API_URL")?,
            server_url: require_variable("GITHUB_SERVER_URL")?,
            summary_file: get_variable("GITHUB_STEP_SUMMARY").map(PathBuf::from),
            output_file: get_variable("GITHUB_OUTPUT").map(PathBuf::from),
        })
    }

    pub fn get_repository_url(&self) -> String {
        format!("{}/{}.git", self.server_url.trim_end_matches('/'), self.repository)
    }

    pub fn add_summary(&self, markdown: &str) -> Result<()> {
        append_line(self.summary_file.as_ref(), markdown)
    }

    pub fn set_output(&self, name: &str, value: impl Display) -> Result<()> {
        append_line(self.output_file.as_ref(), &format!("{name}={value}"))
    }
}

/// Other events, such as `pull_request_target` and `issue_comment`, give a fork's code the
/// repository's secrets and a token that can write.
pub(super) fn is_privileged() -> Result<bool> {
    let name = require_variable("GITHUB_EVENT_NAME")?;
    Ok(!matches!(name.as_str(), "pull_request" | "schedule" | "workflow_dispatch"))
}

pub(super) fn ensure_unprivileged() -> Result<()> {
    let name = require_variable("GITHUB_EVENT_NAME")?;
    ensure!(
        !is_privileged()?,
        "--trust-project runs the pull request's code, so it is refused on `{name}`; \
         use it only `on: pull_request` or on a schedule"
    );
    Ok(())
}

/// Unlike `/tmp`, the runner's own temporary directory is never mounted noexec.
pub(super) fn get_temporary_directory() -> PathBuf {
    get_variable("RUNNER_TEMP").map_or_else(env::temp_dir, PathBuf::from)
}

/// The directory that `action.yml` restores and saves. Only on `pull_request` does GitHub keep
/// that cache to one pull request.
pub(super) fn get_checker_cache_directory() -> Option<PathBuf> {
    let is_isolated = get_variable("GITHUB_EVENT_NAME")? == "pull_request";
    let directory = PathBuf::from(get_variable("RUNNER_TEMP")?);
    is_isolated.then(|| directory.join("hintsmith-checker-cache"))
}

pub(super) fn get_workspace() -> Option<PathBuf> {
    get_variable("GITHUB_WORKSPACE").map(PathBuf::from)
}

/// The environment that earlier steps installed the dependencies in. The engine runs in a
/// temporary directory, so it would not discover the workspace's `.venv`.
pub(super) fn find_python_environment() -> Option<PathBuf> {
    let get_directory = |name| get_variable(name).map(PathBuf::from);
    let in_workspace = get_workspace().map(|workspace| workspace.join(".venv"));
    // `pythonLocation` is set by actions/setup-python.
    [
        get_directory("VIRTUAL_ENV"),
        in_workspace,
        get_directory("CONDA_PREFIX"),
        get_directory("pythonLocation"),
    ]
    .into_iter()
    .flatten()
    .find(|environment| environment.is_dir())
}

/// A workflow passes a missing value as an empty one.
fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn require_variable(name: &str) -> Result<String> {
    get_variable(name).with_context(|| {
        format!("{name} is not set; outside a GitHub workflow, use `hintsmith review`")
    })
}

fn append_line(path: Option<&PathBuf>, text: &str) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| writeln!(file, "{text}"))
        .with_context(|| format!("cannot write {}", path.display()))
}
