//! Assigns one module name to each file. Given paths, mypy aborts on a duplicate module name,
//! or on a file that is reachable under two names.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::CheckerJob;
use hintsmith_python::project::{FileId, Project, has_word};
use hintsmith_system::paths::PathExt;

pub(crate) struct ModuleNames {
    /// The directories that imports start from, in order, relative to the repository root.
    pub roots: Vec<PathBuf>,
    names: FxHashMap<FileId, String>,
}

impl ModuleNames {
    pub(crate) fn new(job: &CheckerJob, configured: &[PathBuf]) -> Self {
        let (project, project_directory) = (job.project, &job.project_copy.project_directory);
        let scripts = project.iter_files().filter_map(|file| find_script_directory(project, file));
        let dotted =
            project.iter_files().filter_map(|file| find_dotted_directory(&project[file].path));
        let detected_roots = project.import_roots.iter().cloned().chain(scripts).chain(dotted);
        let detected_roots = detected_roots.map(|root| project_directory.join(root));
        let roots =
            configured.iter().cloned().chain(job.get_import_root()).chain(detected_roots).unique();
        let roots = Vec::from_iter(roots.sorted_by_cached_key(|root| {
            let is_local = configured.contains(root) || root.starts_with(job.directory);
            Reverse((is_imported_from_above(job, root), is_local, root.iter().count()))
        }));
        let sources = project.iter_files().filter(|&file| !project[file].is_stub());
        let sources = sources
            .map(|file| (file, project_directory.join(&project[file].path).to_slash_string()));
        let sources = sources.collect_vec();
        let (mut names, mut used_names) = (FxHashMap::default(), FxHashSet::default());
        for root in &roots {
            let prefix = root.join("").to_slash_string();
            for (file, path) in &sources {
                let path = path.strip_prefix(&prefix);
                let Some(stem) = path.and_then(|path| path.strip_suffix(".py")) else { continue };
                let name = stem.strip_suffix("/__init__").unwrap_or(stem).replace('/', ".");
                let is_nameable = !stem
                    .contains(|character: char| character == '.' || is_line_terminator(character));
                if is_nameable && !names.contains_key(file) && used_names.insert(name.clone()) {
                    names.insert(*file, name);
                }
            }
        }
        Self { roots, names }
    }

    pub(crate) fn get_name(&self, file: FileId) -> Option<&str> {
        self.names.get(&file).map(String::as_str)
    }
}

/// Whether the checked files import each other by names that start at `root`, a directory above
/// them, as `backend/main.py` does with `from backend import models`.
fn is_imported_from_above(job: &CheckerJob, root: &Path) -> bool {
    let project_directory = job.project_copy.project_directory.as_path();
    let directory = job.directory.max(project_directory);
    let first_component = directory.strip_prefix(root).ok().and_then(|rest| rest.iter().next());
    let Some(name) = first_component.and_then(|name| name.to_str()) else { return false };
    let imports = [format!("from {name}"), format!("import {name}")];
    let mut is_imported = false;
    for file in job.project.iter_files() {
        let path = project_directory.join(&job.project[file].path).with_extension("");
        let Ok(inner_path) = path.strip_prefix(directory) else { continue };
        if inner_path.iter().any(|component| component == name) {
            return false;
        }
        is_imported |= imports.iter().any(|import| has_word(job.project.get_text(file), import));
    }
    is_imported
}

/// mypy reads one argument per line, and Python's `splitlines` also splits at U+2028 and U+2029.
/// The text after one would be parsed as an option.
fn is_line_terminator(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

/// The innermost directory of `path`, such as `v1.0/`, that cannot be part of a module name.
fn find_dotted_directory(path: &str) -> Option<String> {
    let dot = path[..path.rfind('/')?].rfind('.')?;
    Some(path[..=dot + path[dot..].find('/')?].to_owned())
}

/// The directory of `file`, if it is not a package and `file` imports a sibling by its bare name.
fn find_script_directory(project: &Project, file: FileId) -> Option<String> {
    let directory = format!("{}/", project[file].path.rsplit_once('/')?.0);
    if project.find_file(&format!("{directory}__init__.py")).is_some() {
        return None;
    }
    let imports_sibling = project.get_text(file).lines().any(|line| {
        matches!(line.split_whitespace().next_tuple(), Some(("import" | "from", name))
            if project.find_file(&format!("{directory}{name}.py")).is_some_and(|other| other != file)
                && project.find_module_file(name).is_none()
                && !super::imports::is_standard_library(name))
    });
    imports_sibling.then_some(directory)
}
