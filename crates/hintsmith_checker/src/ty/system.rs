//! ty's file system. Confines reads to the roots, limits size and nesting depth, decodes and
//! simplifies.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Error, ErrorKind, Result};
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::sync::{Arc, Mutex};

use ruff_db::file_revision::FileRevision;
use ruff_db::system::walk_directory::WalkDirectoryBuilder;
use ruff_db::system::{
    DirectoryEntry, FileType, Metadata, OsSystem, System, SystemPath, SystemPathBuf,
    SystemVirtualPath, WhichError, WhichResult, WritableSystem,
};
use ruff_notebook::{Notebook, NotebookError};

use super::environment::to_system_path;
use super::simplify::Simplifier;
use hintsmith_python::project::{FileId, Project, Source};
use hintsmith_python::syntax::exceeds_max_depth;
use hintsmith_system::paths::PathExt;

#[derive(Clone)]
pub(crate) struct ConfinedSystem {
    disk: OsSystem,
    pub project: Arc<Project>,
    /// Canonical paths.
    roots: Arc<[PathBuf]>,
    /// The project files that ty requested and that were rejected, with the reason.
    rejected_files: Arc<Mutex<BTreeMap<FileId, String>>>,
    /// All project files that ty requested.
    read_files: Arc<Mutex<Vec<FileId>>>,
    pub simplifier: Arc<Simplifier>,
}

impl ConfinedSystem {
    pub(crate) fn new(
        disk: OsSystem,
        project: Arc<Project>,
        dependencies: &[SystemPathBuf],
    ) -> Self {
        let dependencies =
            dependencies.iter().filter_map(|path| path.as_std_path().to_real_path().ok());
        let roots = dependencies.chain([project.root.clone()]).collect();
        let (rejected_files, read_files, simplifier) = Default::default();
        Self { disk, project, roots, rejected_files, read_files, simplifier }
    }

    pub(crate) fn find_project_file(&self, path: &SystemPath) -> Option<FileId> {
        self.project.find_file(&self.to_relative_path(path)?)
    }

    /// Compares text and not components, since ty asks this for each diagnostic that it considers.
    fn to_relative_path<'p>(&self, path: &'p SystemPath) -> Option<Cow<'p, str>> {
        let root = self.project.root.to_str()?.trim_end_matches(MAIN_SEPARATOR);
        let relative = match path.as_str().strip_prefix(root)? {
            "" => "",
            rest => rest.strip_prefix(MAIN_SEPARATOR)?.trim_end_matches(MAIN_SEPARATOR),
        };
        Some(match MAIN_SEPARATOR {
            '/' => relative.into(),
            separator => relative.replace(separator, "/").into(),
        })
    }

    /// For a path at which the project differs from the disk, whether it has a file there.
    fn find_substitute(&self, path: &SystemPath) -> Option<bool> {
        let substitutes =
            Some(&self.project.substitutes).filter(|substitutes| !substitutes.is_empty())?;
        substitutes.get(&*self.to_relative_path(path)?).map(Option::is_some)
    }

    pub(crate) fn reject_file(&self, file: FileId, reason: String) {
        self.rejected_files.lock().expect("no holder panics").insert(file, reason);
    }

    pub(crate) fn get_rejected_files(&self) -> BTreeMap<FileId, String> {
        self.rejected_files.lock().expect("no holder panics").clone()
    }

    pub(crate) fn get_read_files(&self) -> Vec<FileId> {
        self.read_files.lock().expect("no holder panics").clone()
    }

    /// The text for ty in place of the overlay's `text` of `path`, if it differs.
    pub(crate) fn simplify_overlay(&self, path: &SystemPath, text: &str) -> Option<String> {
        let file = self.find_project_file(path)?;
        self.simplifier.simplify_overlay(path, file, text, &|path| self.read_source(path))
    }

    /// The original text of `path`, without recording that ty has read it.
    fn read_source(&self, path: &SystemPath) -> Option<String> {
        match self.find_project_file(path) {
            Some(file) => Some(self.project[file].source.as_ref().ok()?.text.clone()),
            None => {
                self.path_metadata(path).ok()?;
                Some(Source::read_file(path.as_std_path()).ok()?.text)
            }
        }
    }

    fn ensure_accessible(&self, path: &SystemPath) -> Result<()> {
        if self.find_project_file(path).is_some() {
            return Ok(());
        }
        let real_path = path.as_std_path().to_real_path()?;
        let is_inside = self.roots.iter().any(|root| real_path.starts_with(root));
        is_inside.then_some(()).ok_or(ErrorKind::NotFound.into())
    }
}

