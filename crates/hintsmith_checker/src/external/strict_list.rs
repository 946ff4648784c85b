//! The modules in which a checker's settings demand annotations, and the edits that add to them.
//! Paths are relative to the repository root.

mod mypy;
mod mypy_names;
mod pyrefly;
mod pyright;
mod settings_file;
mod toml_edits;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::SelectedChecker;
use super::annotation_rules::{
    CheckedFile, RuleReader, create_mypy_reader, create_pyrefly_reader, create_pyright_reader,
};
use super::mypy::Mypy;
use super::pyrefly::Pyrefly;
use super::pyright::Pyright;
use super::selection::is_parsable;
use super::settings::ConfigFiles;
use hintsmith_python::project::{CheckerChoice, CheckerFiles, FileId, Project};

/// A module that can be added to a strict list.
#[derive(Clone)]
pub struct StrictEntry {
    pub file: FileId,
    /// The directory of the innermost settings that check it.
    directory: PathBuf,
    path: PathBuf,
    /// Its name in the project's own mypy run.
    module: String,
}

/// The strict lists of one checker: one for each directory with settings.
pub struct StrictLists<'a> {
    kind: CheckerChoice,
    project: &'a Project,
    /// Each checked file's entry, or the reason that it cannot have one.
    entries: FxHashMap<FileId, Result<StrictEntry, &'static str>>,
}

impl<'a> StrictLists<'a> {
    pub fn new(
        checker: &SelectedChecker,
        project: &'a Project,
        all: &CheckerFiles,
    ) -> Result<Self> {
        let (kind, mut entries) = (checker.kind, FxHashMap::default());
        // Parent directories come first, so a subproject's entry replaces theirs.
        for configuration in &checker.configurations {
            let directory = &configuration.directory;
            let settings = ConfigFiles { all, directory };
            ensure!(
                kind != CheckerChoice::Pyrefly
                    || configuration.adapter.is_configured()
                    || configuration.syntax_error.is_some(),
                "pyrefly has no settings, and reports more errors once it has any; \
                 run `pyrefly init` first"
            );
            let sources = configuration.list_source_files(project, &all.project_directory);
            let files = Vec::from_iter(configuration.add_imported_files(project, &sources));
            let names = match kind {
                CheckerChoice::Mypy => mypy_names::list_module_names(project, settings, &files)?,
                _ => files.iter().map(|&file| Ok(project[file].module.clone())).collect(),
            };
            for (file, name) in files.into_iter().zip(names) {
                let path = all.project_directory.join(&project[file].path);
                let is_in_directory = path.starts_with(directory);
                let entry = name.map(|module| StrictEntry {
                    file,
                    directory: directory.clone(),
                    path,
                    module,
                });
                if is_in_directory || !entries.contains_key(&file) {
                    entries.insert(file, entry);
                }
            }
        }
        Ok(Self { kind, project, entries })
    }

    /// The error is the reason that `file` cannot be listed.
    pub fn find_entry(&self, file: FileId) -> Result<StrictEntry, &'static str> {
        let path = &self.project[file].path;
        let entry = self.entries.get(&file).ok_or("the checker's settings leave it unchecked")?;
        if !is_parsable(self.project, file) {
            Err("it has a syntax error")
        } else if self.project.find_file(path.trim_end_matches('i')).is_none() {
            Err("it is a stub without a source")
        } else if path.contains(['*', '?', '\\']) {
            Err("its path would be read as a pattern")
        } else {
            entry.clone()
        }
    }

    /// Those of `entries` in which the settings `all` allow a function without annotations.
    pub fn filter_unlocked(
        &self,
        all: &CheckerFiles,
        entries: &[StrictEntry],
    ) -> Result<Vec<StrictEntry>> {
        let mut unlocked = Vec::new();
        for (directory, entries) in group_by_directory(entries) {
            let filter_entries = |read_rules: RuleReader| {
                Vec::from_iter(entries.into_iter().filter(
                    |StrictEntry { file, path, module, .. }| {
                        let text = self.project.get_text(*file);
                        let rules = read_rules(&CheckedFile { path, module, text });
                        !rules.parameters[0] || rules.exempts_untyped
                    },
                ))
            };
            let settings = ConfigFiles { all, directory };
            unlocked.extend(match self.kind {
                CheckerChoice::Mypy => {
                    filter_entries(create_mypy_reader(&Mypy::new(settings)?, directory))
                }
                CheckerChoice::Pyright => {
                    filter_entries(create_pyright_reader(&Pyright::new(settings)?, directory))
                }
                _ => filter_entries(create_pyrefly_reader(&Pyrefly::new(settings)?, directory)),
            });
        }
        unlocked.sort_by_key(|entry| entry.file);
        Ok(unlocked)
    }

    /// `all`, edited to list `entries`. Another setting can still override an entry.
    pub fn add_entries(&self, all: &CheckerFiles, entries: &[StrictEntry]) -> Result<CheckerFiles> {
        let mut all = all.clone();
        for (directory, entries) in group_by_directory(entries) {
            if self.kind == CheckerChoice::Mypy {
                all = mypy::remove_exemptions(ConfigFiles { all: &all, directory }, &entries)?;
            }
            let entries = self.filter_unlocked(&all, &entries)?;
            let settings = ConfigFiles { all: &all, directory };
            all = match self.kind {
                _ if entries.is_empty() => continue,
                CheckerChoice::Mypy => mypy::add_modules(settings, &entries)?,
                CheckerChoice::Pyright => pyright::add_paths(settings, &entries)?,
                _ => pyrefly::add_sub_configs(settings, &entries)?,
            };
        }
        Ok(all)
    }

    /// The same for a run by hintsmith, in which mypy can know a module under another name.
    pub fn add_trial_entries(
        &self,
        all: &CheckerFiles,
        entries: &[StrictEntry],
    ) -> Result<CheckerFiles> {
        let aliases = entries.iter().filter_map(|entry| {
            let module = self.project[entry.file].module.clone();
            (module != entry.module).then(|| StrictEntry { module, ..entry.clone() })
        });
        self.add_entries(all, &entries.iter().cloned().chain(aliases).collect_vec())
    }
}

fn group_by_directory(entries: &[StrictEntry]) -> BTreeMap<&Path, Vec<StrictEntry>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        groups.entry(entry.directory.as_path()).or_default().push(entry.clone());
    }
    groups
}

impl StrictEntry {
    /// Its path as a settings file in `directory` names it.
    fn format_relative_path(&self, directory: &Path) -> String {
        let depth = self.path.iter().zip(directory).take_while(|(a, b)| a == b).count();
        let parents = directory.iter().skip(depth).map(|_| "..".into());
        parents.chain(self.path.iter().skip(depth).map(|name| name.to_string_lossy())).join("/")
    }
}

/// The index in `existing` before which each of the sorted `added` goes. A sorted list stays so.
fn find_insertion_indexes(existing: &[String], added: &[String]) -> Vec<usize> {
    let is_sorted = existing.is_sorted();
    let find_index = |item: &String| match is_sorted {
        true => existing.partition_point(|other| other < item),
        false => existing.len(),
    };
    added.iter().map(find_index).collect()
}

/// `existing`, with the sorted `added` at the indexes from `find_insertion_indexes`.
fn insert_items<T>(existing: Vec<T>, added: impl Iterator<Item = (usize, T)>) -> Vec<T> {
    let items = added.merge_by(existing.into_iter().enumerate(), |a, b| a.0 <= b.0);
    items.map(|(_, item)| item).collect()
}
