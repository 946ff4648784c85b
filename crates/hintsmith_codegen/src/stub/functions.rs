//! Selects the definitions of a function that the stub declares.

use super::classes::ClassKind;
use super::decorators::ACCESSORS;
use super::items::{Content, Item, Line};
use super::special_methods::is_inherited_text_method;
use super::statements::Block;
use super::{LineSource, Writer};
use hintsmith_python::syntax::{Field, Kind, Node};

impl<'a> Writer<'a> {
    pub(super) fn write_function(&mut self, node: Node<'a>, block: &mut Block) {
        let Some(name) = node.field(Field::Name) else { return };
        let mut overloads = self.module_index.iter_bindings(name).map(Node::parent);
        let is_overload = node.has_decorator(&["overload"]);
        if !is_overload && overloads.any(|definition| definition.has_decorator(&["overload"])) {
            return;
        }
        let name = name.text();
        // An enum calls `__new__` to create its members, and then replaces it.
        if name == "__new__" && block.class.is_some_and(|(_, kind)| kind == ClassKind::Enum) {
            return;
        }
        // The assignment that wraps the method declares it.
        if node.get_wrapper_target().is_some_and(|target| target.text() == name) {
            return;
        }
        let accessor =
            node.get_decorators().find(|decorator| ACCESSORS.contains(&decorator.get_last_name()));
        let is_redundant = block.class.is_some()
            && is_inherited_text_method(name)
            && node.iter_parameters().count() == 1
            && node.field(Field::ReturnType).is_none_or(|returns| returns.text() == "str");
        let is_required = ((self.is_required(name, block) || self.overrides_library(node))
            && !is_redundant)
            || self.module_index.functions.iter().any(|function| {
                function.name == name
                    && self.module_index.get_node(function.node).has_decorator(&["abstractmethod"])
            });
        let previous = block.items.iter_mut().find_map(|item| match item {
            Item::Named { name: other, content: Content::Lines(lines), .. } if other == name => {
                Some(lines)
            }
            _ => None,
        });
        let is_property = |lines: &[Line]| {
            lines
                .iter()
                .any(|line| line.text == "@property" || line.text.ends_with("abstractproperty"))
        };
        match (previous, accessor) {
            // Checkers require overloads and property accessors to be adjacent.
            (Some(lines), _) if is_overload => lines.extend(self.render_function(node)),
            (Some(lines), Some(accessor))
                if is_property(lines) && accessor.get_last_name() != "getter" =>
            {
                lines.extend(self.render_function(node));
            }
            // An accessor of an inherited property, or of a property class that checkers lack.
            _ if accessor.is_some() || self.generator.opaque_functions.contains(&node.id) => {
                if block.try_define(name, true) {
                    let text = format!("{name}: {}", self.render_incomplete());
                    let line = self.finish_line(LineSource::Node(node.id), text);
                    block.items.push(Item::new_definition(name, is_required, vec![line]));
                }
            }
            _ => {
                if block.try_define(name, true) {
                    block.items.push(Item::new_definition(
                        name,
                        is_required,
                        self.render_function(node),
                    ));
                }
            }
        }
    }

    pub(super) fn is_defined_once(&self, definition: Node) -> bool {
        definition
            .field(Field::Name)
            .and_then(|name| self.module_index.find_single_binding(name))
            .is_some()
    }

    /// The `def` in this file that is the only binding of `name`.
    pub(super) fn find_definition(&self, name: Node) -> Option<Node<'a>> {
        Some(self.module_index.find_single_binding(name)?.parent())
            .filter(|definition| definition.kind() == Kind::FunctionDefinition)
    }
}
