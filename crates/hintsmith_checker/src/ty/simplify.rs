//! Rewrites the code on which ty's work grows much faster than the text, before ty reads it.
//!
//! Each rule estimates that work from the syntax, ignoring annotations, and applies only above a
//! limit. So the baseline and the overlay get the same rewrites, and most files get none.

mod calls;
mod exports;
mod flow;
mod narrowing;
mod offsets;
mod prefilter;
mod star_imports;
mod unions;
mod wrappers;

use std::sync::{Arc, OnceLock, RwLock};

use ruff_db::system::SystemPath;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, Stmt};
use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use offsets::OffsetMap;

use crate::external::is_ty_used;
use hintsmith_python::project::{CheckerFiles, FileId};
use hintsmith_python::text::Edits;
use star_imports::{ReadSource, StarImportGraph};
use wrappers::Wrappers;

#[derive(Default)]
pub(crate) struct Simplifier {
    pub checker_files: OnceLock<CheckerFiles>,
    is_ty_used: OnceLock<bool>,
    star_imports: StarImportGraph,
    /// Has an entry for each project file whose original text is rewritten.
    offset_maps: RwLock<FxHashMap<FileId, OffsetMap>>,
}

impl Simplifier {
    /// The text for ty in place of the original `text` of `path`, if it differs.
    pub(super) fn simplify_original(
        &self,
        path: &SystemPath,
        file: Option<FileId>,
        text: &str,
        read_source: ReadSource,
    ) -> Option<String> {
        let is_candidate = path.extension() == Some("py")
            && (prefilter::may_be_expensive(text)
                || self.star_imports.is_cycle_root(path, text, read_source));
        let edits = is_candidate.then(|| self.compute_edits(path, text, read_source))?;
        edits.iter().next()?;
        Some(self.apply_edits(file, text, edits))
    }

    /// The same for a `text` in the overlay. It is analyzed only if the original was rewritten.
    pub(super) fn simplify_overlay(
        &self,
        path: &SystemPath,
        file: FileId,
        text: &str,
        read_source: ReadSource,
    ) -> Option<String> {
        self.offset_maps.read().expect("no holder panics").get(&file)?;
        Some(self.apply_edits(Some(file), text, self.compute_edits(path, text, read_source)))
    }

    pub(super) fn get_offset_map(&self, file: FileId) -> OffsetMap {
        self.offset_maps.read().expect("no holder panics").get(&file).cloned().unwrap_or_default()
    }

    fn apply_edits(&self, file: Option<FileId>, text: &str, edits: Edits) -> String {
        let simplified = edits.apply_to_range(text, 0..text.len());
        if let Some(file) = file {
            let offset_map = OffsetMap(Some(Arc::new(edits)));
            self.offset_maps.write().expect("no holder panics").insert(file, offset_map);
        }
        simplified
    }

    fn compute_edits(&self, path: &SystemPath, text: &str, read_source: ReadSource) -> Edits {
        let Ok(parsed) = parse_module(text) else { return Edits::default() };
        let mut scopes = Scopes { bodies: vec![parsed.suite()], ..Scopes::default() };
        scopes.visit_body(parsed.suite());
        let mut wrappers = Wrappers::default();
        for body in &scopes.bodies {
            flow::limit_variables(text, body, &scopes.function_names, &mut wrappers);
            narrowing::limit_narrowing(text, parsed.tokens(), body, &mut wrappers);
            calls::limit_call_statements(body, &mut wrappers);
        }
        unions::limit_unions(text, parsed.suite(), &scopes.function_names, &mut wrappers);
        // No error may be hidden that the project's own run of ty would report.
        wrappers.retain_wrappers(|wrapper| {
            !wrapper.is_lossy()
                || !self.is_ty_used.get_or_init(|| self.checker_files.get().is_some_and(is_ty_used))
        });
        let mut edits = wrappers.into_edits();
        edits.extend(self.star_imports.expand_cycles(path, text, parsed.suite(), read_source));
        Edits::new(edits)
    }
}

/// The bodies of a module and of its classes and functions.
#[derive(Default)]
struct Scopes<'a> {
    bodies: Vec<&'a [Stmt]>,
    function_names: FxHashSet<&'a str>,
}

impl<'a> StatementVisitor<'a> for Scopes<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                self.bodies.push(&function.body);
                self.function_names.insert(function.name.as_str());
            }
            Stmt::ClassDef(class) => self.bodies.push(&class.body),
            _ => {}
        }
        walk_stmt(self, statement);
    }
}

/// The text of a name, attribute or subscript, which are the expressions that ty narrows.
fn get_place_text<'a>(text: &'a str, expression: &Expr) -> Option<&'a str> {
    matches!(expression, Expr::Name(_) | Expr::Attribute(_) | Expr::Subscript(_))
        .then(|| &text[expression.range()])
}
