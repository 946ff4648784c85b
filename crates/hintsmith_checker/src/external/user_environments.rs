//! Tells the environments that the user created in a work tree from those that came with the code.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::list_tracked_paths;

/// Projects commit these to keep an otherwise empty `.venv`.
const PLACEHOLDER_NAMES: &[&str] = &[".gitignore", ".gitkeep"];

enum Tracking {
    /// In lower case, because the file system may ignore case.
    Paths(BTreeSet<PathBuf>),
    /// No repository has the project, so it may be an unpacked archive of one.
    Unversioned,
    Unreadable,
}

pub struct UserEnvironments {
    /// The canonical repository root, or the project root if there is no repository.
    pub(super) root: PathBuf,
    project_directory: PathBuf,
    tracking: OnceLock<Tracking>,
}

impl UserEnvironments {
    /// `project_directory` is relative to `root`.
    pub fn new(root: &Path, project_directory: &Path) -> Option<Self> {
        let (root, project_directory) = (root.to_real_path().ok()?, project_directory.to_owned());
        Some(Self { root, project_directory, tracking: OnceLock::new() })
    }

    /// Whether `path` is in an environment that has no file from a repository.
    pub(super) fn contains_path(&self, path: &Path) -> bool {
        let mut ancestors = self.list_ancestors(path);
        let Some(prefix) = ancestors.find(|ancestor| is_environment(ancestor)) else {
            return false;
        };
        let is_in_nested_repository =
            self.list_ancestors(prefix).any(|ancestor| ancestor.join(".git").exists());
        match self.get_tracking() {
            Tracking::Paths(paths) => !is_in_nested_repository && !self.is_tracked(paths, prefix),
            Tracking::Unversioned => is_active(prefix),
            Tracking::Unreadable => false,
        }
    }

    /// Node.js imports optional modules from the `node_modules` of each ancestor of `program`.
    pub(super) fn has_committed_node_modules(&self, program: &Path) -> bool {
        let ancestors = program.ancestors().filter(|ancestor| ancestor.starts_with(&self.root));
        let directories = ancestors.map(|ancestor| ancestor.join("node_modules"));
        directories.filter(|directory| directory.exists()).any(|directory| {
            !matches!(self.get_tracking(), Tracking::Paths(paths)
                if !self.is_tracked(paths, &directory))
        })
    }

    /// `path` and its ancestors, strictly below the root.
    fn list_ancestors<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        let ancestors = path.ancestors();
        ancestors.take_while(|ancestor| ancestor.starts_with(&self.root) && *ancestor != self.root)
    }

    /// Whether git tracks a file in `directory`, or a symbolic link or submodule on the way to it.
    fn is_tracked(&self, tracked_paths: &BTreeSet<PathBuf>, directory: &Path) -> bool {
        let directory = fold_case(directory.strip_prefix(&self.root).unwrap_or(directory));
        let is_placeholder =
            |path: &Path| PLACEHOLDER_NAMES.iter().any(|name| path == directory.join(name));
        directory.ancestors().any(|ancestor| tracked_paths.contains(ancestor))
            || list_descendants(tracked_paths, &directory).any(|path| !is_placeholder(path))
    }

    fn get_tracking(&self) -> &Tracking {
        self.tracking.get_or_init(|| {
            if !self.root.join(".git").exists() {
                return Tracking::Unversioned;
            }
            let Ok(paths) = list_tracked_paths(&self.root) else { return Tracking::Unreadable };
            let paths = paths.iter().map(|path| fold_case(path)).collect();
            let directory = fold_case(&self.project_directory);
            let has_project = directory.as_os_str().is_empty()
                || list_descendants(&paths, &directory).next().is_some();
            if has_project { Tracking::Paths(paths) } else { Tracking::Unversioned }
        })
    }
}

fn list_descendants<'a>(
    paths: &'a BTreeSet<PathBuf>,
    directory: &'a Path,
) -> impl Iterator<Item = &'a PathBuf> {
    paths.range(directory.to_owned()..).take_while(move |path| path.starts_with(directory))
}

/// Upper case first, so that characters such as `ſ` fold as they do on macOS.
fn fold_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

fn is_environment(directory: &Path) -> bool {
    directory.ends_with("node_modules")
        || directory.join("pyvenv.cfg").is_file()
        || directory.join("conda-meta").is_dir()
}

/// Whoever activated an environment has already run its code.
fn is_active(prefix: &Path) -> bool {
    let active_prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let mut active_prefixes = active_prefixes.flat_map(|prefix| Path::new(&prefix).to_real_path());
    prefix.to_real_path().is_ok_and(|prefix| active_prefixes.any(|active| active == prefix))
}
