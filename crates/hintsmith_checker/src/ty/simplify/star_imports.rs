//! Breaks large cycles of star imports, in which ty iterates over every module for every name.
//!
//! The first module of a cycle, in path order with packages first, is its root. The root's star
//! imports into the cycle become explicit imports of the same names from the modules that bind them.

use std::sync::Arc;

use itertools::Itertools;
use ruff_db::system::{SystemPath, SystemPathBuf};
use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;
use rustc_hash::FxHashSet;

use super::exports::{Exports, find_exports, format_import};
use crate::Memo;
use hintsmith_python::text::Edit;

/// The modules that a root's cycles may contain.
const MAX_CYCLE_MODULES: usize = 8;

/// Returns the original text of a file that ty may read.
pub(crate) type ReadSource<'a> = &'a dyn Fn(&SystemPath) -> Option<String>;

/// The module of each star import as written, with its file if that is in the same source tree.
type StarImports = Arc<[(String, Option<SystemPathBuf>)]>;

#[derive(Default)]
pub(super) struct StarImportGraph {
    /// `None` for a path that cannot be read.
    imports: Memo<SystemPathBuf, Option<Arc<[String]>>>,
    resolved_imports: Memo<SystemPathBuf, StarImports>,
    exports: Memo<SystemPathBuf, Arc<Exports>>,
}

/// Finds the star imports without parsing. A false match only adds an edge to the graph.
fn scan_star_imports(text: &str) -> Vec<String> {
    let offsets = memchr::memmem::find_iter(text.as_bytes(), " import *");
    let modules = offsets.filter_map(|offset| {
        text[..offset].rsplit('\n').next()?.trim_ascii_start().strip_prefix("from ")
    });
    modules.map(|module| module.trim().to_owned()).collect()
}

fn get_sort_key(path: &SystemPath) -> (Option<&SystemPath>, bool, &SystemPath) {
    (path.parent(), path.file_stem() != Some("__init__"), path)
}

/// `module` as `root` must write it to import `target`.
fn format_module(root: &SystemPath, module: &str, target: &SystemPath) -> String {
    let mut ancestors = root.ancestors().skip(1).enumerate();
    let relative = ancestors.find_map(|(level, up)| Some((level, target.strip_prefix(up).ok()?)));
    let Some((level, relative)) = relative.filter(|_| module.starts_with('.')) else {
        return module.to_owned();
    };
    let parts = relative.components().map(|part| part.as_str().trim_end_matches(".py"));
    ".".repeat(level + 1) + &parts.filter(|&part| part != "__init__").join(".")
}

impl StarImportGraph {
    pub(super) fn is_cycle_root(&self, path: &SystemPath, text: &str, read: ReadSource) -> bool {
        !scan_star_imports(text).is_empty() && !self.find_cycle_modules(path, read).is_empty()
    }

    /// Replaces the star imports in `module` that lead back to `root`.
    pub(super) fn expand_cycles(
        &self,
        root: &SystemPath,
        text: &str,
        module: &[Stmt],
        read: ReadSource,
    ) -> Vec<Edit> {
        if scan_star_imports(text).is_empty() {
            return Vec::new();
        }
        let cycle_modules = self.find_cycle_modules(root, read);
        let mut visited = FxHashSet::from_iter([root.to_path_buf()]);
        let imports = module.iter().filter_map(Stmt::as_import_from_stmt);
        let edits = imports.filter(|import| import.names.iter().any(|alias| &alias.name == "*"));
        let edits = edits.filter_map(|import| {
            let module = format_import(import);
            let target = self.resolve_module(root, &module, read)?;
            cycle_modules.contains(&target).then_some(())?;
            // The import of the module itself binds it in a package.
            let mut statements = vec![format!("from {module} import __name__ as __module_name")];
            self.add_imports(root, (&module, &target), read, &mut visited, &mut statements);
            let (range, text) = (import.range().into(), statements.join("; "));
            Some(Edit { range, text, slots: Vec::new() })
        });
        edits.collect()
    }

