//! Finds the top-level names that a project exports, following re-exports into private modules.

use rayon::prelude::*;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, PySourceType, Stmt};
use ruff_python_parser::parse_unchecked_source;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::{Area, FileId, Project};
use crate::syntax::exceeds_max_depth;

/// Whether no part of a dotted name starts with an underscore. Special names are public.
pub fn is_public_name(name: &str) -> bool {
    name.split('.')
        .all(|part| !part.starts_with('_') || (part.starts_with("__") && part.ends_with("__")))
}

/// The exported names of each file that has any.
pub(super) fn find_public_names(project: &Project) -> FxHashMap<FileId, FxHashSet<String>> {
    let files: Vec<FileId> = project.iter_files().collect();
    let namespaces: Vec<Namespace> =
        files.par_iter().map(|&file| Namespace::from_file(project, file)).collect();
    let mut pending: Vec<(FileId, &str)> = Vec::new();
    for &file in &files {
        if project.classify_path(&project[file].path) == Area::Production
            && is_public_name(&project[file].module)
        {
            let namespace = &namespaces[file.to_index()];
            let names = namespace.list_exports(project[file].is_package());
            pending.extend(names.into_iter().map(|name| (file, name)));
        }
    }
    let mut public_names = FxHashMap::<FileId, FxHashSet<String>>::default();
    while let Some((file, name)) = pending.pop() {
        if !public_names.entry(file).or_default().insert(name.to_owned()) {
            continue;
        }
        let namespace = &namespaces[file.to_index()];
        let imports = namespace.imports.get(name).into_iter().flatten();
        pending.extend(imports.map(|(source, name)| (*source, name.as_str())));
        for &source in &namespace.star_imports {
            match name {
                "*" => pending.extend(
                    namespaces[source.to_index()]
                        .list_exports(true)
                        .into_iter()
                        .map(|name| (source, name)),
                ),
                _ if namespace.all.is_some() => pending.push((source, name)),
                _ => {}
            }
        }
    }
    public_names
}

#[derive(Default)]
struct Namespace {
    definitions: Vec<String>,
    /// For each bound name, the modules of the project that it comes from, and its name there.
    imports: FxHashMap<String, Vec<(FileId, String)>>,
    /// The names that are imported as `name as name`.
    explicit_reexports: Vec<String>,
    star_imports: Vec<FileId>,
    /// `__all__`, if it consists of literals.
    all: Option<Vec<String>>,
}

impl Namespace {
    fn from_file(project: &Project, file: FileId) -> Self {
        let text = project.get_text(file);
        let mut collector = NamespaceCollector {
            project,
            file,
            namespace: Self::default(),
            has_computed_all: false,
        };
        if !exceeds_max_depth(text) {
            collector.visit_body(parse_unchecked_source(text, PySourceType::Python).suite());
        }
        let NamespaceCollector { namespace, has_computed_all, .. } = collector;
        Self { all: namespace.all.filter(|_| !has_computed_all), ..namespace }
    }

    /// `*` stands for the names of its star imports.
    fn list_exports(&self, includes_imports: bool) -> Vec<&str> {
        if let Some(all) = &self.all {
            return all.iter().map(String::as_str).collect();
        }
        let imports = self.imports.keys().filter(|_| includes_imports);
        let names = self.definitions.iter().chain(&self.explicit_reexports).chain(imports);
        let names = names.map(String::as_str).filter(|name| is_public_name(name));
        names.chain(includes_imports.then_some("*")).collect()
    }
}

struct NamespaceCollector<'a> {
    project: &'a Project,
    file: FileId,
    namespace: Namespace,
    has_computed_all: bool,
}

impl NamespaceCollector<'_> {
    fn record_assignment(&mut self, target: &Expr, value: &Expr) {
        if target.as_name_expr().is_none_or(|name| name.id != "__all__") {
            return;
        }
        let items = match value {
            Expr::List(list) => Some(&list.elts[..]),
            Expr::Tuple(tuple) => Some(&tuple.elts[..]),
            _ => None,
        };
        let read_string = |item: &Expr| Some(item.as_string_literal_expr()?.value.to_string());
        match items.and_then(|items| items.iter().map(read_string).collect::<Option<Vec<_>>>()) {
            Some(names) => self.namespace.all.get_or_insert_default().extend(names),
            None => self.has_computed_all = true,
        }
    }
}

impl<'a> StatementVisitor<'a> for NamespaceCollector<'_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let namespace = &mut self.namespace;
        match statement {
            Stmt::FunctionDef(function) => namespace.definitions.push(function.name.to_string()),
            Stmt::ClassDef(class) => namespace.definitions.push(class.name.to_string()),
            Stmt::Assign(assignment) => {
                self.record_assignment(&assignment.targets[0], &assignment.value)
            }
            Stmt::AugAssign(assignment) => {
                self.record_assignment(&assignment.target, &assignment.value)
            }
            Stmt::AnnAssign(assignment) => {
                if let Some(value) = &assignment.value {
                    self.record_assignment(&assignment.target, value);
                }
            }
            // Such as `__all__.extend(names)`.
            Stmt::Expr(statement) => {
                let callee =
                    statement.value.as_call_expr().and_then(|call| call.func.as_attribute_expr());
                if let Some(callee) = callee {
                    self.record_assignment(&callee.value, &statement.value);
                }
            }
            Stmt::ImportFrom(import) => {
                let relative =
                    ".".repeat(import.level as usize) + import.module.as_deref().unwrap_or("");
                let module = self.project.to_absolute_module(self.file, &relative);
                let Some(source) = self.project.resolve_module_file(self.file, &module) else {
                    return;
                };
                for alias in &import.names {
                    let (name, bound) =
                        (alias.name.to_string(), alias.asname.as_ref().unwrap_or(&alias.name));
                    if name == "*" {
                        namespace.star_imports.push(source);
                        continue;
                    }
                    if alias.asname.as_deref() == Some(&name) {
                        namespace.explicit_reexports.push(name.clone());
                    }
                    namespace.imports.entry(bound.to_string()).or_default().push((source, name));
                }
            }
            _ => walk_stmt(self, statement),
        }
    }
}
