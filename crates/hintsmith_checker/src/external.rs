//! Runs the project's external checkers as subprocesses on a temporary copy.

mod annotation_rules;
mod checker;
mod command_lines;
mod configuration;
mod coverage;
mod execution_policy;
mod imports;
mod install;
mod interpreter;
mod job;
mod modules;
mod mypy;
pub(crate) mod process;
mod program;
mod project_copy;
mod pruning;
mod pyrefly;
mod pyright;
mod runner;
mod saved_cache;
mod selection;
mod settings;
mod source_files;
mod strict_list;
mod temporary_directory;
mod user_environments;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use annotation_rules::list_annotation_rules;
pub use checker::ExternalChecker;
pub(crate) use coverage::is_ty_used;
pub use coverage::{CheckerCoverage, CheckerUse, list_unchecked_files, list_used_checkers};
pub use execution_policy::{ExecutionPolicy, ProgramSources};
pub use imports::UnresolvedImports;
pub(crate) use imports::format_name_list;
pub use mypy::get_interpreter_query_response;
pub use process::{InvalidOutput, Limits};
pub(crate) use program::Program;
pub use pruning::EditOffsets;
pub use selection::{SelectedChecker, select_checkers};
pub use strict_list::{StrictEntry, StrictLists};
pub use temporary_directory::TemporaryDirectory;
pub use user_environments::UserEnvironments;

use super::Diagnostic;
use hintsmith_python::project::FileId;
use job::CheckerJob;
use process::Output;
use project_copy::{ColumnUnit, Position};
use pruning::BodyChecking;

/// The checker's own list of accepted errors, in the directory of its settings.
const BASELINE_FILE_NAME: &str = "hintsmith-baseline.json";

/// What differs between checkers: their settings, arguments and output. Paths are relative to the
/// repository root.
trait CheckerAdapter: Send + Sync {
    /// The names that the program may have, the preferred first.
    fn get_program_names(&self) -> &'static [&'static str];
    fn is_configured(&self) -> bool;
    /// For each file, directory or module that the settings ask to check, the globs at which it
    /// may be found, given the project's `import_roots`. Empty if the settings name none.
    fn list_includes(&self, import_roots: &[PathBuf]) -> Vec<Vec<PathBuf>>;
    /// Whether the checker skips `path` when it is asked to check `included`, which contains it.
    fn is_excluded(&self, path: &Path, included: &Path) -> bool;
    /// The directories that the settings add to the module search path.
    fn list_search_directories(&self) -> Vec<PathBuf>;
    /// The environment or interpreter that the settings name.
    fn get_environment_path(&self) -> Option<PathBuf>;
    /// Writes the settings into the temporary copy.
    fn prepare_invocation(&mut self, job: &CheckerJob) -> Result<Invocation>;
    /// Fails if `output` is not that of a completed run.
    fn parse_output(&self, output: &Output) -> Result<ParsedOutput>;
    fn get_column_unit(&self) -> ColumnUnit;

    /// Whether checking only the importers of the edited files could miss an error.
    fn needs_all_files(&self) -> bool {
        false
    }

    /// Whether it also reports errors in the files that the checked files import.
    fn checks_imported_files(&self) -> bool {
        false
    }

    /// `None` if plugins run, which can derive a type from any code.
    fn get_body_checking(&self, _is_trusted: bool) -> Option<BodyChecking> {
        Some(BodyChecking::Inferred)
    }

    /// Whether it keeps a cache, which makes a repeated run cheap.
    fn has_cache(&self) -> bool {
        false
    }

    /// Python code that does the part of its start-up that reads no file of the project.
    fn get_preload_code(&self) -> Option<&'static str> {
        None
    }

    /// A comment to append to a file so that unannotated functions are checked too.
    fn get_check_untyped_comment(&self) -> Option<&'static str> {
        None
    }
}

#[derive(Default)]
struct Invocation {
    /// Python code that runs before an isolated checker.
    prelude: String,
    arguments: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    /// The text of `BASELINE_FILE_NAME`.
    baseline: Option<String>,
    notes: Vec<String>,
}

/// An error in the checker's own coordinates.
struct RawDiagnostic {
    path: String,
    start: Position,
    end: Position,
    code: String,
    message: String,
}

#[derive(Default)]
struct ParsedOutput {
    errors: Vec<RawDiagnostic>,
    unresolved: UnresolvedImports,
    abort_reason: Option<String>,
}

#[derive(Clone, Default)]
pub struct CheckResult {
    pub errors: Vec<(FileId, Diagnostic)>,
    pub unresolved: UnresolvedImports,
    /// Why the checker aborted. `errors` then has only the blocking errors.
    pub abort_reason: Option<String>,
}

/// The files that differ from the project's.
pub type FileOverrides = BTreeMap<FileId, String>;

/// The context of every error that ends a run because a required checker failed.
#[derive(Debug, thiserror::Error)]
#[error(
    "the project's checker cannot confirm the annotations \
     (`--checker none`, or the setting `checker = \"none\"`, checks with ty only)"
)]
pub struct CheckerFailure;