fn get_checkable_text(
    source: std::result::Result<&Source, &String>,
) -> std::result::Result<String, String> {
    let text = &source?.text;
    if exceeds_max_depth(text) {
        Err("it nests too deeply to check".into())
    } else {
        Ok(text.clone())
    }
}

impl System for ConfinedSystem {
    fn path_metadata(&self, path: &SystemPath) -> Result<Metadata> {
        let metadata = match self.find_substitute(path) {
            Some(true) => Metadata::new(FileRevision::new(0), None, FileType::File),
            Some(false) => return Err(ErrorKind::NotFound.into()),
            None => self.disk.path_metadata(path)?,
        };
        self.ensure_accessible(path).map(|()| metadata)
    }

    fn canonicalize_path(&self, path: &SystemPath) -> Result<SystemPathBuf> {
        match self.find_substitute(path) {
            Some(true) => Ok(path.to_path_buf()),
            _ => to_system_path(&path.as_std_path().to_real_path()?).map_err(Error::other),
        }
    }

    fn is_same_file(&self, first: &SystemPath, second: &SystemPath) -> Result<bool> {
        self.disk.is_same_file(first, second)
    }

    fn which(&self, _: &str) -> WhichResult {
        Err(WhichError::CannotFindBinaryPath)
    }

    fn read_to_string(&self, path: &SystemPath) -> Result<String> {
        self.ensure_accessible(path)?;
        let file = self.find_project_file(path);
        let text = match file {
            None => get_checkable_text(Source::read_file(path.as_std_path()).as_ref()),
            Some(file) => {
                self.read_files.lock().expect("no holder panics").push(file);
                get_checkable_text(self.project[file].source.as_ref())
                    .inspect_err(|reason| self.reject_file(file, reason.clone()))
            }
        };
        let text = text.map_err(Error::other)?;
        let read_source = |path: &SystemPath| self.read_source(path);
        Ok(self.simplifier.simplify_original(path, file, &text, &read_source).unwrap_or(text))
    }

    fn read_to_notebook(&self, _: &SystemPath) -> std::result::Result<Notebook, NotebookError> {
        Err(Error::from(ErrorKind::Unsupported).into())
    }

    fn read_virtual_path_to_string(&self, _: &SystemVirtualPath) -> Result<String> {
        Err(ErrorKind::Unsupported.into())
    }

    fn read_virtual_path_to_notebook(
        &self,
        _: &SystemVirtualPath,
    ) -> std::result::Result<Notebook, NotebookError> {
        Err(Error::from(ErrorKind::Unsupported).into())
    }

    fn current_directory(&self) -> &SystemPath {
        self.disk.current_directory()
    }

    fn user_config_directory(&self) -> Option<SystemPathBuf> {
        None
    }

    fn cache_dir(&self) -> Option<SystemPathBuf> {
        None
    }

    fn read_directory<'a>(
        &'a self,
        path: &SystemPath,
    ) -> Result<Box<dyn Iterator<Item = Result<DirectoryEntry>> + 'a>> {
        self.ensure_accessible(path)?;
        let on_disk = (self.disk.read_directory(path)?).filter(|entry| {
            !entry.as_ref().is_ok_and(|entry| self.find_substitute(entry.path()).is_some())
        });
        let directory = self.to_relative_path(path);
        let written = self.project.substitutes.iter().filter_map(|(relative, text)| {
            let (parent, name) = relative.rsplit_once('/').unwrap_or(("", relative));
            (text.is_some() && directory.as_deref() == Some(parent))
                .then(|| Ok(DirectoryEntry::new(path.join(name), FileType::File)))
        });
        Ok(Box::new(on_disk.chain(Vec::from_iter(written))))
    }

    fn walk_directory(&self, path: &SystemPath) -> WalkDirectoryBuilder {
        self.disk.walk_directory(path)
    }

    fn as_writable(&self) -> Option<&dyn WritableSystem> {
        None
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn dyn_clone(&self) -> Box<dyn System> {
        Box::new(self.clone())
    }
}

impl std::fmt::Debug for ConfinedSystem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.roots.fmt(formatter)
    }
}
