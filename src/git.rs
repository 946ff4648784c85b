//! Finds the lines that a change touches, and formats the engine's result as a patch.

mod base;
mod base_files;
mod committed_settings;
mod diff_file;
mod formatting;
mod history;
mod hunks;
mod patch;
mod unified;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use base::find_default_branch;
pub use formatting::{escape_control_characters, format_count, format_typed_slot};
pub use history::find_head_commit;
pub use patch::format_unified_diff;

use hintsmith_engine::{
    BaseFile, ChangedFile, FilePatch, Options, Progress, Report, Request, Scope, Task,
};
use hintsmith_python::coverage::CoverageCounts;
use hintsmith_python::project::{AnnotationForm, Settings, Source};

/// The Python side of a change, ready for the engine.
#[derive(Debug)]
pub struct Change {
    /// The project root, which holds the new version of the files.
    pub root: PathBuf,
    pub files: Vec<ChangedFile>,
    /// The old versions of the files, and of the deleted ones. They stay when `files` is filtered.
    pub base_files: Arc<[BaseFile]>,
    pub settings: Settings,
    /// What limits the comparison with the base.
    pub notes: Vec<String>,
    /// Whether no base was found, so that `files` has only the uncommitted changes.
    pub lacks_base: bool,
}

impl Change {
    fn new(
        root: &Path,
        files: Vec<ChangedFile>,
        base_files: Vec<BaseFile>,
        settings: Settings,
    ) -> Self {
        let (root, base_files) = (root.to_owned(), base_files.into());
        Self { root, files, base_files, settings, notes: Vec::new(), lacks_base: false }
    }

    /// Drops the files that are not at or under one of `paths`, which start from the root.
    pub fn restrict_to_paths(mut self, paths: &[String]) -> Self {
        let paths = BTreeSet::from_iter(paths.iter().map(Path::new));
        self.files
            .retain(|file| Path::new(&file.path).ancestors().any(|path| paths.contains(path)));
        self
    }

    /// Runs the engine, unless `files` is empty.
    pub fn infer_annotations(
        &self,
        form: AnnotationForm,
        options: Options,
        progress: Progress,
    ) -> Result<Report> {
        if self.files.is_empty() {
            return Ok(Report { notes: self.notes.clone(), ..Report::default() });
        }
        let (root, settings) = (self.root.clone(), self.settings.clone());
        let changes = self.files.clone();
        let task = match form {
            AnnotationForm::Inline => Task::Review { changes, base_files: self.base_files.clone() },
            AnnotationForm::Stubs => {
                Task::Stubs { scope: Scope::Change(changes), output_directory: None }
            }
        };
        let mut report =
            hintsmith_engine::run_task(&Request { root, task, settings, options }, progress)?;
        report.notes.extend_from_slice(&self.notes);
        Ok(report)
    }

    /// The coverage of the changed files before and after the patch of `report`.
    pub fn compute_coverage_delta(&self, report: &Report) -> CoverageDelta {
        let is_skipped = |path: &str| report.skipped.iter().any(|skipped| skipped.path == path);
        let files = self.files.par_iter().filter(|file| !is_skipped(&file.path));
        let before = files.map(|file| count_module_coverage(&self.root.join(&file.path))).sum();
        CoverageDelta::from_patch(before, &self.root, &report.patch)
    }
}

/// A module counts by its stub, if it has one.
fn count_module_coverage(path: &Path) -> CoverageCounts {
    let mut sources = ["pyi", "py"]
        .into_iter()
        .map(|extension| Source::read_file(&path.with_extension(extension)));
    sources
        .find_map(Result::ok)
        .map(|source| CoverageCounts::from_source(&source.text))
        .unwrap_or_default()
}

/// Coverage without a patch and with it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CoverageDelta {
    pub before: CoverageCounts,
    pub after: CoverageCounts,
}

impl CoverageDelta {
    /// `before` counts at least the patch's modules, as they are in `root`.
    pub fn from_patch(before: CoverageCounts, root: &Path, patch: &[FilePatch]) -> Self {
        let old: CoverageCounts =
            patch.par_iter().map(|file| count_module_coverage(&root.join(&file.path))).sum();
        let total =
            before + patch.par_iter().map(|file| CoverageCounts::from_source(&file.new_text)).sum();
        let after = CoverageCounts {
            typed: total.typed.saturating_sub(old.typed),
            any: total.any.saturating_sub(old.any),
            missing: total.missing.saturating_sub(old.missing),
        };
        Self { before, after }
    }
}

/// `path` as the engine names it: relative to `root`, with `/` between directories and U+FFFD
/// for invalid UTF-8.
pub fn to_project_path(root: &Path, path: &Path) -> Option<String> {
    let names = path.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy());
    Some(Vec::from_iter(names).join("/"))
}
