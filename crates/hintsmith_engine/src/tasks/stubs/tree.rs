//! Makes the stubs of an output directory self-contained: each module of the project that one of
//! them imports has a generated stub, a copy of its hand-written stub, or else a placeholder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::StubText;
use super::files::{HAND_WRITTEN_REASON, build_skipped, is_hand_written};
use super::renderer::StubRenderer;
use crate::report::Report;
use hintsmith_codegen::{StubHeader, generate_placeholder};
use hintsmith_python::project::{FileId, Project, Source, split_directory};
use hintsmith_python::syntax::ModuleIndex;
use hintsmith_python::types::Origin;

pub struct StubTree<'t, 'a> {
    pub renderer: &'t StubRenderer<'t, 'a>,
    pub directory: &'t Path,
}

/// The modules that a set of stubs imports, directly or transitively.
#[derive(Default)]
struct ImportClosure {
    /// For a module with a hand-written stub, that stub.
    files: BTreeSet<FileId>,
    /// The modules without a file in the project: extensions, and those that git ignores.
    unlisted: BTreeSet<String>,
}

/// The path of the stub of `module` in an output directory.
pub fn get_tree_path(module: &str, is_package: bool) -> String {
    format!("{}{}.pyi", module.replace('.', "/"), if is_package { "/__init__" } else { "" })
}

/// The packages that contain `module`, from the outermost on, and `module`.
fn iter_module_chain(module: &str) -> impl DoubleEndedIterator<Item = &str> {
    module.match_indices('.').map(|(dot, _)| &module[..dot]).chain([module])
}

