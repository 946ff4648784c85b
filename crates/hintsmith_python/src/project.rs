//! The project model: files, import roots, Python versions, settings and the import graph.

mod annotation_rules;
mod areas;
mod checker_files;
mod config;
mod files;
mod filter;
mod imports;
mod lints;
mod metadata;
mod restrictions;
mod runtime;
mod settings;
mod sorter;
mod source;
mod tools;
mod unanalyzed;
mod version;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::Index;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use annotation_rules::{AnnotationRules, RuffAnnotationRules};
pub use areas::Area;
pub use checker_files::{CheckerFiles, DEFAULT_BASELINE_PATH, resolve_path};
pub use config::{PYPROJECT, Table, get_items_or_self, parse_ini, parse_toml, read_config};
pub use files::{IGNORE, compile_patterns, is_project_file, is_test, split_directory};
use filter::FileFilter;
use hintsmith_system::paths::PathExt;
pub use imports::compute_closure;
pub use lints::{DEFAULT_LINE_LENGTH, Lints, NARROW_LINE_LENGTH};
pub use metadata::Metadata;
use restrictions::Restrictions;
pub use runtime::{is_runtime_config, read_required_minor};
pub use settings::{
    AnnotationForm, CheckerChoice, ReviewScope, SETTINGS_FILES, Settings, SignaturePolicy,
    TestPolicy,
};
pub use sorter::{Section, Sorter, Wrap};
pub use source::{BYTE_ORDER_MARK, MAX_FILE_BYTES, Source};
pub use unanalyzed::{UnanalyzedFile, UnanalyzedKind};
pub use version::PythonVersion;
use words::WordFilter;
pub use words::{has_word, split_around_word};

/// Files are numbered in the order of their paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

impl FileId {
    pub fn to_index(self) -> usize {
        self.0 as usize
    }
}

pub struct File {
    /// Relative to the root, with `/` as the separator.
    pub path: String,
    /// The dotted name that imports it. No two sources share one.
    pub module: String,
    pub is_test: bool,
    pub metadata: Metadata,
    pub source: Result<Source, String>,
    imports: OnceLock<Vec<FileId>>,
    all_imports: OnceLock<Vec<FileId>>,
    words: OnceLock<WordFilter>,
}

impl File {
    pub fn is_package(&self) -> bool {
        split_directory(&self.path).1.starts_with("__init__.")
    }

    pub fn get_top_package(&self) -> &str {
        self.module.split('.').next().unwrap_or_default()
    }

    pub fn is_stub(&self) -> bool {
        self.path.ends_with(".pyi")
    }
}

/// File contents that override those on disk, by path. `None` hides a file.
pub type Substitutes = BTreeMap<String, Option<String>>;

pub struct Project {
    pub root: PathBuf,
    /// The directories that imports start from, the innermost first, each with its final `/`.
    pub import_roots: Vec<String>,
    pub metadata: Metadata,
    /// The directories that hold a distribution of their own, each with its final `/`.
    pub distributions: Vec<String>,
    pub substitutes: Substitutes,
    files: Vec<File>,
    modules: FxHashMap<String, FileId>,
    filter: FileFilter,
    restrictions: OnceLock<Restrictions>,
    star_imported: OnceLock<FxHashSet<FileId>>,
}

impl Index<FileId> for Project {
    type Output = File;

    fn index(&self, file: FileId) -> &File {
        &self.files[file.to_index()]
    }
}

impl Project {
    pub fn from_root(root: &Path, settings: &Settings) -> Result<Self> {
        Self::with_substitutes(root, settings, Substitutes::new())
    }

    /// The project as it would be with some files written and others removed.
    pub fn with_substitutes(
        root: &Path,
        settings: &Settings,
        substitutes: Substitutes,
    ) -> Result<Self> {
        let root =
            root.to_real_path().with_context(|| format!("cannot open {}", root.display()))?;
        let mut listing = files::scan_project(&root);
        listing.sources.retain(|path| !substitutes.contains_key(path));
        listing.sources.extend(
            substitutes.iter().filter(|entry| entry.1.is_some()).map(|entry| entry.0.clone()),
        );
        listing.sources.sort();
        let (sources, distribution_directories) =
            (take(&mut listing.sources), take(&mut listing.distributions));
        let filter = FileFilter::new(&root, settings, listing)?;
        let metadata = Metadata::from_directory(&root, "", None)?;
        // Nested packaging files are often broken on purpose, as test data and templates.
        let distributions: Vec<(&String, Metadata)> = (distribution_directories.iter())
            .map(|directory| {
                let nested = Metadata::from_directory(&root, directory, Some(&metadata));
                (directory, nested.unwrap_or_else(|_| metadata.clone()))
            })
            .collect();
        let files = (sources.into_par_iter())
            .map(|path| File {
                module: String::new(),
                is_test: files::is_test(&path),
                metadata: (distributions
                    .iter()
                    .rfind(|(directory, _)| path.starts_with(*directory)))
                .map_or(&metadata, |(_, metadata)| metadata)
                .clone(),
                source: match substitutes.get(&path) {
                    Some(Some(text)) => Source::from_bytes(text.as_bytes()),
                    _ => Source::read_file(&root.join(&path)),
                },
                imports: OnceLock::new(),
                all_imports: OnceLock::new(),
                words: OnceLock::new(),
                path,
            })
            .collect();
        let mut project = Self {
            import_roots: Vec::new(),
            metadata,
            distributions: distribution_directories,
            substitutes,
            files,
            modules: FxHashMap::default(),
            filter,
            restrictions: OnceLock::new(),
            star_imported: OnceLock::new(),
            root,
        };
        project.import_roots = project.find_import_roots(settings)?;
        project.assign_module_names();
        project.resolve_runtimes(settings.target_version);
        if let Some(version) = settings.target_version {
            project.metadata.oldest_python = Some(version.minor);
        }
        Ok(project)
    }

