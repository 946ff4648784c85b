//! The request that a front end passes to the engine.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::answers::Answer;
use hintsmith_checker::Environment;
use hintsmith_checker::external::{
    self, ExecutionPolicy, Limits, ProgramSources, SelectedChecker, UserEnvironments,
};
use hintsmith_infer::labels::Labels;
use hintsmith_infer::llm::Endpoint;
use hintsmith_infer::trace::Trace;
use hintsmith_python::project::{
    CheckerChoice, PythonVersion, ReviewScope, Settings, SignaturePolicy, Source, TestPolicy,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Request {
    /// The project root. Paths in the request and the report are relative to it.
    pub root: PathBuf,
    pub task: Task,
    pub settings: Settings,
    pub options: Options,
}

#[derive(Clone)]
pub enum Task {
    /// Annotates the files at or under `paths`. The empty path is the whole project.
    Annotate {
        paths: Vec<String>,
        /// Adds `isinstance` assertions to the patch, which change what the program does.
        adds_guards: bool,
    },
    /// Annotates the new functions and variables in `changes`, and builds inline suggestions.
    Review {
        changes: Vec<ChangedFile>,
        /// For the whole change, also if `changes` is a part of it. A file without one is new.
        base_files: Arc<[BaseFile]>,
    },
    /// The patch holds `.pyi` files beside the sources in `scope`, which stay as they are.
    Stubs {
        scope: Scope,
        /// Puts the stubs here instead, by module name. Patch paths are relative to it.
        output_directory: Option<PathBuf>,
    },
    /// Explains the types of the function or variable at one line.
    Explain { path: String, line: u32 },
    /// Annotates part of the whole project. Modules that it can finish come first.
    Batch { max_annotations: usize },
    /// Adds the finished modules at or under `paths` to the checkers' strict lists. The patch holds
    /// settings files, by their paths from the repository root.
    Lock { paths: Vec<String> },
    /// Mines labels from the docstrings of `libraries`, which are paths or import names, and from
    /// their use in the directories `clients`.
    Mine { libraries: Vec<PathBuf>, clients: Vec<PathBuf> },
}

/// The external checkers that validate a result.
pub(crate) struct CheckerSelection {
    pub installed: Vec<SelectedChecker>,
    /// Whether the run fails if one of them does. False only for a preview.
    pub is_required: bool,
    pub limits: Limits,
    pub notes: Vec<String>,
}

impl Request {
    pub(crate) fn find_environment(&self, root: &Path) -> Result<Environment> {
        match &self.options.search_path {
            Some(directories) => Environment::from_directories(directories),
            None => Environment::find_environment(root, self.options.python.as_deref()),
        }
    }

    pub(crate) fn select_checkers(
        &self,
        root: &Path,
        environment: &Environment,
    ) -> Result<CheckerSelection> {
        let Self { settings, options, task, .. } = self;
        let choice = options.checker.unwrap_or(settings.checker);
        let policy = ExecutionPolicy::new(
            options.trust_project,
            root,
            options.checkout.as_deref(),
            environment,
        );
        let sources = ProgramSources {
            policy: policy.with_user_environments(self.find_user_environments(root)),
            python: options.python.clone(),
            install_directory: options.checker_install_directory.clone(),
        };
        let (installed, notes) =
            external::select_checkers(choice, &settings.checker_files, sources)?;
        let timeout = options.checker_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let limits = Limits { timeout, is_cancelled: Arc::default() };
        let is_preview = options.allows_unconfirmed || matches!(task, Task::Explain { .. });
        let is_required = choice != CheckerChoice::Auto || !is_preview;
        Ok(CheckerSelection { installed, is_required, limits, notes })
    }

    /// The environments in which the user may have installed a checker. The App has none.
    fn find_user_environments(&self, root: &Path) -> Option<UserEnvironments> {
        let project_directory = &self.settings.checker_files.project_directory;
        let directory = match &self.options {
            Options { search_path: Some(_), .. } | Options { is_privileged: true, .. } => None,
            // Without a repository, nothing shows what came with the pull request.
            Options { checkout: Some(path), .. } => path.join(".git").exists().then_some(&**path),
            _ => root.ancestors().nth(project_directory.iter().count()),
        };
        UserEnvironments::new(directory?, project_directory)
    }
}

/// What the operator chooses; a repository cannot set these.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// An interpreter or an environment. It is started only if the project is trusted.
    pub python: Option<PathBuf>,
    /// The only directories with third-party packages. Disables environment discovery.
    pub search_path: Option<Vec<PathBuf>>,
    pub min_confidence: Option<f32>,
    /// Overrides the setting `target-version`.
    pub target_version: Option<PythonVersion>,
    /// Overrides the setting `scope`.
    pub scope: Option<ReviewScope>,
    /// Overrides the setting `tests`.
    pub tests: Option<TestPolicy>,
    /// Overrides the setting `signatures`.
    pub signatures: Option<SignaturePolicy>,
    /// Extends the setting `exclude`.
    pub exclude: Vec<String>,
    /// Weights from `hintsmith train`, which replace the embedded ones.
    pub model: Option<PathBuf>,
    /// Types for the functions of untyped libraries.
    pub labels: Arc<Labels>,
    /// The types that `hintsmith trace` observed.
    pub trace: Arc<Trace>,
    /// Overrides the setting `checker`.
    pub checker: Option<CheckerChoice>,
    /// For a preview: a configured checker that cannot run is reported, and is no error.
    pub allows_unconfirmed: bool,
    /// The timeout of each external checker run.
    pub checker_timeout: Option<Duration>,
    /// Lets the checker load the project's plugins and start its interpreter.
    pub trust_project: bool,
    /// The language model to ask about uncertain slots.
    pub llm: Option<Endpoint>,
    /// Another directory with the code under review, whose committed programs may not run.
    pub checkout: Option<PathBuf>,
    /// The run has secrets that the code's author lacks, so no program in `checkout` may run.
    pub is_privileged: bool,
    /// Where to install a checker that is configured and missing. Without it, none is installed.
    pub checker_install_directory: Option<PathBuf>,
    /// Where a checker's cache is kept between requests. Its content is trusted.
    pub checker_cache_directory: Option<PathBuf>,
    /// Adds to the patch the high-confidence types that a checker rejects.
    pub include_blocked: bool,
    /// Slots whose suggestion a user has declined. They stay unannotated.
    pub declined: BTreeSet<SlotKey>,
    /// Fills `Report::questions`, for `Task::Annotate` and `Task::Batch`.
    pub lists_questions: bool,
    /// Fills `Report::suggestions` and `Report::signature_diffs` for `Task::Annotate` too.
    pub lists_suggestions: bool,
    /// For `Task::Annotate`.
    pub answers: Vec<Answer>,
    /// Adds only `answers`, and the types that follow from them.
    pub skips_inferred_types: bool,
}

