//! Declares calls of `namedtuple`, `NamedTuple` and `TypedDict` as classes.

use itertools::Itertools;
use ruff_python_stdlib::identifiers::is_identifier;

use super::items::{Content, Item};
use super::{LineSource, Writer};
use hintsmith_python::syntax::{Class, Field, Kind, Node};

/// The name of a field, and its type if it has one.
type RecordField<'a> = (&'a str, Option<Node<'a>>);

impl<'a> Writer<'a> {
    /// `None` unless `call` creates a record whose fields a class body can declare.
    pub(super) fn render_record(&mut self, name: &str, call: Node<'a>) -> Option<Content> {
        let factory = call.field(Field::Function)?;
        let is_tuple = matches!(factory.get_last_name(), "namedtuple" | "NamedTuple");
        if !is_tuple && factory.get_last_name() != "TypedDict" {
            return None;
        }
        let argument = call.get_keyword_argument("field_names").or(call.get_argument(1))?;
        let fields = self.evaluate_fields(argument)?;
        let defaults = match call.get_keyword_argument("defaults") {
            Some(defaults) => self.list_elements(defaults)?,
            None => Vec::new(),
        };
        let first_default = fields.len().checked_sub(defaults.len())?;
        let is_declarable = |(field, _): &RecordField| {
            is_identifier(field) && !field.starts_with(if is_tuple { "_" } else { "__" })
        };
        if !fields.iter().all(is_declarable) || !fields.iter().map(|field| field.0).all_unique() {
            return None;
        }
        let mut base = match factory.get_last_name() {
            "namedtuple" => self.import_stdlib("typing", "NamedTuple"),
            _ => self.render_expression(factory),
        };
        if let Some(total) = call.get_keyword_argument("total") {
            base = format!("{base}, total={}", self.render_expression(total));
        }
        let header = self.finish_line(LineSource::Node(call.id), format!("class {name}({base}):"));
        let names = fields.iter().map(|field| field.0).collect();
        let previous = std::mem::replace(&mut self.renderer.resolver.shadowed, names);
        let members = fields.iter().enumerate().map(|(index, &(field, annotation))| {
            let ty = match annotation {
                Some(annotation) => self.render_annotation(annotation),
                None => self.render_incomplete(),
            };
            if is_tuple && annotation.is_some() && matches!(field, "count" | "index") {
                self.ignore_codes.push("assignment");
            }
            let default = index.checked_sub(first_default).map(|index| defaults[index]);
            let default = default.map(|value| format!(" = {}", self.render_value(value)));
            let text = format!("{field}: {ty}{}", default.unwrap_or_default());
            let line = self.finish_line(LineSource::Node(annotation.unwrap_or(argument).id), text);
            Item::new_definition(field, true, vec![line])
        });
        let members = members.collect();
        self.renderer.resolver.shadowed = previous;
        Some(Content::Class(vec![header], members))
    }

    /// Declares the base in `class Point(namedtuple(...))` as a private class, and returns its name.
    pub(super) fn render_record_base(&mut self, class: &Class, call: Node<'a>) -> Option<String> {
        let mut name = format!("_{}Base", class.path.replace('.', "").trim_start_matches('_'));
        while self.module_index.scopes.has_global(&name) || self.has_helper(&name) {
            name.push('_');
        }
        let (references, outer_class) = (std::mem::take(&mut self.references), self.class.take());
        let mut content = self.render_record(&name, call);
        if let Some(Content::Class(lines, _)) = &mut content {
            let text = format!("@{}", self.import_stdlib("typing", "type_check_only"));
            lines.insert(0, self.finish_line(LineSource::Synthetic, text));
        }
        (self.references, self.class) = (references, outer_class);
        self.helpers.push(Item::Named {
            name: name.clone(),
            is_required: false,
            content: content?,
        });
        self.add_references(&name);
        Some(name)
    }

    /// The value of `node` if it is a constant of the module, and otherwise `node`.
    fn resolve_constant(&self, node: Node<'a>) -> Node<'a> {
        self.module_index
            .find_single_binding(node)
            .and_then(Node::get_assigned_value)
            .unwrap_or(node)
    }

    fn list_elements(&self, node: Node<'a>) -> Option<Vec<Node<'a>>> {
        let node = self.resolve_constant(node);
        let is_literal = matches!(
            node.kind(),
            Kind::List | Kind::Tuple | Kind::ExpressionList | Kind::Dictionary
        );
        (is_literal && node.children().all(|child| !child.kind().is_splat()))
            .then(|| node.children().collect())
    }

    fn evaluate_fields(&self, node: Node<'a>) -> Option<Vec<RecordField<'a>>> {
        let node = self.resolve_constant(node);
        let strings = match node.kind() {
            Kind::String => vec![node],
            Kind::ConcatenatedString => node.children().collect(),
            // `"x y".split()`
            Kind::Call if node.get_last_name() == "split" => {
                return self.evaluate_fields(node.field(Field::Function)?.get_first_child()?);
            }
            _ => {
                let fields = self.list_elements(node)?.into_iter().map(|element| {
                    match element.children().collect_tuple() {
                        Some((name, ty)) => Some((name.get_string_content()?, Some(ty))),
                        None => Some((element.get_string_content()?, None)),
                    }
                });
                return fields.collect();
            }
        };
        let contents: Vec<&str> =
            strings.into_iter().map(Node::get_string_content).collect::<Option<_>>()?;
        let names =
            contents.into_iter().flat_map(|text| text.split([',', ' ', '\t', '\r', '\n', '\\']));
        Some(names.filter(|name| !name.is_empty()).map(|name| (name, None)).collect())
    }
}
