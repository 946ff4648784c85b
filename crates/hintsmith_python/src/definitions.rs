//! Summarizes a file's functions and variables with Ruff's parser, for the texts that are only
//! compared or counted. `syntax` is several times slower.

mod fingerprints;
mod matching;

use ruff_python_ast::helpers::{ReturnStatementVisitor, is_docstring_stmt, map_callable};
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{Expr, ModModule, PySourceType, Stmt, StmtClassDef, StmtFunctionDef};
use ruff_python_parser::{Parsed, parse_unchecked_source};
use ruff_text_size::{Ranged, TextRange};
use rustc_hash::FxHashMap;

pub use matching::{DefinitionChange, DefinitionChanges, compare_definitions};

use crate::syntax::exceeds_max_depth;

/// The variables of their subclasses are fields, for which an annotation is not optional.
const RECORD_BASES: &[&str] =
    &["BaseModel", "BaseSettings", "NamedTuple", "Protocol", "SQLModel", "Struct"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    #[default]
    Function,
    /// A function inside another, also as a method of a local class.
    NestedFunction,
    ModuleVariable,
    ClassVariable,
    /// A variable of a decorated class, or of a subclass of one of `RECORD_BASES`.
    Field,
    /// A variable that is first assigned through `self`.
    Attribute,
}

#[derive(Default)]
pub struct Definition<'a> {
    pub kind: DefinitionKind,
    pub name: &'a str,
    /// Such as `Shelf.describe`.
    pub path: String,
    /// Of a function's name, or of the target of a variable's first assignment.
    pub offset: usize,
    /// Whether the return or the variable is annotated.
    pub has_annotation: bool,
    /// The last name of each decorator.
    pub decorators: Vec<&'a str>,
    /// Whether the function has an implementation, and can return only `None`.
    pub returns_none: bool,
    /// Whether the variable's first value is `None` or an empty container.
    pub has_empty_value: Option<bool>,
    /// With the receiver.
    parameters: Vec<Parameter<'a>>,
    has_receiver: bool,
    is_async: bool,
    /// A function's body without its docstring, or the class or module of a variable.
    body: TextRange,
}

struct Parameter<'a> {
    name: &'a str,
    /// 0 for positional-only, up to 4 for `**kwargs`.
    kind_index: usize,
    /// `None` without a default.
    is_default_none: Option<bool>,
    has_annotation: bool,
}

impl Definition<'_> {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, DefinitionKind::Function | DefinitionKind::NestedFunction)
    }

    pub fn is_dunder(&self) -> bool {
        self.name.starts_with("__") && self.name.ends_with("__")
    }

    /// Whether there is a parameter other than the receiver.
    pub fn has_parameters(&self) -> bool {
        !self.get_explicit_parameters().is_empty()
    }

    pub fn has_annotated_parameter(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.has_annotation)
    }

    fn get_explicit_parameters(&self) -> &[Parameter<'_>] {
        &self.parameters[usize::from(self.has_receiver)..]
    }
}

/// The functions, and the variables that are not local, in ascending order of `offset`.
pub fn list_definitions(text: &str) -> Vec<Definition<'_>> {
    collect_definitions(text, &parse_text(text))
}

/// The parser recovers from syntax errors.
fn parse_text(text: &str) -> Parsed<ModModule> {
    parse_unchecked_source(if exceeds_max_depth(text) { "" } else { text }, PySourceType::Python)
}

fn collect_definitions<'a>(text: &'a str, parsed: &Parsed<ModModule>) -> Vec<Definition<'a>> {
    let variable_kind = Some(DefinitionKind::ModuleVariable);
    let scope = Scope { range: parsed.syntax().range, variable_kind, ..Scope::default() };
    let mut collector =
        Collector { text, scope, definitions: Vec::new(), variables: FxHashMap::default() };
    collector.visit_body(parsed.suite());
    collector.definitions
}

#[derive(Clone, Default)]
struct Scope<'a> {
    /// The path of the class or function, with a final dot.
    prefix: String,
    range: TextRange,
    /// `None` in a function.
    variable_kind: Option<DefinitionKind>,
    is_local: bool,
    /// The name of the innermost method's receiver, and the prefix and range of its class.
    receiver: Option<(&'a str, String, TextRange)>,
}

struct Collector<'a> {
    text: &'a str,
    scope: Scope<'a>,
    definitions: Vec<Definition<'a>>,
    /// Indexes into `definitions`, by the range of the class or module and by name.
    variables: FxHashMap<(TextRange, &'a str), usize>,
}

impl StatementVisitor<'_> for Collector<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let inner_scope = match statement {
            Stmt::FunctionDef(function) => self.add_function(function),
            Stmt::ClassDef(class) => self.create_class_scope(class),
            Stmt::Assign(assignment) => {
                for target in &assignment.targets {
                    self.add_variable(target, Some(&assignment.value), false);
                }
                return;
            }
            Stmt::AnnAssign(assignment) => {
                return self.add_variable(&assignment.target, assignment.value.as_deref(), true);
            }
            _ => return walk_stmt(self, statement),
        };
        let outer_scope = std::mem::replace(&mut self.scope, inner_scope);
        walk_stmt(self, statement);
        self.scope = outer_scope;
    }
}