impl Options {
    /// Applies the options that override a setting. A second call changes nothing.
    pub fn override_settings(&self, settings: &mut Settings) {
        settings.target_version = self.target_version.or(settings.target_version);
        settings.scope = self.scope.unwrap_or(settings.scope);
        settings.tests = self.tests.unwrap_or(settings.tests);
        settings.signatures = self.signatures.unwrap_or(settings.signatures);
        if !settings.exclude.ends_with(&self.exclude) {
            settings.exclude.extend_from_slice(&self.exclude);
        }
    }
}

/// Identifies a slot independently of its line number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlotKey(pub String);

impl SlotKey {
    pub fn new(path: &str, entity: &str, slot: &str) -> Self {
        Self(compute_short_digest(&[path, entity, slot]))
    }
}

/// 12 hex digits, so that 1000 digests fit in a GitHub comment.
pub fn compute_short_digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..6])
}

#[derive(Clone)]
pub enum Scope {
    /// Whole files and directories, separated by `/`. The empty path is the whole project.
    Paths(Vec<String>),
    /// The functions and variables that a change touches, sorted by path.
    Change(Vec<ChangedFile>),
    /// One file.
    File(String),
}

impl Scope {
    pub(crate) fn for_whole_project() -> Self {
        Self::Paths(vec![String::new()])
    }

    pub(crate) fn contains_path(&self, path: &str) -> bool {
        match self {
            Self::Paths(paths) => {
                paths.iter().any(|requested| Path::new(path).starts_with(requested))
            }
            Self::Change(_) => self.find_change(path).is_some(),
            Self::File(requested) => requested == path,
        }
    }

    pub(crate) fn find_change(&self, path: &str) -> Option<&ChangedFile> {
        let Self::Change(changes) = self else { return None };
        Some(&changes[changes.binary_search_by(|change| change.path.as_str().cmp(path)).ok()?])
    }
}

/// One file of a change. Lines count from 1, in the new version.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedFile {
    pub path: String,
    /// Added lines, and the line before each deletion, in ascending order.
    pub touched: Vec<RangeInclusive<u32>>,
    /// Hunks with their context: the lines that a review comment can be attached to.
    pub hunks: Vec<RangeInclusive<u32>>,
}

impl ChangedFile {
    /// A file without a diff, so that all of its lines count as changed.
    pub fn from_whole_file(path: String) -> Self {
        Self { path, touched: vec![1..=u32::MAX], hunks: Vec::new() }
    }

    pub(crate) fn touches_lines(&self, lines: RangeInclusive<u32>) -> bool {
        let index = self.touched.partition_point(|touched| touched.end() < lines.start());
        self.touched.get(index).is_some_and(|touched| touched.start() <= lines.end())
    }
}

/// A file as it was before a change.
#[derive(Debug)]
pub struct BaseFile {
    /// Its path after the change. `None` if the change deletes it.
    pub path: Option<String>,
    /// Empty if the change adds it.
    pub text: String,
}

impl BaseFile {
    pub fn new(path: Option<String>, bytes: &[u8]) -> Self {
        let text = Source::from_bytes(bytes).map(|source| source.text);
        Self { path, text: text.unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned()) }
    }
}

/// A callback that receives the name of the current phase, for a progress bar. An empty name
/// means that the run needs the terminal.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);