    pub fn iter_files(&self) -> impl ExactSizeIterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    pub fn find_file(&self, path: &str) -> Option<FileId> {
        let index = self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()?;
        Some(FileId(index as u32))
    }

    pub fn find_module_file(&self, module: &str) -> Option<FileId> {
        self.modules.get(module).copied()
    }

    /// The text as it was read; empty if it could not be.
    pub fn get_text(&self, file: FileId) -> &str {
        self[file].source.as_ref().map_or("", |source| &source.text)
    }

    pub fn filter_files(&self, predicate: impl Fn(&str) -> bool + Sync) -> Vec<FileId> {
        let all = (0..self.files.len() as u32).into_par_iter().map(FileId);
        all.filter(|&file| predicate(self.get_text(file))).collect()
    }

    fn is_package(&self, directory: &str) -> bool {
        self.find_file(&format!("{directory}__init__.py")).is_some()
    }

    fn find_import_roots(&self, settings: &Settings) -> Result<Vec<String>> {
        let mut roots = BTreeSet::new();
        for directory in &settings.import_roots {
            let real_path = self.root.join(directory).to_real_path();
            ensure!(
                real_path
                    .is_ok_and(|real_path| real_path.starts_with(&self.root) && real_path.is_dir()),
                "the setting import-roots names {directory}, which is not a directory of the project"
            );
            let parts = directory.split('/').filter(|part| !matches!(*part, "" | "."));
            roots.insert(parts.map(|part| format!("{part}/")).collect());
        }
        for directory in self.distributions.iter().map(String::as_str).chain([""]) {
            let sources = format!("{directory}src/");
            if !self.is_package(&sources) && self.root.join(&sources).is_dir() {
                roots.insert(sources);
            }
            roots.insert(directory.to_owned());
        }
        // A package's parent is an import root if imports start there, else a namespace package.
        let imported = OnceLock::new();
        for file in self.files.iter().filter(|file| file.is_package()) {
            let package = split_directory(&file.path).0.trim_end_matches('/');
            let (parent, name) = split_directory(package);
            if !roots.contains(parent)
                && !self.is_package(parent)
                && !roots.iter().any(|root| self.is_package(&format!("{root}{name}/")))
                && !parent.match_indices('/').any(|(end, _)| self.is_package(&parent[..=end]))
                && imported.get_or_init(|| self.collect_top_level_imports()).contains(name)
            {
                roots.insert(parent.to_owned());
            }
        }
        let mut roots = Vec::from_iter(roots);
        roots.sort_by_key(|root| Reverse(root.matches('/').count()));
        Ok(roots)
    }

    /// The first components of the modules that any file imports.
    pub fn collect_top_level_imports(&self) -> FxHashSet<&str> {
        let lines = self.iter_files().flat_map(|file| imports::scan_imports(self.get_text(file)));
        lines.filter_map(|line| line.module.split('.').next()).collect()
    }

    fn assign_module_names(&mut self) {
        for file in self.iter_files() {
            let path = &self[file].path;
            let stem = path.rsplit_once('.').map_or("", |(stem, _)| stem);
            let stem = stem.strip_suffix("/__init__").unwrap_or(stem);
            let mut names = (self.import_roots.iter())
                .filter_map(|root| Some(stem.strip_prefix(root.as_str())?.replace('/', ".")));
            let source =
                self.find_file(path.trim_end_matches('i')).filter(|&source| source != file);
            let module = match source {
                Some(source) => self[source].module.clone(),
                None => names
                    .find(|name| !self.modules.contains_key(name))
                    .unwrap_or_else(|| path.clone()),
            };
            self.modules.insert(module.clone(), file);
            self.files[file.to_index()].module = module;
        }
    }
}

/// The paths of the project's `.py` and `.pyi` files, without reading any.
pub fn list_python_files(root: &Path) -> Vec<String> {
    files::scan_project(root).sources
}
