//! The top-level definitions of a module, with the names that each binds and references.

use std::ops::Range;

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;
use rustc_hash::FxHashSet;

use hintsmith_python::static_regex;
use hintsmith_python::syntax::exceeds_max_depth;
use hintsmith_python::text::split_words;

static_regex! {
    TYPE_COMMENT = r"#\s*type:\s*(.*)";
}

#[derive(Default)]
pub struct ModuleSummary<'a> {
    /// At any depth.
    pub imports: Vec<Import<'a>>,
    /// The first has all statements but `def` and `class`, since they narrow each other's names.
    pub definitions: Vec<Definition<'a>>,
}

pub struct Import<'a> {
    pub source: ImportSource<'a>,
    /// The last component, or `*`.
    pub name: &'a str,
    pub alias: &'a str,
}

#[derive(Clone, Copy)]
pub enum ImportSource<'a> {
    /// The last component of the module after `from`.
    Module(&'a str),
    /// The number of dots in `from .. import name`.
    Ancestor(usize),
    /// `import name`.
    SearchPath,
}

#[derive(Default)]
pub struct Definition<'a> {
    /// Empty for the first definition.
    pub range: Range<usize>,
    pub bindings: Vec<&'a str>,
    /// Outside function bodies.
    pub references: References<'a>,
    /// The functions and methods that are in no other function.
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub range: Range<usize>,
    pub body: Range<usize>,
    /// Of the body.
    pub references: References<'a>,
    pub import_statements: Vec<Range<usize>>,
    /// Whether it or a nested function has an annotation.
    pub is_annotated: bool,
    pub assigns_attribute: bool,
    /// Whether it can determine the type of a module variable.
    pub assigns_global: bool,
    /// The body makes it an asynchronous generator, or may make it abstract.
    pub has_significant_body: bool,
}

#[derive(Default)]
pub struct References<'a> {
    /// Also the words in strings, which can be annotations.
    pub names: FxHashSet<&'a str>,
    pub attributes: FxHashSet<&'a str>,
    /// The names that are used other than before a dot.
    pub operands: FxHashSet<&'a str>,
}

impl<'a> ModuleSummary<'a> {
    pub fn from_text(text: &'a str) -> Self {
        let module = (!exceeds_max_depth(text)).then(|| ruff_python_parser::parse_module(text));
        let Some(Ok(module)) = module else {
            // Without a tree, any word may be bound, and may reference any module.
            let attributes = FxHashSet::from_iter(split_words(text));
            let bindings = Vec::from_iter(attributes.iter().copied());
            let references = References { attributes, ..References::default() };
            let definition = Definition { bindings, references, ..Definition::default() };
            return Self { imports: Vec::new(), definitions: vec![definition] };
        };
        let summary = Self { imports: Vec::new(), definitions: vec![Definition::default()] };
        let mut builder = Builder { text, summary, ..Builder::default() };
        for statement in module.suite() {
            builder.index = 0;
            if matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_)) {
                let definitions = &mut builder.summary.definitions;
                builder.index = definitions.len();
                definitions.push(Definition { range: statement.range().into(), ..<_>::default() });
            }
            builder.visit_stmt(statement);
        }
        builder.finish_summary()
    }
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    summary: ModuleSummary<'a>,
    /// Of the current definition.
    index: usize,
    class_depth: usize,
    /// The function whose body is being visited.
    function: Option<Function<'a>>,
    /// The first parameter of `function`.
    receiver: &'a str,
    is_async: bool,
    /// Module variables whose item types a later statement determines.
    empty_containers: Vec<&'a str>,
}

impl<'a> Builder<'a> {
    fn get_text(&self, node: impl Ranged) -> &'a str {
        &self.text[node.range()]
    }

    fn get_references(&mut self) -> &mut References<'a> {
        match &mut self.function {
            Some(function) => &mut function.references,
            None => &mut self.summary.definitions[self.index].references,
        }
    }

    fn is_module_scope(&self) -> bool {
        self.function.is_none() && self.class_depth == 0
    }

    fn add_binding(&mut self, name: impl Ranged) {
        if self.is_module_scope() {
            let name = self.get_text(name);
            self.summary.definitions[self.index].bindings.push(name);
        }
    }

    fn add_imports(&mut self, statement: &Stmt, source: ImportSource<'a>, names: &[ast::Alias]) {
        for entry in names {
            let name = get_last_component(self.get_text(&entry.name));
            let alias = entry.asname.as_ref().map_or(name, |alias| self.get_text(alias));
            self.summary.imports.push(Import { source, name, alias });
        }
        if let Some(function) = &mut self.function {
            function.import_statements.push(statement.range().into());
        }
    }

    fn visit_function(&mut self, node: &ast::StmtFunctionDef) {
        self.add_binding(&node.name);
        node.decorator_list.iter().for_each(|decorator| self.visit_decorator(decorator));
        node.type_params.iter().for_each(|parameters| self.visit_type_params(parameters));
        self.visit_parameters(&node.parameters);
        node.returns.iter().for_each(|annotation| self.visit_annotation(annotation));
        let (Some(first), Some(last)) = (node.body.first(), node.body.last()) else { return };
        let receiver = node.parameters.iter().next();
        self.receiver = receiver.map_or("", |parameter| self.get_text(parameter.name()));
        self.is_async = node.is_async;
        self.function = Some(Function {
            range: node.range.into(),
            body: first.start().into()..last.end().into(),
            is_annotated: is_annotated(node),
            has_significant_body: node.body.iter().all(is_placeholder),
            ..Function::default()
        });
        self.visit_body(&node.body);
        self.summary.definitions[self.index].functions.extend(self.function.take());
    }

    fn finish_summary(mut self) -> ModuleSummary<'a> {
        let comments = TYPE_COMMENT.captures_iter(self.text).filter_map(|captures| captures.get(1));
        let comments = comments.filter(|comment| !comment.as_str().starts_with("ignore"));
        let words = Vec::from_iter(comments.flat_map(|comment| split_words(comment.as_str())));
        for Definition { references, functions, .. } in &mut self.summary.definitions {
            // The tree has no comments, so a type comment counts for the whole module.
            references.names.extend(&words);
            references.attributes.extend(&words);
            for function in functions {
                function.is_annotated |= !words.is_empty();
                let names = &function.references.names;
                function.assigns_global |=
                    self.empty_containers.iter().any(|name| names.contains(name));
            }
        }
        self.summary
    }
}