impl<'a> StubTree<'_, 'a> {
    fn get_project(&self) -> &'a Project {
        self.renderer.inference.graph.modules.project
    }

    fn get_path(&self, file: FileId) -> String {
        let file = &self.get_project()[file];
        get_tree_path(&file.module, file.is_package())
    }

    fn is_parsable(&self, file: FileId) -> bool {
        self.renderer.inference.graph.regions.contains_key(&file)
    }

    /// The sources that need a generated stub. Repairs add no import, so it is enough to follow
    /// the imports of the stubs before validation.
    pub fn find_sources(&self, requested: &[FileId]) -> Vec<FileId> {
        let project = self.get_project();
        let closure = self.compute_closure(requested, |files| {
            let is_generated = |&file: &FileId| self.is_parsable(file) && !project.is_ignored(file);
            let files = Vec::from_iter(files.iter().copied().filter(is_generated));
            let stubs = self.renderer.render_stubs(&files, &[]);
            stubs.into_iter().map(|(file, stub)| (file, stub.text)).collect()
        });
        closure.files.into_iter().filter(|&file| !project[file].is_stub()).collect()
    }

    /// The stubs of the `requested` files and of the modules that they import, by path.
    pub fn complete_stubs(
        &self,
        requested: &[FileId],
        generated: BTreeMap<FileId, StubText>,
        report: &mut Report,
    ) -> BTreeMap<String, StubText> {
        let (project, modules) = (self.get_project(), self.renderer.inference.graph.modules);
        // A module without a stub gets a placeholder only if another one needs it.
        let has_stub = |&file: &FileId| {
            generated.contains_key(&file)
                || project[self.resolve_stub(file)].is_stub()
                || is_hand_written(&self.directory.join(self.get_path(file)))
        };
        let roots = Vec::from_iter(requested.iter().copied().filter(has_stub));
        let ImportClosure { files, unlisted } = self.compute_closure(&roots, |files| {
            let get_text = |&file: &FileId| Some((file, generated.get(&file)?.text.clone()));
            files.iter().filter_map(get_text).collect()
        });
        let mut texts = BTreeMap::new();
        for file in files {
            let (path, source) = (self.get_path(file), &project[file].path);
            let text = if project[file].is_stub() && project[file].source.is_ok() {
                let text = project.get_text(file);
                let existing = self.read_hand_written(&path);
                if existing.is_some_and(|existing| !existing.lines().eq(text.lines())) {
                    report.skipped.push(build_skipped(project, file, HAND_WRITTEN_REASON));
                }
                StubHeader::prepend_header(source, &text.replace("\r\n", "\n"))
            } else if generated.contains_key(&file) {
                continue;
            } else {
                generate_placeholder(source, self.is_parsable(file).then(|| &modules[file]))
            };
            texts.insert(path, text);
        }
        for module in &unlisted {
            let is_package = unlisted.iter().any(|other| other.starts_with(&format!("{module}.")));
            let path = get_tree_path(module, is_package);
            let text = self.build_unlisted_placeholder(module, is_package, &path);
            texts.insert(path, text);
        }
        texts.retain(|path, _| !is_hand_written(&self.directory.join(path)));
        let others =
            texts.into_iter().map(|(path, text)| (path, StubText { text, ..Default::default() }));
        generated
            .into_iter()
            .map(|(file, stub)| (self.get_path(file), stub))
            .chain(others)
            .collect()
    }

    /// A fresh clone lacks the sources that git ignores, so without one the file at `path` is kept.
    fn build_unlisted_placeholder(&self, module: &str, is_package: bool, path: &str) -> String {
        let source = self.get_presumed_path(module, is_package);
        let read_text =
            |path: PathBuf| Some(path.is_file().then(|| Source::read_file(&path))?.ok()?.text);
        match read_text(self.get_project().root.join(&source)) {
            Some(text) => generate_placeholder(&source, Some(&ModuleIndex::new(&text))),
            None => read_text(self.directory.join(path))
                .unwrap_or_else(|| generate_placeholder(&source, None)),
        }
    }

    /// The hand-written stub of `file`, or else `file`.
    fn resolve_stub(&self, file: FileId) -> FileId {
        let project = self.get_project();
        project.find_file(&format!("{}i", project[file].path)).unwrap_or(file)
    }

    /// The text at `path` in the output directory, unless it is generated.
    fn read_hand_written(&self, path: &str) -> Option<String> {
        let path = self.directory.join(path);
        Some(is_hand_written(&path).then(|| Source::read_file(&path))?.ok()?.text)
    }

    /// `get_generated` returns the text of the stub of each given source that has one.
    fn compute_closure(
        &self,
        roots: &[FileId],
        get_generated: impl Fn(&[FileId]) -> BTreeMap<FileId, String>,
    ) -> ImportClosure {
        let (project, mut closure) = (self.get_project(), ImportClosure::default());
        let mut pending = Vec::from_iter(roots.iter().map(|&file| self.resolve_stub(file)));
        let mut seen_modules = BTreeSet::new();
        while !pending.is_empty() {
            pending.retain(|&file| closure.files.insert(file));
            let (stubs, sources): (Vec<_>, Vec<_>) =
                pending.iter().partition(|&&file| project[file].is_stub());
            let mut texts = get_generated(&sources);
            texts.extend(stubs.into_iter().map(|file| (file, project.get_text(file).to_owned())));
            for file in std::mem::take(&mut pending) {
                let text = self.read_hand_written(&self.get_path(file)).or(texts.remove(&file));
                let imported = self.list_imported_modules(file, &text.unwrap_or_default());
                let modules = imported.iter().chain([&project[file].module]);
                for module in modules.flat_map(|module| iter_module_chain(module)) {
                    if !seen_modules.insert(module.to_owned()) {
                        continue;
                    }
                    match project.find_module_file(module) {
                        Some(imported) => pending.push(imported),
                        None => closure
                            .unlisted
                            .extend(self.is_unlisted(module).then(|| module.to_owned())),
                    }
                }
            }
        }
        closure
    }

    /// The absolute names of the modules that `text`, which is the stub of `file`, imports.
    fn list_imported_modules(&self, file: FileId, text: &str) -> Vec<String> {
        let (project, mut modules) = (self.get_project(), Vec::new());
        for import in &ModuleIndex::new(text).imports {
            let module = project.to_absolute_module(file, import.module);
            if let Some(symbol) = import.symbol.filter(|&symbol| symbol != "*") {
                let submodule = format!("{module}.{symbol}");
                let is_submodule = project.find_module_file(&submodule).is_some()
                    || self.is_undefined(&module, symbol, file);
                modules.extend(is_submodule.then_some(submodule));
            }
            modules.push(module);
        }
        modules
    }

    /// Whether `from package import name` in `importer` can only refer to a submodule.
    fn is_undefined(&self, package: &str, name: &str, importer: FileId) -> bool {
        let (project, modules) = (self.get_project(), self.renderer.inference.graph.modules);
        let file = project.find_module_file(package);
        file.filter(|&file| project[file].is_package() && self.is_parsable(file)).is_some_and(
            |file| {
                let module_index = &modules[file];
                let has_star = module_index.imports.iter().any(|import| import.symbol == Some("*"));
                let is_dynamic = has_star || module_index.scopes.has_global("__getattr__");
                let directory = project.root.join(split_directory(&project[file].path).0);
                let has_entry = || {
                    let mut entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
                    entries.any(|entry| {
                        entry.file_name().to_string_lossy().split('.').next() == Some(name)
                    })
                };
                file == importer
                    || (!module_index.scopes.has_global(name)
                        && !name.ends_with("__")
                        && (!is_dynamic || has_entry()))
            },
        )
    }

    /// Whether `module`, which has no file in the project, is a part of it.
    fn is_unlisted(&self, module: &str) -> bool {
        let (project, prefix) = (self.get_project(), format!("{module}."));
        let checker = &self.renderer.inference.overlay.checker;
        let parent =
            iter_module_chain(module).rev().find_map(|name| project.find_module_file(name));
        let is_first_party = match checker.take_snapshot().find_module_origin(module) {
            Some(origin) => origin == Origin::Project,
            None => parent.is_some_and(|parent| project[parent].is_package()),
        };
        // A namespace package needs no stub.
        is_first_party
            && !project.iter_files().any(|file| project[file].module.starts_with(&prefix))
    }

    /// The path that the source of an unlisted `module` would have.
    fn get_presumed_path(&self, module: &str, is_package: bool) -> String {
        let project = self.get_project();
        let parent =
            iter_module_chain(module).rev().find_map(|name| project.find_module_file(name));
        let (directory, rest) = parent.map_or(("", module), |parent| {
            (split_directory(&project[parent].path).0, &module[project[parent].module.len() + 1..])
        });
        format!("{directory}{}", get_tree_path(rest, is_package).trim_end_matches('i'))
    }
}
