//! The only module that uses ty: the overlay, types and definitions at a location, diagnostics.

mod classes;
mod convert;
mod database;
mod definitions;
mod display;
mod dynamic_members;
mod environment;
mod exports;
mod observe;
mod references;
mod simplify;
mod system;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use ruff_db::diagnostic::{Span, UnifiedFile};
use ruff_db::files::{File, system_path_to_file};
use ruff_db::parsed::parsed_module;
use ruff_db::source::{line_index, source_text};
use ruff_db::system::{OsSystem, SystemPathBuf};
use ruff_diagnostics::SourceMap;
use salsa::Setter;
use ty_python_semantic::Db;

pub use definitions::{ResolvedSymbol, Signature};
pub use environment::Environment;
pub(crate) use environment::list_local_environments;
pub use observe::Observer;

use crate::{Diagnostic, Memo};
use database::Database;
use dynamic_members::AttributeStores;
use environment::to_system_path;
use hintsmith_python::project::{CheckerFiles, FileId, Project};
use hintsmith_python::types::{ClassInfo, NameMemo, QualifiedName};
use simplify::OffsetMap;
use system::ConfinedSystem;

/// The version that is checked against when neither the project nor its environment names one.
const DEFAULT_VERSION: u8 = 12;

pub struct Checker {
    pub project: Arc<Project>,
    /// The minor version of Python 3 that code is checked against.
    pub version: u8,
    database: Mutex<Database>,
    // Cached at the first lookup, so a project function's signature may have generated annotations.
    resolved_symbols: Memo<QualifiedName, Option<ResolvedSymbol>>,
    direct_classes: Memo<QualifiedName, Option<Arc<ClassInfo>>>,
    classes: NameMemo<Arc<ClassInfo>>,
    signatures: Memo<QualifiedName, Arc<[Signature]>>,
    binding_versions: Memo<QualifiedName, Option<u8>>,
    implicit_reexports: Memo<QualifiedName, bool>,
    attribute_stores: Memo<Option<SystemPathBuf>, Arc<AttributeStores>>,
}

/// One thread's view of the checker. The overlay cannot change while there is one.
pub struct Snapshot<'a> {
    pub checker: &'a Checker,
    db: Database,
}

impl Checker {
    pub fn new(project: Arc<Project>, environment: &Environment) -> Result<Self> {
        let root = to_system_path(&project.root)?;
        let dependencies: Vec<_> =
            environment.site_packages.iter().map(|path| to_system_path(path)).try_collect()?;
        let roots =
            project.import_roots.iter().map(|directory| root.join(directory.trim_end_matches('/')));
        let system = ConfinedSystem::new(OsSystem::new(&root), project.clone(), &dependencies);
        let version = project.metadata.oldest_python.or(environment.version);
        let version = version.unwrap_or(DEFAULT_VERSION).max(7);
        Ok(Self {
            database: Mutex::new(Database::new(system, roots.collect(), dependencies, version)?),
            project,
            version,
            resolved_symbols: Memo::default(),
            direct_classes: Memo::default(),
            classes: NameMemo::default(),
            signatures: Memo::default(),
            binding_versions: Memo::default(),
            implicit_reexports: Memo::default(),
            attribute_stores: Memo::default(),
        })
    }

    /// Tells whether the project runs ty itself, in which case no rewrite of its code may hide an
    /// error. Call it before the first query.
    pub fn set_checker_files(&self, checker_files: &CheckerFiles) {
        let snapshot = self.take_snapshot();
        snapshot.db.system.simplifier.checker_files.get_or_init(|| checker_files.clone());
    }

