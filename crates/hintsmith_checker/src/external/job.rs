//! What an adapter needs to write a checker's settings. Paths are relative to the repository root.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Program;
use super::project_copy::ProjectCopy;
use crate::Environment;
use hintsmith_python::project::{FileId, Project};
use hintsmith_system::paths::PathExt;

pub(crate) struct CheckerJob<'a> {
    pub program: &'a Program,
    pub project: &'a Project,
    pub files: &'a [FileId],
    /// The directory of the settings, and so the checker's working directory.
    pub directory: &'a Path,
    pub environment: &'a Environment,
    pub project_copy: &'a ProjectCopy,
    /// The environment's own, if the project is trusted.
    pub interpreter: Option<&'a Path>,
}

impl CheckerJob<'_> {
    /// The files to check, relative to `directory`.
    pub(crate) fn list_paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|&file| {
            let path = self.project_copy.project_directory.join(&self.project[file].path);
            Some(path.strip_prefix(self.directory).ok()?.to_slash_string())
        })
    }

    /// Writes the file `name` in the copy of `directory`.
    pub(crate) fn write_file(&self, name: &str, text: &str) -> Result<()> {
        let path = self.project_copy.get_root().join(self.directory).join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// `directory`, unless it is a package: imports then start above it.
    pub(crate) fn get_import_root(&self) -> Option<PathBuf> {
        let is_package =
            self.project_copy.get_root().join(self.directory).join("__init__.py").exists();
        (!is_package).then(|| self.directory.to_owned())
    }

    /// The absolute paths of `configured`, of the import roots in `directory`, and of the others.
    pub(crate) fn build_search_path(&self, configured: Vec<PathBuf>) -> Vec<PathBuf> {
        let roots = self.project.import_roots.iter();
        let (inner_roots, outer_roots): (Vec<_>, Vec<_>) = roots
            .map(|root| self.project_copy.project_directory.join(root))
            .partition(|root| root.starts_with(self.directory));
        let directories =
            itertools::chain!(configured, inner_roots, self.get_import_root(), outer_roots);
        directories.flat_map(|directory| self.locate_directory(&directory)).unique().collect()
    }

    /// The absolute paths at which a checker finds the contents of `directory`: the copy, and the
    /// original for what is not copied, such as ignored stubs or a sibling of the project.
    pub(crate) fn locate_directory(&self, directory: &Path) -> Vec<PathBuf> {
        if has_wildcard(directory) {
            return vec![self.project_copy.get_root().join(directory)];
        }
        let Some(original) = self.locate_original(directory) else { return Vec::new() };
        let target = original.strip_prefix(self.get_repository_root()).unwrap_or(directory);
        let copy = self.project_copy.get_root().join(target);
        match (copy.is_dir(), original.starts_with(&self.project.root)) {
            (true, true) => vec![copy],
            (true, false) => vec![copy, original],
            (false, _) => vec![original],
        }
    }

    /// The canonical path of the original `directory`, unless a link leaves the repository.
    pub(crate) fn locate_original(&self, directory: &Path) -> Option<PathBuf> {
        let repository_root = self.get_repository_root();
        let original = repository_root.join(directory).to_real_path().ok()?;
        (original.starts_with(repository_root) && original.is_dir()).then_some(original)
    }

    fn get_repository_root(&self) -> &Path {
        let depth = self.project_copy.project_directory.iter().count();
        self.project.root.ancestors().nth(depth).unwrap_or(&self.project.root)
    }
}

pub(crate) fn has_wildcard(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?'])
}
