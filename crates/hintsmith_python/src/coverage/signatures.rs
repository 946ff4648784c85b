//! Counts a file's signatures with Ruff's parser. `syntax` would give the same result, but
//! tree-sitter is several times slower, and parsing dominates the run time here.

use ruff_python_ast::name::UnqualifiedName;
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Alias, AnyParameterRef, Expr, PySourceType, Stmt, StmtFunctionDef};
use ruff_python_parser::parse_unchecked_source;
use ruff_text_size::Ranged;
use rustc_hash::FxHashMap;

use super::CoverageCounts;
use crate::syntax::exceeds_max_depth;

const TYPED: CoverageCounts = CoverageCounts { typed: 1, any: 0, missing: 0 };
const ANY: CoverageCounts = CoverageCounts { typed: 0, any: 1, missing: 0 };
const MISSING: CoverageCounts = CoverageCounts { typed: 0, any: 0, missing: 1 };

/// The annotations that do not count as typed, with their modules.
const NON_TYPES: [(&str, &str, CoverageCounts); 3] = [
    ("typing", "Any", ANY),
    ("typing_extensions", "Any", ANY),
    ("_typeshed", "Incomplete", MISSING),
];

pub struct FunctionCoverage {
    /// With the classes and functions around it, such as `Shelf.describe`.
    pub name: String,
    /// The offset of its name.
    pub offset: usize,
    /// Whether it is inside another function.
    pub is_nested: bool,
    pub counts: CoverageCounts,
    /// `return`, or a parameter's name with its stars.
    pub missing_slots: Vec<String>,
}

/// The functions of `text`, in order, or the reason to skip it. Syntax errors are tolerated.
pub fn list_functions(text: &str) -> Result<Vec<FunctionCoverage>, &'static str> {
    if !text.contains("def") {
        return Ok(Vec::new());
    }
    if exceeds_max_depth(text) {
        return Err("it nests too deeply to check");
    }
    let parsed = parse_unchecked_source(text, PySourceType::Python);
    let mut collector = SignatureCollector { text, ..SignatureCollector::default() };
    collector.visit_body(parsed.suite());
    let functions = collector.functions.iter();
    Ok(functions.map(|(function, scope)| collector.count_function(function, scope)).collect())
}

/// Where a statement is.
#[derive(Clone, Default)]
struct Scope {
    /// The names of the enclosing definitions, each with a final dot.
    prefix: String,
    is_class: bool,
    is_in_function: bool,
}

#[derive(Default)]
struct SignatureCollector<'a> {
    text: &'a str,
    functions: Vec<(&'a StmtFunctionDef, Scope)>,
    /// The local names of `NON_TYPES` in this module.
    non_types: FxHashMap<String, CoverageCounts>,
    scope: Scope,
}

impl<'a> SignatureCollector<'a> {
    fn visit_definition(&mut self, name: &str, body: &'a [Stmt], is_class: bool) {
        let prefix = format!("{}{name}.", self.scope.prefix);
        let is_in_function = self.scope.is_in_function || !is_class;
        let outer = std::mem::replace(&mut self.scope, Scope { prefix, is_class, is_in_function });
        self.visit_body(body);
        self.scope = outer;
    }
}

impl<'a> StatementVisitor<'a> for SignatureCollector<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::ClassDef(class) => self.visit_definition(&class.name, &class.body, true),
            Stmt::FunctionDef(function) => {
                self.functions.push((function, self.scope.clone()));
                self.visit_definition(&function.name, &function.body, false);
            }
            Stmt::Import(import) => {
                import.names.iter().for_each(|alias| self.record_import(None, alias))
            }
            Stmt::ImportFrom(import) if import.level == 0 => {
                let module = import.module.as_deref();
                import.names.iter().for_each(|alias| self.record_import(module, alias));
            }
            _ => walk_stmt(self, statement),
        }
    }
}

impl SignatureCollector<'_> {
    fn record_import(&mut self, from: Option<&str>, alias: &Alias) {
        let bound = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
        for (module, name, counts) in NON_TYPES {
            let annotation_text = match (from, alias.name.as_str()) {
                (None, imported) if imported == module => format!("{bound}.{name}"),
                (Some(from), "*") if from == module => name.to_owned(),
                (Some(from), imported) if (from, imported) == (module, name) => bound.to_owned(),
                _ => continue,
            };
            self.non_types.insert(annotation_text, counts);
        }
    }

    fn count_function(&self, function: &StmtFunctionDef, scope: &Scope) -> FunctionCoverage {
        let is_method = scope.is_class;
        let is_static = (function.decorator_list.iter())
            .filter_map(|decorator| UnqualifiedName::from_expr(&decorator.expression))
            .any(|name| name.segments().last() == Some(&"staticmethod"));
        let parameter_list = &function.parameters;
        let has_receiver = is_method
            && !is_static
            && parameter_list.posonlyargs.len() + parameter_list.args.len() > 0;
        let iter_parameters = || parameter_list.iter().skip(has_receiver.into());
        // Checkers supply `-> None` here.
        let is_implied = is_method
            && matches!(function.name.as_str(), "__init__" | "__init_subclass__")
            && iter_parameters().any(|parameter| parameter.annotation().is_some());
        let return_counts =
            if is_implied { TYPED } else { self.classify_annotation(function.returns.as_deref()) };
        let get_stars = |parameter: AnyParameterRef| match parameter.is_variadic() {
            false => "",
            true if parameter_list.kwarg.as_deref() == Some(parameter.as_parameter()) => "**",
            true => "*",
        };
        let parameters = iter_parameters().map(|parameter| {
            (
                get_stars(parameter),
                parameter.name().as_str(),
                self.classify_annotation(parameter.annotation()),
            )
        });
        let slots = Vec::from_iter(parameters.chain([("", "return", return_counts)]));
        let missing = slots.iter().filter(|(.., counts)| *counts == MISSING);
        FunctionCoverage {
            name: format!("{}{}", scope.prefix, function.name),
            offset: function.name.start().to_usize(),
            is_nested: scope.is_in_function,
            counts: slots.iter().map(|(.., counts)| *counts).sum(),
            missing_slots: missing.map(|(stars, name, _)| format!("{stars}{name}")).collect(),
        }
    }

    fn classify_annotation(&self, annotation: Option<&Expr>) -> CoverageCounts {
        let annotation_text = match annotation {
            None => return MISSING,
            Some(Expr::StringLiteral(quoted)) => quoted.value.to_str().trim(),
            Some(other) => &self.text[other.range()],
        };
        self.non_types.get(annotation_text).copied().unwrap_or(TYPED)
    }
}
