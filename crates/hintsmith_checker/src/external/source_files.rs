//! Selects the files that a checker is given. Paths are relative to the repository root.

use std::path::{Path, PathBuf};

use globset::GlobSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::configuration::{Configuration, is_below};
use super::settings::compile_exact_globs;
use hintsmith_python::project::{FileId, Project, compute_closure};

impl Configuration {
    /// The files that it has to check, given the `affected` ones according to the import graph.
    pub(crate) fn select_files(
        &self,
        project: &Project,
        project_directory: &Path,
        affected: &[FileId],
    ) -> Vec<FileId> {
        let mut files = self.list_source_files(project, project_directory);
        if !self.adapter.needs_all_files()
            && !self.has_unknown_importers(project, project_directory, affected)
        {
            files = self.filter_affected_sources(project, files, affected);
        }
        // A vendored subproject's missing checker must not fail the run.
        let is_vendored = || !files.iter().any(|&file| project.is_editable(file));
        let is_subproject = is_below(&self.directory, project_directory);
        if is_subproject && self.program.is_err() && is_vendored() { Vec::new() } else { files }
    }

    /// Whether the checker may resolve an import to one of `files` that the import graph lacks.
    pub(crate) fn has_unknown_importers(
        &self,
        project: &Project,
        project_directory: &Path,
        files: &[FileId],
    ) -> bool {
        let mut search_directories = self.adapter.list_search_directories();
        search_directories.push(self.directory.clone());
        // The import graph lacks the imports that start from one of the remaining directories.
        search_directories.retain(|directory| {
            !project.import_roots.iter().any(|root| project_directory.join(root) == *directory)
        });
        files.iter().any(|&file: &FileId| {
            let path = project_directory.join(&project[file].path);
            search_directories.iter().any(|directory| path.starts_with(directory))
                && !project[file].is_stub()
        })
    }

    /// Whether it reports on one of `affected` that is not among the files that it is given.
    pub(crate) fn needs_imports(
        &self,
        project: &Project,
        sources: &[FileId],
        affected: &[FileId],
    ) -> bool {
        // mypy is given modules, and a stub without a source has no name.
        let is_given = |&file: &FileId| {
            sources.binary_search(&file).is_ok()
                && project.find_file(project[file].path.trim_end_matches('i')).is_some()
        };
        self.adapter.checks_imported_files() && !affected.iter().all(is_given)
    }

    /// Those of `selected` that the checker needs in order to reach all `affected` files.
    pub(crate) fn prune_files(
        &self,
        project: &Project,
        mut selected: Vec<FileId>,
        affected: &[FileId],
    ) -> Vec<FileId> {
        let is_affected = |file: &FileId| affected.binary_search(file).is_ok();
        if !self.adapter.needs_all_files()
            && !self.needs_imports(project, &selected, affected)
            && selected.iter().any(is_affected)
        {
            selected.retain(is_affected);
        }
        selected
    }

    /// The `affected` ones of `sources`. All `sources` if the checker reaches an affected file
    /// only from an unaffected one, as it reaches the `__init__.py` of that one's package.
    fn filter_affected_sources(
        &self,
        project: &Project,
        sources: Vec<FileId>,
        affected: &[FileId],
    ) -> Vec<FileId> {
        let affected: FxHashSet<FileId> = affected.iter().copied().collect();
        let selected = sources.iter().copied().filter(|file| affected.contains(file)).collect_vec();
        let count_affected = |files: &[FileId]| {
            self.add_imported_files(project, files).intersection(&affected).count()
        };
        let is_complete = selected.len() == affected.len()
            || count_affected(&selected) == count_affected(&sources);
        if is_complete { selected } else { sources }
    }

    /// The files that the project's own run starts from.
    pub(crate) fn list_source_files(
        &self,
        project: &Project,
        project_directory: &Path,
    ) -> Vec<FileId> {
        let paths = project.iter_files().map(|file| project_directory.join(&project[file].path));
        let paths = paths.collect_vec();
        let roots = project.import_roots.iter().map(|root| project_directory.join(root));
        let includes = self.compile_includes(&roots.collect_vec(), &paths);
        let is_source = |path: &Path| {
            let is_kept = |included: &Path| !self.adapter.is_excluded(path, included);
            path.starts_with(&self.directory)
                && !self.excluded_directories.iter().any(|excluded| path.starts_with(excluded))
                && match &includes {
                    Some(includes) => {
                        includes.iter().flat_map(|globs| iter_matches(globs, path)).any(is_kept)
                    }
                    None => is_kept(&self.directory),
                }
        };
        project.iter_files().filter(|file| is_source(&paths[file.to_index()])).collect()
    }

    /// `None` if every file may be checked: the settings name no file, a command line overrides
    /// them, or they name something that is not among `paths`, whose imports are unknown.
    fn compile_includes(
        &self,
        import_roots: &[PathBuf],
        paths: &[PathBuf],
    ) -> Option<Vec<GlobSet>> {
        let entries = self.adapter.list_includes(import_roots);
        let includes = entries.into_iter().map(compile_exact_globs).collect_vec();
        let has_match =
            |globs: &GlobSet| paths.iter().any(|path| iter_matches(globs, path).next().is_some());
        (!self.has_path_arguments && !includes.is_empty() && includes.iter().all(has_match))
            .then_some(includes)
    }

    /// `sources`, and the files in which the checker may report errors since they are imported.
    pub(crate) fn add_imported_files(
        &self,
        project: &Project,
        sources: &[FileId],
    ) -> FxHashSet<FileId> {
        if !self.adapter.checks_imported_files() {
            return sources.iter().copied().collect();
        }
        compute_import_closure(project, sources)
    }
}

/// `files`, and all that a checker loads with them.
pub(crate) fn compute_import_closure(project: &Project, files: &[FileId]) -> FxHashSet<FileId> {
    compute_closure(files, |file| {
        let module = &project[file].module;
        let packages = module.match_indices('.').map(|(dot, _)| &module[..dot]);
        let packages = packages.filter_map(|package| project.find_module_file(package));
        packages.chain(project.get_imports(file).iter().copied()).collect()
    })
}

/// Those of `path` and its directories that `globs` name. A module's name also names its stub.
fn iter_matches<'a>(globs: &GlobSet, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors().filter(move |entry| {
        globs.is_match(entry) || (*entry == path && globs.is_match(path.with_extension("py")))
    })
}
