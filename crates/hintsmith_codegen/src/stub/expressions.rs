//! Renders source expressions: annotations, bases, decorators and simple values.

use itertools::Itertools;

use super::items::{Item, Line};
use super::{Writer, is_builtin};
use hintsmith_python::syntax::{Field, Kind, Node, Tree};

/// typeshed's limits for a default value.
pub const MAX_STRING_BYTES: usize = 50;
const MAX_NUMBER_BYTES: usize = 10;
/// Their first argument is a name, and the others are types.
const TYPE_VARIABLE_FACTORIES: &[&str] =
    &["TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypeAliasType"];

impl Writer<'_> {
    /// Renders `node` on one line.
    pub(super) fn render_expression(&mut self, node: Node) -> String {
        self.render_node(node, false)
    }

    /// Renders `node` on one line, with forward references unquoted.
    pub(super) fn render_annotation(&mut self, node: Node) -> String {
        // tree-sitter has other node kinds for an annotation than for the same expression.
        self.render_quoted_annotation(node.text()).unwrap_or_else(|| self.render_node(node, true))
    }

    /// Renders a type from a string or a type comment.
    pub(super) fn render_quoted_annotation(&mut self, text: &str) -> Option<String> {
        let text = format!("({text})");
        let tree = Tree::parse(&text);
        Some(self.render_node(tree.get_expression()?, true))
    }

    pub(super) fn render_node(&mut self, node: Node, is_type: bool) -> String {
        if is_type && self.is_union(node) {
            return self.render_union(node);
        }
        let text = node.text();
        match node.kind() {
            Kind::Identifier if node.get_role() == Field::Name => return text.to_owned(),
            Kind::Identifier if node.get_role() == Field::Attribute => {
                self.add_references(&format!(".{text}"));
                return text.to_owned();
            }
            Kind::Identifier | Kind::Attribute
                if let Some(name) = self.replace_deprecated_name(node) =>
            {
                return name;
            }
            Kind::Identifier => return self.get_unshadowed_name(&self.privatize_names(text)),
            Kind::String => {
                let content = node.get_string_content().unwrap_or_default();
                if let Some(unquoted) =
                    is_type.then(|| self.render_quoted_annotation(content)).flatten()
                {
                    return unquoted;
                }
                // As in `TypeVar("T")`.
                let is_argument =
                    matches!(node.parent().kind(), Kind::ArgumentList | Kind::KeywordArgument);
                let text = if is_argument { self.privatize_names(text) } else { text.to_owned() };
                self.add_references(&text);
                return text.replace("\r\n", "\n");
            }
            _ => {}
        }
        let subscripted = if node.kind() == Kind::TypeParameter { node.parent() } else { node };
        let type_count = match subscripted.get_last_name() {
            _ if node.kind() == Kind::Call => 0,
            _ if node.kind() == Kind::GenericType => usize::MAX,
            "Literal" => 0,
            "Annotated" => 1 + usize::from(node.kind() == Kind::Subscript),
            _ => usize::MAX,
        };
        let is_type_factory = node.kind() == Kind::ArgumentList
            && TYPE_VARIABLE_FACTORIES.contains(&node.parent().get_last_name());
        let (mut result, mut offset) = (String::new(), 0);
        for (index, child) in node.children().enumerate() {
            result += &normalize_punctuation(&text[offset..child.start() - node.start()], node);
            let is_type = (is_type && index < type_count) || (is_type_factory && index > 0);
            result += &self.render_node(child, is_type);
            offset = child.end() - node.start();
        }
        result + &normalize_punctuation(&text[offset..], node)
    }

    /// The module-level `name`, or an alias of it if an instance attribute shadows it.
    fn get_unshadowed_name(&mut self, name: &str) -> String {
        self.add_references(name);
        if !self.renderer.resolver.shadowed.contains(&name) {
            return name.to_owned();
        }
        // mypy does not allow a subscript on an assigned alias of `type`.
        if is_builtin(name) && !self.module_index.scopes.has_global(name) {
            return self.import_stdlib("builtins", name);
        }
        let alias = format!("_{name}_");
        if !self.has_helper(&alias) {
            let (text, references) = (format!("{alias} = {name}"), vec![name.to_owned()]);
            let line = Line { text, references, ..Line::default() };
            self.helpers.push(Item::new_definition(&alias, false, vec![line]));
        }
        self.add_references(&alias);
        alias
    }

    /// The source text of a simple value, otherwise `...`.
    pub(super) fn render_value(&mut self, node: Node) -> String {
        if is_simple(node) { node.text().to_owned() } else { "...".into() }
    }
}

pub fn is_simple(node: Node) -> bool {
    let text = node.text();
    match node.kind() {
        Kind::None | Kind::True | Kind::False | Kind::Ellipsis => true,
        Kind::Integer => text.len() <= MAX_NUMBER_BYTES,
        Kind::Float => {
            // The limit applies to Python's `repr`, which has two digits in an exponent.
            let value = text.replace('_', "").parse::<f64>();
            let repr = value.map_or(text.to_owned(), |value| format!("{value:?}"));
            text.len().max(repr.len() + 2 * usize::from(repr.contains('e'))) <= MAX_NUMBER_BYTES
        }
        Kind::UnaryOperator => {
            node.field(Field::Argument).is_some_and(|operand| {
                matches!(operand.kind(), Kind::Integer | Kind::Float) && is_simple(operand)
            }) && text.starts_with('-')
                && !text.contains('\n')
        }
        Kind::String => {
            let prefix = text.split(['"', '\'']).next().unwrap_or_default();
            text.len() <= MAX_STRING_BYTES + 2
                && !text.contains('\n')
                && !prefix.contains(['f', 'F', 't', 'T'])
        }
        Kind::Tuple => text == "()",
        _ => false,
    }
}

/// Whether `node` is a name or a dotted name.
pub fn is_path(node: Node) -> bool {
    node.kind() == Kind::Identifier
        || (node.kind() == Kind::Attribute && node.get_first_child().is_some_and(is_path))
}

/// The text after `# type:` in `text`, except for `ignore` comments.
pub fn find_type_comment(text: &str) -> Option<&str> {
    let mut comments = text.lines().flat_map(|line| line.split('#').skip(1));
    comments.find_map(|comment| {
        Some(comment.trim().strip_prefix("type:")?.trim())
            .filter(|text| !text.starts_with("ignore"))
    })
}

/// The text between the children of `node`, without comments and line breaks.
fn normalize_punctuation(text: &str, node: Node) -> String {
    if !text.contains('\n') {
        return text.to_owned();
    }
    let code = text.lines().map(|line| line.split(['#', '\\']).next().unwrap_or_default());
    let mut text =
        format!(" {} ", code.flat_map(str::split_whitespace).join(" ")).replace("  ", " ");
    for bracket in ["(", "[", "{", ")", "]", "}"] {
        text =
            text.replace(&format!(" {bracket}"), bracket).replace(&format!("{bracket} "), bracket);
    }
    let text = text.replace(" ,", ",").replace(",]", "]").replace(",}", "}");
    if node.kind() == Kind::ArgumentList { text.replace(",)", ")") } else { text }
}
