//! One training project: its code without annotations, and the ground truth.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::TrainingRequest;
use super::corpus::{self, Files, PinnedProject, write_files};
use super::ground_truth::{self, ExpectedType, GroundTruth, build_slot_key};
use super::strip::{StripOptions, strip_annotations};
use hintsmith_checker::Environment;
use hintsmith_engine::{Options, Request, Task, open_project};
use hintsmith_infer::evidence::split_identifier;
use hintsmith_infer::graph::SlotId;
use hintsmith_python::project::{CheckerChoice, FileId, Project, PythonVersion, Settings};
use hintsmith_python::syntax::{ModuleIndex, ModuleIndexes};

/// Per-project limits, so that no project dominates the training data.
const MAX_SOLVED_BYTES: usize = 300_000;
const MAX_TEST_BYTES: usize = 120_000;
const MAX_LABELLED_BYTES: usize = 1_200_000;

/// How one repository becomes a training project.
#[derive(Debug)]
pub struct Recipe<'a> {
    pub pin: &'a PinnedProject,
    pub strip_options: StripOptions,
    pub includes_tests: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TrainingProject {
    pub name: String,
    /// Its ground truth comes from stubs or from a later commit.
    pub is_never_typed: bool,
    pub directory: PathBuf,
    search_path: Vec<PathBuf>,
    /// The files to solve.
    pub paths: Vec<String>,
    /// For each file with enough functions, a fingerprint that near-duplicates share.
    fingerprints: Vec<(String, String)>,
    pub ground_truth: GroundTruth,
}

impl TrainingProject {
    /// Writes `sources` to `directory`, without their annotations.
    pub fn prepare_project(
        recipe: &Recipe,
        sources: &Files,
        label_files: Option<&Files>,
        request: &TrainingRequest,
        directory: &Path,
    ) -> Result<Self> {
        let Recipe { pin, mut strip_options, includes_tests } = *recipe;
        std::fs::create_dir_all(directory)?;
        write_files(directory, sources)?;
        let (labels, is_never_typed) = (request.labels, label_files.is_some());
        let project = Project::from_root(directory, &create_settings(is_never_typed))?;
        let dependencies = request.dependencies.filter(|path| !is_installed_in(&project, path));
        let search_path: Vec<_> =
            dependencies.into_iter().map(std::path::absolute).try_collect()?;
        let environment = Environment::from_directories(&search_path)?;
        let external_types = label_files
            .map(|files| ground_truth::collect_external_types(files, sources, &environment))
            .transpose()?;
        let (stripped, project) = open_project(project, &environment, |checker, modules| {
            let project = modules.project;
            let editable = project.iter_files().filter(|&file| project.is_editable(file));
            let (tests, files): (Vec<FileId>, Vec<_>) =
                editable.partition(|&file| project[file].is_test);
            let select_files = |files: &[FileId], max_bytes: usize| {
                checker.filter_parsable(select_adjacent_files(project, files, max_bytes, pin))
            };
            let tests = select_files(&tests, if includes_tests { MAX_TEST_BYTES } else { 0 });
            let labelled_paths: Option<FxHashSet<&String>> =
                external_types.as_ref().map(|types| types.keys().map(|(path, ..)| path).collect());
            let has_labels = |file: &FileId| {
                labelled_paths.as_ref().is_none_or(|paths| paths.contains(&project[*file].path))
            };
            let selectable = files.iter().copied().filter(has_labels).collect_vec();
            let solved = [select_files(&selectable, MAX_SOLVED_BYTES), tests.clone()].concat();
            let labelled = select_files(&selectable, MAX_LABELLED_BYTES);
            let labelled = solved.iter().copied().chain(labelled).unique().collect_vec();

            let snapshot = checker.take_snapshot();
            let mined = ground_truth::collect_labelled_types(&snapshot, modules, &labelled, labels);
            // A mined label may come from the docstring, which would then leak the expected type.
            strip_options.keeps_docstring_types &= mined.is_empty();
            let mut ground_truth = external_types.unwrap_or_else(|| {
                ground_truth::collect_declared_types(&checker, modules, &labelled)
            });
            ground_truth.extend(mined);
            let typed = checker.filter_parsable([files, tests].concat()).into_iter();
            let typed = typed.map(|file| (project[file].path.as_str(), &modules[file])).collect();
            let fingerprints = labelled.iter().filter_map(|&file| {
                Some((project[file].path.clone(), compute_fingerprint(&modules[file])?))
            });
            let training_project = Self {
                name: pin.name.clone(),
                is_never_typed,
                search_path,
                directory: directory.to_owned(),
                paths: solved.iter().map(|&file| project[file].path.clone()).collect(),
                fingerprints: fingerprints.collect(),
                ground_truth,
            };
            Ok((strip_annotations(&typed, strip_options), training_project))
        })?;
        write_files(directory, &stripped)?;
        Ok(project)
    }

