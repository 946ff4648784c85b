//! Finds the project's Python files.

mod directories;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

pub(crate) use directories::{DirectoryKind, classify_directory};

use super::SETTINGS_FILES;
use super::config::PACKAGING_FILES;
use crate::static_regex;
use directories::Directories;
use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::WorkTree;
pub(super) use walk::is_listed;
pub use walk::is_project_file;
use walk::{Entry, EntryKind, is_other_python_file};

static_regex! {
    /// The comment that keeps annotations out of a function, a class, a variable or a file.
    pub IGNORE = r"(?i-u)#[ \t]*hintsmith:[ \t]*ignore\b";
}

/// Paths are relative to the project root. Invalid UTF-8 in a name is replaced with U+FFFD.
#[derive(Clone, Default)]
pub(crate) struct FileListing {
    /// Sorted paths of `.py` and `.pyi` files.
    pub sources: Vec<String>,
    /// Sorted directories, each with a final `/`, that hold a distribution of their own.
    pub distributions: Vec<String>,
    /// Sorted paths of build, test and tool settings.
    pub auxiliary_files: Vec<String>,
    /// Sorted paths of notebooks, and of files that may be scripts.
    pub other_python_files: Vec<String>,
    /// The subdirectories that can have hintsmith settings, each with a final `/`.
    pub settings_directories: BTreeSet<String>,
    /// Submodules and other repositories, each with a final `/`.
    pub nested_repositories: BTreeMap<String, DirectoryKind>,
    /// The sources that git tracks although a `.gitignore` of the project matches them.
    pub ignored_tracked_files: BTreeSet<String>,
    /// The Python files and the directories that cannot be read, with the reason.
    pub inaccessible_paths: BTreeMap<String, String>,
}

pub(crate) fn scan_project(root: &Path) -> FileListing {
    let work_tree = WorkTree::find_enclosing(root);
    let mut directories = Directories::new(root, work_tree.as_ref());
    let mut listing = FileListing::default();
    let mut links = Vec::new();
    for Entry { path, kind, is_ignored } in walk::list_entries(root, work_tree.as_ref()) {
        let (directory, name) = split_directory(&path);
        let directory_kind = directories.get_inherited_kind(directory);
        if directory_kind.is_some_and(DirectoryKind::is_outside_project) {
            continue;
        }
        match kind {
            EntryKind::File => {
                // A second clone of the project must not shadow its packages as an import root.
                let is_unrelated =
                    work_tree.is_some() && directory_kind == Some(DirectoryKind::Repository);
                if !directory.is_empty() && PACKAGING_FILES.contains(&name) && !is_unrelated {
                    listing.distributions.push(directory.to_owned());
                }
                if !directory.is_empty() && SETTINGS_FILES.contains(&name) {
                    listing.settings_directories.insert(directory.to_owned());
                }
                if !is_source(&path) {
                    match is_other_python_file(&root.join(&path)) {
                        true => listing.other_python_files.push(path),
                        false => listing.auxiliary_files.push(path),
                    }
                    continue;
                }
                if is_ignored {
                    listing.ignored_tracked_files.insert(path.clone());
                }
                listing.sources.push(path);
            }
            EntryKind::Symlink => links.push(path),
            EntryKind::Inaccessible(reason) => {
                listing.inaccessible_paths.insert(path, reason);
            }
        }
    }
    for paths in [
        &mut listing.sources,
        &mut listing.distributions,
        &mut listing.auxiliary_files,
        &mut listing.other_python_files,
    ] {
        paths.sort();
        paths.dedup();
    }
    for path in links.into_iter().filter(|path| is_source(path)) {
        if let Some(reason) = find_link_problem(root, &path, &listing.sources) {
            listing.inaccessible_paths.insert(path, reason);
        }
    }
    // A package may have a module that happens to be called `setup`.
    listing.distributions.retain(|directory| {
        listing.sources.binary_search(&format!("{directory}__init__.py")).is_err()
    });
    listing.nested_repositories = directories.into_nested_repositories();
    listing
}

/// `None` for a link to one of `sources`, which is annotated under its own name.
fn find_link_problem(root: &Path, path: &str, sources: &[String]) -> Option<String> {
    let Ok(target) = root.join(path).to_real_path() else {
        return Some("it is a broken symbolic link".into());
    };
    let Ok(target) = target.strip_prefix(root).map(Path::to_slash_string) else {
        return Some("it is a symbolic link out of the project".into());
    };
    (sources.binary_search(&target).is_err()).then(|| {
        format!("it is a symbolic link to {target}, which is not a Python file of the project")
    })
}

fn is_source(path: &str) -> bool {
    path.ends_with(".py") || path.ends_with(".pyi")
}

/// The directories that contain `path`, each with a final `/`, from the outermost on.
pub(crate) fn list_parent_directories(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(index, _)| &path[..=index])
}

/// The directory with its final `/`, and the file name.
pub fn split_directory(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn is_test(path: &str) -> bool {
    let (directory, name) = split_directory(path);
    name.starts_with("test_")
        || name.ends_with("_test.py")
        || matches!(name, "conftest.py" | "tests.py")
        || directory.split('/').any(|part| matches!(part, "tests" | "unittests" | "testsuite"))
        || directory.starts_with("test/")
}

/// Whether `IGNORE` is on an unindented line of its own: at the top, or above no definition.
pub(crate) fn is_ignored(text: &str) -> bool {
    IGNORE.find_iter(text).any(|comment| {
        let (before, after) = (&text[..comment.start()], &text[comment.end()..]);
        let is_comment = |line: &str| line.starts_with('#');
        let is_at_top = before.lines().all(|line| line.trim().is_empty() || is_comment(line));
        let next = after.lines().skip(1).find(|line| !is_comment(line)).unwrap_or("").trim();
        let is_standalone =
            next.is_empty() || next.starts_with("import ") || next.starts_with("from ");
        is_at_top || (before.ends_with('\n') && is_standalone)
    })
}

pub fn compile_patterns(root: &Path, lines: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(root);
    for line in lines {
        builder.add_line(None, line).with_context(|| format!("the pattern {line} is not valid"))?;
    }
    Ok(builder.build()?)
}