    pub fn take_snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            checker: self,
            db: self.database.lock().expect("the lock is not poisoned").clone(),
        }
    }

    /// Runs `task` for each item in parallel. The results are in the order of `items`.
    pub fn map_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        task: impl Fn(&Snapshot, &T) -> R + Sync,
    ) -> Vec<R> {
        let items = items.par_iter().with_max_len(1 + items.len() / 256);
        items.map_init(|| self.take_snapshot(), |snapshot, item| task(snapshot, item)).collect()
    }

    /// The same for a `task` whose cost grows with a file's size. The largest files go first, to
    /// balance the load.
    pub fn map_files<T: Sync, R: Send>(
        &self,
        items: &[T],
        get_file: impl Fn(&T) -> FileId,
        task: impl Fn(&Snapshot, &T) -> R + Sync,
    ) -> Vec<R> {
        let get_size =
            |index: &usize| Reverse(self.project.get_text(get_file(&items[*index])).len());
        let order = (0..items.len()).sorted_by_key(get_size).par_bridge();
        let results = order.map_init(
            || self.take_snapshot(),
            |snapshot, index| (index, task(snapshot, &items[index])),
        );
        let mut results: Vec<_> = results.collect();
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Those of `files` that ty can read and parse.
    pub fn filter_parsable(&self, files: Vec<FileId>) -> Vec<FileId> {
        let is_parsable = self.map_parallel(&files, |snapshot, &file| snapshot.can_parse(file));
        files
            .into_iter()
            .zip(is_parsable)
            .filter_map(|(file, is_kept)| is_kept.then_some(file))
            .collect()
    }

    /// Replaces the text of `file` in the overlay.
    pub fn set_text(&mut self, file: FileId, text: &str) {
        let Some(file) = self.take_snapshot().get_ty_file(file) else { return };
        let db = self.database.get_mut().expect("the lock is not poisoned");
        let current = source_text(db, file);
        let path = file.path(db).as_system_path();
        let simplified = path.and_then(|path| db.system.simplify_overlay(path, text));
        let text = simplified.as_deref().unwrap_or(text);
        if current.as_str() != text {
            file.set_source_text_override(db)
                .to(Some(current.with_text(text.into(), &SourceMap::default())));
        }
    }

    /// Frees the syntax trees of the files that ty has read, unless `should_keep` holds. ty parses
    /// them again on demand.
    pub fn free_trees(&self, should_keep: impl Fn(FileId) -> bool) {
        let mut files = self.take_snapshot().db.system.get_read_files();
        files.retain(|&file| !should_keep(file));
        self.map_parallel(&files, |snapshot, &file| {
            let (db, file) = (&snapshot.db, snapshot.get_ty_file(file)?);
            parsed_module(db, db.program_file(file).python_file(db)).clear();
            Some(())
        });
    }

    /// The files that ty could not read, parse or check, with the reason.
    pub fn get_rejected_files(&self) -> BTreeMap<FileId, String> {
        self.take_snapshot().db.system.get_rejected_files()
    }
}

impl Snapshot<'_> {
    /// Whether ty can read and parse `file`. If not, [`Checker::get_rejected_files`] says why.
    pub fn can_parse(&self, file: FileId) -> bool {
        let Some(ty_file) = self.get_ty_file(file) else { return false };
        if let Some(error) = self.load_parsed_module(ty_file).errors().first() {
            let line = line_index(&self.db, ty_file).line_index(error.location.start());
            let reason = match &self.checker.project[file].metadata.runtime.python2_reason {
                Some(reason) => reason.to_string(),
                None => format!("it does not parse: line {line}: {}", error.error),
            };
            self.db.system.reject_file(file, reason);
            return false;
        }
        source_text(&self.db, ty_file).read_error().is_none()
    }

    pub fn check_file(&self, file: FileId) -> Vec<Diagnostic> {
        let run_check =
            || self.get_ty_file(file).map(|file| self.db.check_file(file)).unwrap_or_default();
        let Some(diagnostics) = self.catch_panic(file, run_check) else {
            // A file that was not checked has not passed.
            return vec![Diagnostic::from_crash("ty", "ty failed on this file".into(), 0)];
        };
        let offsets = self.get_offset_map(file);
        (diagnostics.iter())
            .filter_map(|diagnostic| {
                Some(Diagnostic {
                    related_locations: self.list_related_locations(diagnostic),
                    ..Diagnostic::new(
                        "ty",
                        diagnostic.id().to_string(),
                        diagnostic.concise_message().to_string(),
                        offsets.map_diagnostic(diagnostic.range().unwrap_or_default())?,
                    )
                })
            })
            .collect()
    }

    fn list_related_locations(
        &self,
        diagnostic: &ruff_db::diagnostic::Diagnostic,
    ) -> Vec<(FileId, usize)> {
        let notes = diagnostic.sub_diagnostics().iter().flat_map(|note| note.annotations());
        let spans =
            diagnostic.secondary_annotations().chain(notes).map(|annotation| annotation.get_span());
        let get_location = |span: &Span| {
            let UnifiedFile::Ty(file) = span.file() else { return None };
            let file = self.db.system.find_project_file(file.path(&self.db).as_system_path()?)?;
            Some((file, self.get_offset_map(file).map_offset(span.range()?.start())))
        };
        spans.filter_map(get_location).collect()
    }

    /// The project file that defines `name`.
    pub fn find_defining_file(&self, name: &QualifiedName) -> Option<FileId> {
        self.checker.project.find_module_file(name.get_module())
    }

    /// Valid once ty has read `file`.
    fn get_offset_map(&self, file: FileId) -> OffsetMap {
        self.db.system.simplifier.get_offset_map(file)
    }

    fn get_ty_file(&self, file: FileId) -> Option<File> {
        let project = &self.checker.project;
        system_path_to_file(&self.db, to_system_path(&project.root.join(&project[file].path)).ok()?)
            .ok()
    }

    /// Limits a panic in ty to rejecting `file`.
    fn catch_panic<T>(&self, file: FileId, task: impl FnOnce() -> T) -> Option<T> {
        let result = ruff_db::panic::catch_unwind(AssertUnwindSafe(task));
        result
            .map_err(|_| self.db.system.reject_file(file, "the type checker failed on it".into()))
            .ok()
    }
}
