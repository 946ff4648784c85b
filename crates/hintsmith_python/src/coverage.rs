//! Measures how many of a project's parameters and returns are annotated, without type checking.

mod badge;
mod counts;
mod public_api;
mod signatures;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

pub use badge::render_badge;
pub use counts::CoverageCounts;
pub use public_api::is_public_name;
pub use signatures::{FunctionCoverage, list_functions};

use crate::project::{FileId, Project};

#[derive(Clone, Debug)]
pub struct FileCoverage {
    /// The file that was counted: the module's stub, if it has one.
    pub path: String,
    pub module: String,
    pub is_test: bool,
    pub counts: CoverageCounts,
}

#[derive(Clone, Debug, Serialize)]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// One for each module, in the order of their paths.
    pub files: Vec<FileCoverage>,
    pub skipped: Vec<SkippedFile>,
}

impl Coverage {
    /// Measures the modules in `paths`, which are files and directories relative to the root.
    /// An empty list or an empty path selects the whole project.
    pub fn measure_project(project: &Project, paths: &[String]) -> Self {
        Self::measure_functions(project, paths, |_, _| true)
    }

    /// The same for the exported functions, and the public methods of exported classes.
    pub fn measure_public_api(project: &Project, paths: &[String]) -> Self {
        let public_names = public_api::find_public_names(project);
        let mut coverage = Self::measure_functions(project, paths, |file, function| {
            let (top_name, member) = function.name.split_once('.').unwrap_or((&function.name, ""));
            !function.is_nested
                && is_public_name(member)
                && public_names.get(&file).is_some_and(|names| names.contains(top_name))
        });
        coverage.files.retain(|file| file.counts.count_slots() > 0);
        coverage
    }

    fn measure_functions(
        project: &Project,
        paths: &[String],
        is_counted: impl Fn(FileId, &FunctionCoverage) -> bool + Sync,
    ) -> Self {
        let is_requested = |file: FileId| {
            let path = Path::new(&project[file].path);
            paths.is_empty() || paths.iter().any(|requested| path.starts_with(requested))
        };
        let modules: Vec<FileId> = project.iter_files().collect();
        let (skipped, files) = (modules.into_par_iter())
            .filter_map(|file| {
                let counted = select_counted_file(project, file)?;
                (is_requested(file) || is_requested(counted))
                    .then(|| count_file(project, counted, |function| is_counted(counted, function)))
            })
            .partition_map(rayon::iter::Either::from);
        Self { files, skipped }
    }

    pub fn compute_total(&self) -> CoverageCounts {
        self.files.iter().map(|file| file.counts).sum()
    }

    /// The counts of each directory, excluding its subdirectories. The root is `.`.
    pub fn group_by_package(&self) -> BTreeMap<&str, CoverageCounts> {
        let mut packages = BTreeMap::<&str, CoverageCounts>::new();
        for file in &self.files {
            let directory = file.path.rsplit_once('/').map_or(".", |(directory, _)| directory);
            *packages.entry(directory).or_default() += file.counts;
        }
        packages
    }

    pub fn iter_finished(&self) -> impl Iterator<Item = &FileCoverage> {
        self.files.iter().filter(|file| file.counts.is_finished())
    }

    /// The modules that lack annotations, by ascending missing count, with tests last.
    pub fn sort_by_nearest_to_finished(&self) -> Vec<&FileCoverage> {
        let mut files = self.sort_by_missing();
        files.sort_by_key(|file| (file.is_test, file.counts.missing, Reverse(file.counts.typed)));
        files
    }

    /// The modules that lack annotations, by descending missing count, with tests last.
    pub fn sort_by_missing(&self) -> Vec<&FileCoverage> {
        let mut files: Vec<_> = self.files.iter().filter(|file| file.counts.missing > 0).collect();
        files.sort_by_key(|file| (file.is_test, Reverse(file.counts.missing)));
        files
    }
}

/// A module is selected by its source file, but its stub is counted if it has one.
fn select_counted_file(project: &Project, file: FileId) -> Option<FileId> {
    let path = &project[file].path;
    let has_source =
        path.strip_suffix('i').is_some_and(|source| project.find_file(source).is_some());
    (!has_source && project.is_first_party(file))
        .then(|| project.find_file(&format!("{path}i")).unwrap_or(file))
}

fn count_file(
    project: &Project,
    file: FileId,
    is_counted: impl Fn(&FunctionCoverage) -> bool,
) -> Result<FileCoverage, SkippedFile> {
    let file = &project[file];
    let path = file.path.clone();
    let source = file.source.as_ref().map_err(String::as_str);
    match source.and_then(|source| list_functions(&source.text)) {
        Ok(functions) => {
            let counts =
                functions.into_iter().filter(is_counted).map(|function| function.counts).sum();
            Ok(FileCoverage { path, module: file.module.clone(), is_test: file.is_test, counts })
        }
        Err(reason) => Err(SkippedFile { path, reason: reason.to_owned() }),
    }
}
