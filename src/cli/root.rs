//! Which project the paths on the command line belong to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::git::to_project_path;
use hintsmith_python::project::Settings;
use hintsmith_system::paths::PathExt;

const MARKERS: [&str; 5] = ["pyproject.toml", "hintsmith.toml", "setup.py", "setup.cfg", ".git"];

pub(super) fn canonicalize_path(path: &Path) -> Result<PathBuf> {
    path.to_real_path().with_context(|| format!("cannot open {}", path.display()))
}

/// The root of the project that contains `directory`.
pub(super) fn find_project_root(directory: &Path) -> &Path {
    find_marked_ancestor(directory).unwrap_or_else(|| find_non_package_ancestor(directory))
}

/// The root of the repository that contains the project at `root`, or `root` if there is none.
pub(super) fn find_repository_root<'a>(root: &'a Path, settings: &Settings) -> &'a Path {
    root.ancestors().nth(settings.checker_files.project_directory.iter().count()).unwrap_or(root)
}

/// Like [`resolve_paths`], but a single directory is the root unless an ancestor has a marker.
pub(super) fn resolve_review_paths(paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
    match paths {
        [directory] if directory.is_dir() => {
            let directory = canonicalize_path(directory)?;
            make_paths_relative(find_project_root(&directory), std::slice::from_ref(&directory))
        }
        _ => resolve_paths(paths),
    }
}

/// The root of the project that contains all of `paths`, and the paths relative to it.
pub(super) fn resolve_paths(paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
    resolve_files(paths, &["py"])
}

/// The same, where a path may be a stub.
pub(super) fn resolve_paths_with_stubs(paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
    resolve_files(paths, &["py", "pyi"])
}

fn resolve_files(paths: &[PathBuf], extensions: &[&str]) -> Result<(PathBuf, Vec<String>)> {
    let paths: Vec<_> =
        paths.iter().map(|path| resolve_source_path(path, extensions)).collect::<Result<_>>()?;
    let contains_all = |directory: &&Path| {
        directory.is_dir() && paths.iter().all(|path| path.starts_with(directory))
    };
    let common = paths
        .first()
        .and_then(|first| first.ancestors().find(contains_all))
        .context("the paths have no common directory; annotate one project at a time")?;
    let current = canonicalize_path(Path::new("."))?;
    let fallback = if common.starts_with(&current) { &current } else { common };
    make_paths_relative(
        find_marked_ancestor(common).unwrap_or_else(|| find_non_package_ancestor(fallback)),
        &paths,
    )
}

fn make_paths_relative(root: &Path, paths: &[PathBuf]) -> Result<(PathBuf, Vec<String>)> {
    let names = paths.iter().map(|path| {
        // A symbolic link to a Python file of the project stands for that file.
        let target =
            path.to_real_path().ok().filter(|target| target.extension() == path.extension());
        (target
            .and_then(|target| to_project_path(root, &target))
            .or_else(|| to_project_path(root, path)))
        .with_context(|| format!("{} is outside the project", path.display()))
    });
    Ok((root.to_owned(), names.collect::<Result<_>>()?))
}

/// A symbolic link to a file is not resolved, so that its target cannot change the root.
fn resolve_source_path(path: &Path, extensions: &[&str]) -> Result<PathBuf> {
    let target = canonicalize_path(path)?;
    if target.is_dir() {
        return Ok(target);
    }
    ensure!(
        path.extension()
            .is_some_and(|extension| extensions.iter().any(|allowed| extension == *allowed)),
        "{} is not a Python file; give .py files or directories",
        path.display()
    );
    let path = std::path::absolute(path)?;
    let (directory, name) =
        path.parent().zip(path.file_name()).context("the file has no parent directory")?;
    Ok(canonicalize_path(directory)?.join(name))
}

fn find_marked_ancestor(directory: &Path) -> Option<&Path> {
    // Inside a package, `setup.py` is a module like any other.
    let has_marker = |directory: &Path, marker| {
        directory.join(marker).exists() && !(marker == "setup.py" && is_package(directory))
    };
    directory
        .ancestors()
        .find(|directory| MARKERS.into_iter().any(|marker| has_marker(directory, marker)))
}

fn find_non_package_ancestor(directory: &Path) -> &Path {
    directory.ancestors().find(|directory| !is_package(directory)).unwrap_or(directory)
}

fn is_package(directory: &Path) -> bool {
    directory.join("__init__.py").is_file()
}