impl<'a> Collector<'a> {
    fn get_last_name(&self, expression: &Expr) -> &'a str {
        match map_callable(expression) {
            Expr::Attribute(attribute) => &self.text[attribute.attr.range],
            other => &self.text[other.range()],
        }
    }

    fn create_class_scope(&self, class: &StmtClassDef) -> Scope<'a> {
        let is_record = !class.decorator_list.is_empty()
            || class.bases().iter().any(|base| RECORD_BASES.contains(&self.get_last_name(base)));
        let kind = if is_record { DefinitionKind::Field } else { DefinitionKind::ClassVariable };
        Scope {
            prefix: format!("{}{}.", self.scope.prefix, class.name),
            range: class.range,
            variable_kind: Some(kind),
            ..self.scope.clone()
        }
    }

    /// Returns the scope of the function's body.
    fn add_function(&mut self, function: &StmtFunctionDef) -> Scope<'a> {
        let (text, scope, list) = (self.text, &self.scope, &function.parameters);
        let positional_count = list.posonlyargs.len() + list.args.len();
        let kind_counts = [
            list.posonlyargs.len(),
            list.args.len(),
            list.vararg.iter().len(),
            list.kwonlyargs.len(),
            list.kwarg.iter().len(),
        ];
        let kind_indexes =
            (0..kind_counts.len()).flat_map(|index| std::iter::repeat_n(index, kind_counts[index]));
        let parameters =
            Vec::from_iter(list.iter().zip(kind_indexes).map(|(parameter, kind_index)| {
                Parameter {
                    name: &text[parameter.name().range],
                    kind_index,
                    is_default_none: parameter.default().map(Expr::is_none_literal_expr),
                    has_annotation: parameter.annotation().is_some(),
                }
            }));
        let decorators = function.decorator_list.iter();
        let decorators =
            Vec::from_iter(decorators.map(|node| self.get_last_name(&node.expression)));
        let is_method = matches!(
            scope.variable_kind,
            Some(DefinitionKind::ClassVariable | DefinitionKind::Field)
        );
        let has_receiver =
            is_method && positional_count > 0 && !decorators.contains(&"staticmethod");
        let has_docstring = function.body.first().is_some_and(is_docstring_stmt);
        let statements = &function.body[usize::from(has_docstring)..];
        let body_start = statements.first().map_or(function.end(), Ranged::start);
        let name = &text[function.name.range];
        let path = format!("{}{name}", scope.prefix);
        let receiver =
            has_receiver.then(|| (parameters[0].name, scope.prefix.clone(), scope.range));
        let inner_scope = Scope {
            prefix: format!("{path}."),
            range: function.range,
            variable_kind: None,
            is_local: true,
            receiver: receiver.or_else(|| scope.receiver.clone()),
        };
        self.definitions.push(Definition {
            kind: match scope.is_local {
                true => DefinitionKind::NestedFunction,
                false => DefinitionKind::Function,
            },
            name,
            path,
            offset: function.name.start().to_usize(),
            has_annotation: function.returns.is_some(),
            returns_none: name == "__init__"
                || (!decorators.contains(&"abstractmethod") && returns_only_none(statements)),
            decorators,
            has_empty_value: None,
            parameters,
            has_receiver,
            is_async: function.is_async,
            body: TextRange::new(body_start.min(function.end()), function.end()),
        });
        inner_scope
    }

    fn add_variable(&mut self, target: &Expr, value: Option<&Expr>, has_annotation: bool) {
        let (text, scope) = (self.text, &self.scope);
        let (kind, name, prefix, body) = match (target, scope.variable_kind, &scope.receiver) {
            (Expr::Name(name), Some(kind), _) => (kind, name.range, &scope.prefix, scope.range),
            (Expr::Attribute(attribute), _, Some((receiver, prefix, range)))
                if text[attribute.value.range()] == **receiver =>
            {
                (DefinitionKind::Attribute, attribute.attr.range, prefix, *range)
            }
            (Expr::Tuple(tuple), ..) => {
                return tuple.iter().for_each(|element| self.add_variable(element, None, false));
            }
            _ => return,
        };
        let (name, offset) = (&text[name], target.start().to_usize());
        let index = *self.variables.entry((body, name)).or_insert(self.definitions.len());
        if index == self.definitions.len() {
            let path = format!("{prefix}{name}");
            let variable = Definition { kind, name, path, offset, body, ..Definition::default() };
            self.definitions.push(variable);
        }
        let variable = &mut self.definitions[index];
        variable.has_annotation |= has_annotation;
        variable.has_empty_value = variable.has_empty_value.or(value.map(is_empty_value));
    }
}

/// False for a placeholder such as `...` or `raise NotImplementedError`.
fn returns_only_none(statements: &[Stmt]) -> bool {
    let mut visitor = ReturnStatementVisitor::default();
    visitor.visit_body(statements);
    let is_placeholder = match statements {
        [] | [Stmt::Raise(_)] => true,
        [Stmt::Expr(statement)] => statement.value.is_ellipsis_literal_expr(),
        _ => false,
    };
    let mut values = visitor.returns.iter().filter_map(|statement| statement.value.as_deref());
    !is_placeholder && !visitor.is_generator && values.all(Expr::is_none_literal_expr)
}

fn is_empty_value(value: &Expr) -> bool {
    match value {
        Expr::List(list) => list.is_empty(),
        Expr::Dict(dictionary) => dictionary.is_empty(),
        Expr::Call(call) => {
            let name = call.func.as_name_expr().map(|name| name.id.as_str());
            call.arguments.is_empty() && matches!(name, Some("dict" | "list" | "set"))
        }
        _ => value.is_none_literal_expr(),
    }
}
