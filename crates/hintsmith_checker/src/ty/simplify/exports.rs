//! The names that a star import takes from a module, found from its syntax alone.

use std::collections::BTreeSet;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt, StmtImportFrom};
use ruff_python_parser::parse_module;
use ruff_python_stdlib::identifiers::is_identifier;

use hintsmith_python::syntax::exceeds_max_depth;

pub(super) enum Exports {
    /// The names in a literal `__all__`.
    Listed(Vec<String>),
    /// The public names that a module without `__all__` binds, each with the module that it is
    /// imported from.
    Bound(Vec<(String, Option<String>)>),
    Unknown,
}

/// The module of `import` as it is written.
pub(super) fn format_import(import: &StmtImportFrom) -> String {
    ".".repeat(import.level as usize) + import.module.as_deref().unwrap_or_default()
}

pub(super) fn find_exports(text: &str) -> Exports {
    if exceeds_max_depth(text) {
        return Exports::Unknown;
    }
    let Ok(parsed) = parse_module(text) else { return Exports::Unknown };
    let mut finder = BindingFinder::default();
    finder.visit_body(parsed.suite());
    let lists = parsed.suite().iter().filter_map(|statement| {
        let (target, value) = match statement {
            Stmt::Assign(assignment) => (assignment.targets.first()?, &assignment.value),
            Stmt::AnnAssign(assignment) => (&*assignment.target, assignment.value.as_ref()?),
            _ => return None,
        };
        (target.as_name_expr()?.id == "__all__").then_some(&**value)
    });
    let items = match (finder.all_mention_count, lists.last()) {
        (0, _) => {
            let names = finder.names.into_iter().filter(|(name, _)| !name.starts_with('_'));
            return Exports::Bound(names.collect());
        }
        (1, Some(Expr::List(list))) => &list.elts[..],
        (1, Some(Expr::Tuple(tuple))) => &tuple.elts[..],
        _ => return Exports::Unknown,
    };
    let names = items.iter().map(|item| {
        let name = item.as_string_literal_expr()?.value.to_str();
        is_identifier(name).then(|| name.to_owned())
    });
    names.collect::<Option<_>>().map_or(Exports::Unknown, Exports::Listed)
}

#[derive(Default)]
struct BindingFinder {
    names: BTreeSet<(String, Option<String>)>,
    all_mention_count: usize,
}

impl BindingFinder {
    fn add_name(&mut self, name: &str, source: Option<String>) {
        self.all_mention_count += usize::from(name == "__all__");
        self.names.insert((name.to_owned(), source));
    }
}

impl Visitor<'_> for BindingFinder {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::FunctionDef(function) => self.add_name(&function.name, None),
            Stmt::ClassDef(class) => self.add_name(&class.name, None),
            Stmt::Import(import) => {
                for alias in &import.names {
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    self.add_name(name.split('.').next().unwrap_or_default(), None);
                }
            }
            Stmt::ImportFrom(import) => {
                for alias in import.names.iter().filter(|alias| &alias.name != "*") {
                    let source = alias.asname.is_none().then(|| format_import(import));
                    self.add_name(alias.asname.as_ref().unwrap_or(&alias.name), source);
                }
            }
            _ => walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() || name.id == "__all__" => {
                self.add_name(&name.id, None);
            }
            Expr::Name(name) if name.ctx.is_del() => {
                self.names.retain(|(bound, _)| *bound != *name.id);
            }
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {}
            _ => walk_expr(self, expression),
        }
    }
}