impl<'tree> Visitor<'tree> for Builder<'_> {
    fn visit_stmt(&mut self, statement: &'tree Stmt) {
        match (statement, &mut self.function) {
            (Stmt::FunctionDef(node), None) => return self.visit_function(node),
            (Stmt::FunctionDef(node), Some(outer)) => outer.is_annotated |= is_annotated(node),
            (Stmt::Global(_), Some(function)) => function.assigns_global = true,
            (Stmt::ClassDef(node), _) => {
                self.add_binding(&node.name);
                self.class_depth += 1;
                walk_stmt(self, statement);
                self.class_depth -= 1;
                return;
            }
            (Stmt::Import(node), _) => {
                self.add_imports(statement, ImportSource::SearchPath, &node.names);
            }
            (Stmt::ImportFrom(node), _) => {
                let source = match &node.module {
                    Some(module) => ImportSource::Module(get_last_component(self.get_text(module))),
                    None => ImportSource::Ancestor(node.level as usize),
                };
                self.add_imports(statement, source, &node.names);
            }
            (Stmt::Expr(node), _) if node.value.is_string_literal_expr() => return,
            (Stmt::Assign(node), None) if self.class_depth == 0 => {
                let name = self.get_text(&node.targets[0]);
                if name == "__all__" {
                    return;
                }
                if is_empty_container(&node.value) {
                    let text = self.text;
                    let names = node.targets.iter().map(|target| &text[target.range()]);
                    self.empty_containers.extend(names);
                }
            }
            _ => {}
        }
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'tree Expr) {
        match expression {
            Expr::Name(node) => {
                let name = self.get_text(node);
                self.get_references().names.insert(name);
                self.get_references().operands.insert(name);
                if node.ctx.is_store() {
                    self.add_binding(node);
                }
            }
            Expr::Attribute(node) => {
                let (object, attribute) = (self.get_text(&*node.value), self.get_text(&node.attr));
                self.get_references().attributes.insert(attribute);
                if let Some(function) = &mut self.function {
                    function.assigns_attribute |=
                        node.ctx.is_store() && [self.receiver, "self"].contains(&object);
                }
                if node.value.is_name_expr() {
                    self.get_references().names.insert(object);
                    return;
                }
            }
            Expr::StringLiteral(node) => {
                let (text, references) = (self.get_text(node), self.get_references());
                references.names.extend(split_words(text));
                references.attributes.extend(split_words(text).filter(|_| text.contains('.')));
            }
            Expr::Yield(_) => {
                if let Some(function) = &mut self.function {
                    function.has_significant_body |= self.is_async;
                }
            }
            _ => {}
        }
        walk_expr(self, expression);
    }
}

fn get_last_component(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name).trim()
}

fn is_annotated(node: &ast::StmtFunctionDef) -> bool {
    node.returns.is_some() || node.parameters.iter().any(|entry| entry.annotation().is_some())
}

fn is_placeholder(statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(node) => node.value.is_literal_expr(),
        _ => matches!(statement, Stmt::Pass(_) | Stmt::Raise(_)),
    }
}

fn is_empty_container(value: &Expr) -> bool {
    match value {
        Expr::List(node) => node.is_empty(),
        Expr::Dict(node) => node.is_empty(),
        Expr::Call(node) => {
            let attribute = node.func.as_attribute_expr().map(|callee| callee.attr.as_str());
            let name = attribute.or(node.func.as_name_expr().map(|callee| callee.id.as_str()));
            matches!(name, Some("defaultdict"))
                || (node.arguments.is_empty()
                    && matches!(name, Some("list" | "dict" | "set" | "OrderedDict")))
        }
        _ => false,
    }
}
