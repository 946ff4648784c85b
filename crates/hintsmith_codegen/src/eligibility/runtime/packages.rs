//! Classifies code outside the project by the annotations that it may read.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use ruff_python_stdlib::sys::is_known_standard_library;

use super::Context;
use super::installed::{PackageSource, scan_package};
use super::known::{self, has_listed_prefix, is_listed};
use super::resolve::get_last_segment;
use super::state::{Access, Reader};
use super::words::list_imported_packages;
use hintsmith_checker::Memo;
use hintsmith_python::project::{FileId, Project};
use hintsmith_python::static_regex;

static_regex! {
    CALLS_STANDARD_READER = {
        let names = "__annotations__|__annotate__|get_type_hints|get_annotations|argspec|getsource\
                     |findsource|singledispatch|pydoc|from_callable";
        format!(
            r"(?-u){names}|\b(signature|help)\(|\bimport [\w, ]*\bsignature\b|\.signature\b"
        )
    };
    USES_TORCHSCRIPT = r"(?-u)torch\.jit\b|from torch import [\w, ]*\bjit\b|to_torchscript";
}

#[derive(Default)]
pub struct Packages {
    pub site_packages: Vec<PathBuf>,
    sources: Memo<String, Arc<PackageSource>>,
    readers: Memo<String, Option<Reader>>,
    reader_files: Memo<FileId, bool>,
    /// By file index. Searches ask for it so often that a `Memo`'s locks would dominate them.
    reader_importers: OnceLock<Box<[OnceLock<bool>]>>,
    /// Pairs of a reading extension and the dotted prefixes that it extends.
    extensions: OnceLock<Vec<(String, String)>>,
    /// Indexed by whether test files count.
    imported_readers: [OnceLock<Option<String>>; 2],
    has_reader: OnceLock<bool>,
    uses_torchscript: OnceLock<bool>,
}

pub fn is_standard_library(package: &str) -> bool {
    (7..=14).any(|minor| is_known_standard_library(minor, package))
        || is_listed(known::STANDARD_LIBRARY_ALIASES, package)
}

fn create_reader(access: Access, name: &str, predicate: &str) -> Option<Reader> {
    Some(Reader { access, description: format!("{name}, which {predicate}").into() })
}

fn find_standard_reader(path: &str) -> Option<Reader> {
    let access = match path {
        _ if is_listed(known::ANNOTATION_READERS, path) => Access::Signature,
        _ if is_listed(known::SIGNATURE_READERS, path) => Access::Signature,
        _ if is_listed(known::SOURCE_READERS, path) => Access::Source,
        _ if path.starts_with("pydoc.")
            && is_listed(known::PYDOC_METHODS, get_last_segment(path)) =>
        {
            Access::Source
        }
        known::ANNOTATION_GETTER => Access::Signature,
        "dataclasses.dataclass" | "dataclasses.dataclass()" => Access::Fields,
        // `register(int)` takes the type from its argument.
        _ if path.starts_with("functools.singledispatch") && !path.ends_with(".register()") => {
            Access::Dispatch
        }
        _ => return None,
    };
    create_reader(access, &path.replace("()", ""), "reads annotations")
}

fn names_reading_path(text: &str) -> bool {
    let mut paths = known::READING_PATHS.split_ascii_whitespace();
    paths.any(|path| path.split('.').all(|segment| text.contains(segment)))
}

/// The definitions whose annotations a file may read, among those that it names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exposure {
    None,
    /// Those that it uses as values, and does not only call.
    Values,
    All,
}

impl Packages {
    /// What the readers in `code`, which cannot be analyzed, may reach.
    pub(super) fn compute_exposure(&self, project: &Project, code: &str) -> Exposure {
        let classify_import = |package: &str| match self.classify_package(package) {
            None | Some(Reader { access: Access::Fields, .. }) => Exposure::None,
            Some(Reader { access: Access::Signature, .. }) => Exposure::Values,
            _ if matches!(*self.get_package_source(package), PackageSource::Missing) => {
                Exposure::Values
            }
            _ => Exposure::All,
        };
        let is_external = |package: &&str| {
            !is_standard_library(package) && project.find_module_file(package).is_none()
        };
        let mut readers = CALLS_STANDARD_READER.find_iter(code);
        // `help` only displays annotations, and is common in notebooks.
        if readers.any(|reader| reader.as_str() != "help(") || USES_TORCHSCRIPT.is_match(code) {
            return Exposure::All;
        }
        let imports = list_imported_packages(code).filter(is_external).map(classify_import);
        imports
            .chain(names_reading_path(code).then_some(Exposure::Values))
            .max()
            .unwrap_or(Exposure::None)
    }

    /// The most that `package`, or an installed package that it imports, may read.
    fn classify_package(&self, package: &str) -> Option<Reader> {
        let mut pending = vec![package.to_owned()];
        let mut visited = BTreeSet::from([package.to_owned()]);
        let mut listed_access = None;
        while let Some(name) = pending.pop() {
            if is_listed(known::FIELD_READING_PACKAGES, &name) {
                listed_access = listed_access.max(Some(Access::Fields));
            } else if is_listed(known::SIGNATURE_READING_PACKAGES, &name) {
                listed_access = listed_access.max(Some(Access::Signature));
            } else if !is_non_reading(&name) {
                let predicate = match &*self.get_package_source(&name) {
                    PackageSource::NonReading { imports } => {
                        let imports = imports.iter().cloned();
                        pending.extend(imports.filter(|import| visited.insert(import.clone())));
                        continue;
                    }
                    // An optional dependency that is not installed does not run.
                    PackageSource::Missing if name != package => continue,
                    PackageSource::Missing => "is not installed and may read annotations".into(),
                    _ if name != package => format!("imports {name} and may read annotations"),
                    PackageSource::Opaque => "is compiled and may read annotations".into(),
                    PackageSource::Reading => "reads annotations".into(),
                };
                return create_reader(Access::Members, package, &predicate);
            }
        }
        create_reader(listed_access?, package, "reads annotations")
    }