    /// Adds the `statements` that bind in `root` what `from module import *` binds.
    fn add_imports(
        &self,
        root: &SystemPath,
        (module, path): (&str, &SystemPath),
        read: ReadSource,
        visited: &mut FxHashSet<SystemPathBuf>,
        statements: &mut Vec<String>,
    ) {
        if !visited.insert(path.to_path_buf()) {
            return;
        }
        let module = format_module(root, module, path);
        let compute_exports = || Arc::new(find_exports(&read(path).unwrap_or_default()));
        let exports = self.exports.get_or_compute(&path.to_path_buf(), compute_exports);
        let names: Vec<&String> = match &*exports {
            Exports::Unknown => return statements.push(format!("from {module} import *")),
            Exports::Listed(names) => names.iter().collect(),
            Exports::Bound(names) => {
                for (inner, target) in self.get_star_imports(path, read).iter() {
                    match target {
                        Some(target) => {
                            self.add_imports(root, (inner, target), read, visited, statements);
                        }
                        None => {
                            let target = locate_module(path, inner).next().unwrap_or_default();
                            let inner = format_module(root, inner, &target);
                            statements.push(format!("from {inner} import *"));
                        }
                    }
                }
                let is_from_root = |source: &String| {
                    self.resolve_module(path, source, read).is_some_and(|path| *path == *root)
                };
                let names = names.iter().filter(|(_, source)| !source.iter().any(is_from_root));
                names.map(|(name, _)| name).collect()
            }
        };
        if !names.is_empty() {
            // `as` keeps each name an explicit export, as the star import does.
            let aliases = names.iter().map(|name| format!("{name} as {name}")).join(", ");
            statements.push(format!("from {module} import {aliases}"));
        }
    }

    /// The other modules in the cycles of `root`, if there are more than `MAX_CYCLE_MODULES`.
    fn find_cycle_modules(&self, root: &SystemPath, read: ReadSource) -> FxHashSet<SystemPathBuf> {
        let (mut pending, mut visited) = (vec![root.to_path_buf()], FxHashSet::default());
        let mut edges = Vec::new();
        while let Some(path) = pending.pop() {
            for target in self.get_star_imports(&path, read).iter().flat_map(|(_, target)| target) {
                edges.push((target.clone(), path.clone()));
                if get_sort_key(target) > get_sort_key(root) && visited.insert(target.clone()) {
                    pending.push(target.clone());
                }
            }
        }
        let importers = edges.into_iter().into_group_map();
        let (mut pending, mut members) = (vec![root], FxHashSet::default());
        while let Some(path) = pending.pop() {
            for importer in importers.get(path).into_iter().flatten() {
                if **importer != *root && members.insert(importer.clone()) {
                    pending.push(importer);
                }
            }
        }
        if members.len() > MAX_CYCLE_MODULES { members } else { FxHashSet::default() }
    }

    fn get_star_imports(&self, path: &SystemPath, read: ReadSource) -> StarImports {
        self.resolved_imports.get_or_compute(&path.to_path_buf(), || {
            let modules = self.scan_file(path, read).unwrap_or_default();
            let resolve =
                |module: &String| (module.clone(), self.resolve_module(path, module, read));
            modules.iter().map(resolve).collect()
        })
    }

    fn scan_file(&self, path: &SystemPath, read: ReadSource) -> Option<Arc<[String]>> {
        let scan = || Some(scan_star_imports(&read(path)?).into());
        self.imports.get_or_compute(&path.to_path_buf(), scan)
    }

    /// `None` also if ty reads a stub in place of the source file.
    fn resolve_module(
        &self,
        importer: &SystemPath,
        module: &str,
        read: ReadSource,
    ) -> Option<SystemPathBuf> {
        let is_file = |path: &SystemPathBuf| self.scan_file(path, read).is_some();
        (locate_module(importer, module).find(is_file))
            .filter(|path| !is_file(&path.with_extension("pyi")))
    }
}

/// The paths that `module` may have. An absolute one is in a package that contains `importer`, or
/// else beside an `importer` that is in no package.
fn locate_module(importer: &SystemPath, module: &str) -> impl Iterator<Item = SystemPathBuf> {
    let dotted = module.trim_start_matches('.');
    let mut directories = importer.ancestors().skip(1);
    let base = match module.len() - dotted.len() {
        0 => directories
            .find(|directory| directory.file_name() == dotted.split('.').next())
            .unwrap_or(importer)
            .parent(),
        level => directories.nth(level - 1),
    };
    let path = base.map(|base| base.join(dotted.replace('.', "/")));
    let file = path.as_ref().filter(|_| !dotted.is_empty()).map(|path| path.with_extension("py"));
    path.map(|path| path.join("__init__.py")).into_iter().chain(file)
}