    /// Removes the ground truth of the files whose fingerprint is already in `seen`.
    pub fn drop_duplicates(&mut self, seen: &mut FxHashSet<String>) {
        let duplicates = self.fingerprints.iter().filter(|(_, text)| !seen.insert(text.clone()));
        let duplicates: FxHashSet<&String> = duplicates.map(|(path, _)| path).collect();
        self.ground_truth.retain(|(path, ..), _| !duplicates.contains(path));
    }

    pub fn get_hash_bucket(&self, purpose: &str, bucket_count: usize) -> usize {
        corpus::get_hash_bucket(&self.name, purpose, bucket_count)
    }

    pub fn get_expected_type(
        &self,
        modules: &ModuleIndexes,
        slot: SlotId,
    ) -> Option<&ExpectedType> {
        let path = &modules.project[slot.file].path;
        self.ground_truth.get(&build_slot_key(path, &modules[slot.file], slot.index))
    }

    /// A request that runs no external checker, and reads only the packages for training.
    pub fn create_request(&self) -> Request {
        let (search_path, checker) = (Some(self.search_path.clone()), Some(CheckerChoice::None));
        Request {
            root: self.directory.clone(),
            task: Task::Annotate { paths: self.paths.clone(), adds_guards: false },
            settings: create_settings(self.is_never_typed),
            options: Options { search_path, checker, ..Options::default() },
        }
    }
}

/// Whether `directory` has a package of `project`, or stubs for one, which would leak its types.
fn is_installed_in(project: &Project, directory: &Path) -> bool {
    let packages = project.iter_files().filter_map(|file| project[file].module.split('.').next());
    let mut names = packages.filter(|name| !name.is_empty()).unique();
    names.any(|name| {
        let suffixes = ["", "-stubs", ".py", ".pyi"];
        suffixes.iter().any(|suffix| directory.join(format!("{name}{suffix}")).exists())
    })
}

/// A project that was never typed often still claims Python 2, for which nothing is annotated.
fn create_settings(is_never_typed: bool) -> Settings {
    let target_version = is_never_typed.then_some(PythonVersion::new_python3(9, 0));
    Settings { target_version, ..Settings::default() }
}

/// Adjacent files, which tend to use each other, up to a total of `max_bytes`.
fn select_adjacent_files(
    project: &Project,
    files: &[FileId],
    max_bytes: usize,
    pin: &PinnedProject,
) -> Vec<FileId> {
    let start = files.len() * corpus::get_hash_bucket(&pin.name, "window", 4) / 8;
    let mut remaining_bytes = max_bytes;
    let ordered = files[start..].iter().chain(files[..start].iter().rev());
    ordered
        .copied()
        .filter(|&file| {
            remaining_bytes
                .checked_sub(project.get_text(file).len())
                .map(|left| remaining_bytes = left)
                .is_some()
                && max_bytes > 0
        })
        .collect()
}

/// The function names of a file, which are equal for copies and for sync and async variants.
fn compute_fingerprint(module: &ModuleIndex) -> Option<String> {
    let names = module.functions.iter().map(|function| {
        split_identifier(&function.path)
            .into_iter()
            .filter(|word| !matches!(word.as_str(), "async" | "sync"))
            .join("")
    });
    (module.functions.len() >= 5).then(|| names.sorted().join(" "))
}