    fn get_package_source(&self, package: &str) -> Arc<PackageSource> {
        let scan = || Arc::new(scan_package(&self.site_packages, package));
        self.sources.get_or_compute(&package.to_owned(), scan)
    }
}

impl<'a> Context<'a> {
    /// How the external object with the dotted `path` reads what it is given, if it may.
    pub(super) fn find_reader(&self, path: &str) -> Option<Reader> {
        self.packages.readers.get_or_compute(&path.to_owned(), || {
            let package = path.split(['.', '(']).next().unwrap_or_default();
            if is_standard_library(package) {
                find_standard_reader(path)
            } else if is_listed(known::TORCH_PACKAGES, package) && self.uses_torchscript() {
                create_reader(Access::Compiled, "TorchScript", "compiles annotations")
            } else if has_listed_prefix(known::READING_PATHS, path) {
                create_reader(Access::Members, package, "reads annotations")
            } else {
                self.packages.classify_package(package).or_else(|| {
                    let mut extensions = self.list_extensions().iter();
                    let (name, _) = extensions.find(|(_, list)| has_listed_prefix(list, path))?;
                    create_reader(Access::Members, name, "reads annotations")
                })
            }
        })
    }

    /// An extension such as `flask_injector` reads what the project gives only to `flask`.
    fn list_extensions(&self) -> &'a [(String, String)] {
        self.packages.extensions.get_or_init(|| {
            let is_reading =
                |name| matches!(*self.packages.get_package_source(name), PackageSource::Reading);
            let listed = (known::READING_EXTENSIONS.iter())
                .filter(|(name, _)| !self.find_files_with_word(name).is_empty())
                .map(|&(name, prefixes)| (name.to_owned(), prefixes.to_owned()));
            let imported: BTreeSet<&str> = self
                .project
                .iter_files()
                .flat_map(|file| self.list_external_imports(file))
                .collect();
            let detected = imported.iter().filter_map(|&name| {
                let (base, _) = name.split_once('_')?;
                (imported.contains(base) && !is_non_reading(name) && is_reading(name))
                    .then(|| (name.to_owned(), base.to_owned()))
            });
            listed.chain(detected).collect()
        })
    }

    fn list_external_imports(&self, file: FileId) -> impl Iterator<Item = &'a str> {
        let packages = list_imported_packages(self.project.get_text(file));
        packages.filter(move |name| {
            !is_standard_library(name) && self.find_module(file, name).is_none()
        })
    }

    /// The first package among the imports of `file` that may read signatures.
    pub(super) fn find_reading_import(&self, file: FileId) -> Option<&'a str> {
        self.list_external_imports(file).find(|package| {
            self.find_reader(package).is_some_and(|reader| reader.access != Access::Fields)
        })
    }

    /// A reading package to which a call in `file` may go if its callee cannot be resolved.
    pub(super) fn find_imported_reader(&self, file: FileId) -> Option<&'a str> {
        let includes_tests = self.project[file].is_test;
        let find = || {
            // The imports of Sphinx's configuration and of the build script are not the program's.
            let files = self.project.iter_files().filter(|&other| {
                let path = self.project[other].path.as_str();
                path != "setup.py" && !(path.starts_with("doc") && path.ends_with("/conf.py"))
            });
            let mut files = files.filter(|&other| includes_tests || !self.project[other].is_test);
            files.find_map(|other| self.find_reading_import(other)).map(str::to_owned)
        };
        self.packages.imported_readers[usize::from(includes_tests)].get_or_init(find).as_deref()
    }

    /// Whether the text of `file` names a reader of signatures.
    pub(super) fn is_reader_file(&self, file: FileId) -> bool {
        self.packages.reader_files.get_or_compute(&file, || {
            let text = self.project.get_text(file);
            CALLS_STANDARD_READER.is_match(text)
                || names_reading_path(text)
                || self.find_reading_import(file).is_some()
        })
    }

    pub(super) fn is_or_imports_reader_file(&self, file: FileId) -> bool {
        let create_cells = || self.project.iter_files().map(|_| OnceLock::new()).collect();
        *self.packages.reader_importers.get_or_init(create_cells)[file.to_index()].get_or_init(
            || {
                let mut files = [&file].into_iter().chain(self.project.get_imports(file));
                files.any(|&file| self.is_reader_file(file))
            },
        )
    }

    /// Whether anything in the project can read a signature.
    pub(super) fn has_reader(&self) -> bool {
        *self.packages.has_reader.get_or_init(|| {
            self.project.iter_files().any(|file| self.is_reader_file(file))
                || !self.list_extensions().is_empty()
        })
    }

    pub(super) fn uses_torchscript(&self) -> bool {
        *self.packages.uses_torchscript.get_or_init(|| {
            self.project
                .iter_files()
                .any(|file| USES_TORCHSCRIPT.is_match(self.project.get_text(file)))
        })
    }
}

fn is_non_reading(package: &str) -> bool {
    package == "torch"
        || is_standard_library(package)
        || is_listed(known::NON_READING_PACKAGES, package)
}
