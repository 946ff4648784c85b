//! Analyzes fetched commits. Apart from settings, only this module reads a repository's files,
//! so the App runs it in a child process.

mod export;
mod stubs;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{FileMode, Repository, Tree};
use serde::{Deserialize, Serialize};

use self::export::{ExportFilter, export_commit};
use super::api::Commits;
use super::permalinks::Permalinks;
use crate::git::{Change, CoverageDelta};
use hintsmith_checker::dependencies::Fetcher;
use hintsmith_engine::{FilePatch, Options, Report, Request, SlotKey, Task};
use hintsmith_python::coverage::Coverage;
use hintsmith_python::project::{AnnotationForm, Project, ReviewScope, Settings};
use hintsmith_system::paths::PathExt;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AnalysisRequest {
    pub commits: Commits,
    pub scope: AnalysisScope,
    pub declined: BTreeSet<SlotKey>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum AnalysisScope {
    /// The code that the commits change, in all files or in `only_paths`.
    Change { form: AnnotationForm, only_paths: Option<BTreeSet<String>> },
    /// The next batch of annotations for the whole project.
    NextBatch,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AnalysisResult {
    pub report: Report,
    /// Over the changed files, or over the project.
    pub coverage_delta: CoverageDelta,
    pub settings: Settings,
    /// The paths in the patch that have the executable bit.
    pub executables: BTreeSet<String>,
    /// Set by the `AnalysisRunner`, which knows the server.
    #[serde(skip)]
    pub permalinks: Permalinks,
}

/// How a front end fetches and analyzes commits.
pub trait AnalysisRunner: Sync {
    fn analyze_commits(
        &self,
        request: AnalysisRequest,
    ) -> impl Future<Output = Result<AnalysisResult>> + Send;
}

impl AnalysisRequest {
    /// Exports the head to `temp_directory`. Without `fetcher`, `options` locates the dependencies.
    pub fn run_analysis(
        self,
        repository: &Repository,
        temp_directory: &Path,
        mut options: Options,
        fetcher: Option<&Fetcher>,
    ) -> Result<AnalysisResult> {
        let Self { commits: Commits { base, merge_base, head, .. }, scope, declined } = self;
        let root = temp_directory.to_real_path()?.join("head");
        let mut change = Change::from_commits(repository, base, merge_base, head, &root)?;
        options.override_settings(&mut change.settings);
        let tree = repository.find_commit(head)?.tree()?;
        let (mut orphans, mut limit_note) = (Vec::new(), None);
        if let AnalysisScope::Change { form, only_paths } = &scope {
            let is_included = |path: &str| {
                only_paths.as_ref().is_none_or(|only_paths| only_paths.contains(path))
                    && !declined.contains(&get_stub_key(&format!("{path}i")))
            };
            change.files.retain(|file| is_included(&file.path));
            if *form == AnnotationForm::Stubs {
                let before = repository.find_commit(merge_base)?.tree()?;
                if change.settings.scope == ReviewScope::New {
                    stubs::remove_unchanged_interfaces(&mut change, repository, &before, &tree)?;
                }
                limit_note = stubs::limit_new_stubs(&mut change.files, &tree);
                orphans = stubs::find_orphaned_stubs(repository, &before, &tree)?;
                orphans.retain(|stub| stub.strip_suffix('i').is_some_and(is_included));
            }
            if change.files.is_empty() {
                let report = Report { orphans, ..Report::default() };
                return Ok(AnalysisResult {
                    report,
                    settings: change.settings,
                    ..AnalysisResult::default()
                });
            }
        }
        let filter = if options.trust_project {
            ExportFilter::AllFiles
        } else {
            ExportFilter::AnalyzedFiles
        };
        export_commit(repository, head, &root, filter).context("cannot unpack the head commit")?;
        let dependencies = fetcher.map(|fetcher| fetcher.fetch_dependencies(&root));
        options.search_path = dependencies.as_ref().map(|fetched| fetched.search_path.clone());
        options.declined = declined;
        let (mut report, coverage_delta) = match scope {
            AnalysisScope::NextBatch => solve_next_batch(&change, options, repository, &tree)?,
            AnalysisScope::Change { form, .. } => {
                let report = change.infer_annotations(form, options, &|_| {})?;
                let coverage_delta = change.compute_coverage_delta(&report);
                (report, coverage_delta)
            }
        };
        report.notes.extend(
            dependencies.iter().flat_map(|fetched| fetched.notes.clone()).chain(limit_note),
        );
        report.orphans = orphans;

        let is_executable = |path: &String| {
            let entry = tree.get_path(Path::new(path));
            entry.is_ok_and(|entry| entry.filemode() == i32::from(FileMode::BlobExecutable))
        };
        let executables = report.patch.iter().map(|file| file.path.clone()).filter(is_executable);
        let executables = executables.collect();
        let (settings, permalinks) = (change.settings, Permalinks::default());
        Ok(AnalysisResult { report, coverage_delta, settings, executables, permalinks })
    }
}

fn solve_next_batch(
    Change { root, settings, .. }: &Change,
    options: Options,
    repository: &Repository,
    tree: &Tree,
) -> Result<(Report, CoverageDelta)> {
    let request = Request {
        root: root.clone(),
        task: Task::Batch { max_annotations: settings.max_annotations.get() },
        settings: settings.clone(),
        options,
    };
    let mut report = hintsmith_engine::run_task(&request, &|_| {})?;
    let (settings_patch, patch): (Vec<_>, _) =
        report.patch.into_iter().partition(|file| !file.path.ends_with(".py"));
    report.patch = patch;
    let before =
        Coverage::measure_project(&Project::from_root(root, settings)?, &[]).compute_total();
    let coverage_delta = CoverageDelta::from_patch(before, root, &report.patch);
    match settings_patch.iter().find(|file| !is_committable(file, repository, tree)) {
        Some(FilePatch { path, .. }) => {
            report.locks.clear();
            report.notes.push(format!(
                "no module was locked: {path} is a symbolic link, a workflow, or not valid UTF-8"
            ));
        }
        None => report.patch.extend(settings_patch),
    }
    Ok((report, coverage_delta))
}

/// A settings file is read through links and with replacement characters, and pyright's can have
/// any path. The commit must replace exactly the bytes that were edited.
fn is_committable(file: &FilePatch, repository: &Repository, tree: &Tree) -> bool {
    let Ok(entry) = tree.get_path(Path::new(&file.path)) else { return file.is_new };
    entry.filemode() != i32::from(FileMode::Link)
        && !file.path.starts_with(".github/workflows/")
        && repository.find_blob(entry.id()).is_ok_and(|blob| blob.content() == file.old_bytes)
}

/// A stub is accepted or declined as a whole.
pub(super) fn get_stub_key(path: &str) -> SlotKey {
    SlotKey::new(path, "", "")
}
