//! The child process, which does all reading of a repository's files. Its only secrets are the
//! LLM API key and the package index password.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use git2::{Repository, Tree};
use serde::{Deserialize, Serialize};

use super::isolation::{close_inherited_descriptors, disable_process_dumps, enforce_policy};
use super::policy::Policy;
use super::session::ProcessList;
use crate::app::store::{StoredSuggestion, SuggestionState};
use crate::github::{AnalysisRequest, AnalysisResult, Commits, Fingerprint};
use hintsmith_checker::dependencies::Fetcher;
use hintsmith_engine::Options;
use hintsmith_infer::llm::Endpoint;
use hintsmith_python::project::Source;
use hintsmith_python::syntax::ModuleIndex;
use hintsmith_python::syntax::exceeds_max_depth;
use hintsmith_system::cache;

pub(super) const INPUT_FILE: &str = "assignment";
pub(super) const OUTPUT_FILE: &str = "answer";
/// Per repository. Holds at least two dependency sets of the maximum size.
const MAX_DEPENDENCY_CACHE_BYTES: u64 = 1 << 30;
/// Keeps the server responsive to deliveries while every core is busy.
const NICENESS: i32 = 10;

#[derive(Serialize, Deserialize)]
pub(super) struct JobInput {
    /// A bare repository that has the commits.
    pub repository: PathBuf,
    pub fetcher: Fetcher,
    pub checker_cache: Option<PathBuf>,
    pub commits: Commits,
    /// Earlier suggestions, whose states are recomputed at the head commit.
    pub suggestions: Vec<StoredSuggestion>,
    /// `None` if only the suggestion states are requested.
    pub request: Option<AnalysisRequest>,
    /// None if the sandbox is off.
    pub policy: Option<Policy>,
}

#[derive(Serialize, Deserialize)]
pub struct JobOutput {
    pub states: Vec<(Fingerprint, SuggestionState)>,
    pub findings: AnalysisResult,
}

/// `Err` is an error caused by the repository, such as invalid settings.
pub(super) type JobResult = Result<JobOutput, String>;

/// Reads `INPUT_FILE` in `directory`, runs the analysis, and writes `OUTPUT_FILE` there.
pub fn run_job(directory: &Path) -> Result<()> {
    close_inherited_descriptors();
    let input = fs::read(directory.join(INPUT_FILE)).context("only `serve` runs this")?;
    let input: JobInput = postcard::from_bytes(&input)?;
    detach_and_lower_priority()?;
    let options = Options {
        llm: receive_endpoint()?,
        checker_cache_directory: input.checker_cache.clone(),
        ..Options::default()
    };
    let process_list = ProcessList::open();
    if let Some(policy) = &input.policy {
        let mut writable = vec![directory, &input.fetcher.cache];
        writable.extend(input.checker_cache.as_deref());
        writable.extend(options.llm.as_ref().and_then(|endpoint| endpoint.cache.as_deref()));
        enforce_policy(policy, &input.repository, &writable)?;
    }
    exit_with_parent(process_list);
    let result: JobResult = match analyze_commits(directory, input, options) {
        // A full disk or a corrupt cache is a server error and may be transient.
        Err(error) if error.chain().any(is_infrastructure_error) => return Err(error),
        result => result.map_err(|error| {
            format!("{error:#}").replace(&format!("{}/", directory.join("head").display()), "")
        }),
    };
    Ok(fs::write(directory.join(OUTPUT_FILE), postcard::to_allocvec(&result)?)?)
}

fn is_infrastructure_error(cause: &(dyn std::error::Error + 'static)) -> bool {
    let is_os_error = |error: &io::Error| error.raw_os_error().is_some();
    cause.is::<git2::Error>() || cause.downcast_ref().is_some_and(is_os_error)
}

fn analyze_commits(directory: &Path, input: JobInput, options: Options) -> Result<JobOutput> {
    let JobInput { repository, fetcher, commits, suggestions, request, .. } = input;
    let repository = Repository::open_bare(repository)?;
    let states =
        compute_states(&repository, &repository.find_commit(commits.head)?.tree()?, &suggestions);
    let Some(mut request) = request else {
        return Ok(JobOutput { states, findings: AnalysisResult::default() });
    };
    let dismissed =
        suggestions.iter().zip(&states).filter(|(_, entry)| entry.1 == SuggestionState::Dismissed);
    request.declined.extend(dismissed.map(|(suggestion, _)| suggestion.to_slot_key()));
    let findings = request.run_analysis(&repository, directory, options, Some(&fetcher))?;
    // Not in the server, which must not follow a symlink that an analysis could have created.
    cache::trim_cache(&fetcher.cache, MAX_DEPENDENCY_CACHE_BYTES).ok();
    Ok(JobOutput { states, findings })
}

/// One state per element of `suggestions`, in the same order.
fn compute_states(
    repository: &Repository,
    head: &Tree,
    suggestions: &[StoredSuggestion],
) -> Vec<(Fingerprint, SuggestionState)> {
    let read_text = |path: &str| {
        let blob = repository.find_blob(head.get_path(Path::new(path)).ok()?.id()).ok()?;
        Some(Source::from_bytes(blob.content()).ok()?.text).filter(|text| !exceeds_max_depth(text))
    };
    let mut states = Vec::new();
    for suggestions in suggestions.chunk_by(|left, right| left.path == right.path) {
        let text = read_text(&suggestions[0].path).unwrap_or_default();
        let module = ModuleIndex::new(&text);
        states.extend(
            suggestions.iter().map(|suggestion| {
                (suggestion.fingerprint.clone(), suggestion.compute_state(&module))
            }),
        );
    }
    states
}

/// Parses the first line of stdin.
fn receive_endpoint() -> Result<Option<Endpoint>> {
    let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
    let endpoint: Option<Endpoint> =
        serde_json::from_str(&line).ok().context("cannot read the LLM endpoint from stdin")?;
    Ok(endpoint.inspect(|_| disable_process_dumps()))
}

/// Kills its session at EOF on stdin, which follows any exit of the server.
fn exit_with_parent(process_list: ProcessList) {
    std::thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        process_list.kill_session(std::process::id().cast_signed());
    });
}

/// Call this before any thread starts. Between `fork` and `exec`, this would block the
/// server on a low-priority process.
fn detach_and_lower_priority() -> Result<()> {
    // SAFETY: they change only this process's session and priority.
    unsafe {
        ensure!(libc::setsid() >= 0, "cannot start a session: {}", io::Error::last_os_error());
        libc::nice(NICENESS);
    }
    // Linux's autogroup scheduling divides CPU time between sessions before it applies niceness.
    fs::write("/proc/self/autogroup", NICENESS.to_string()).ok();
    Ok(())
}
