//! Declares `classmethod(f)`, `staticmethod(f)` and `property(f, g)` as decorated methods.

use super::items::Line;
use super::{LineSource, Writer};
use hintsmith_python::syntax::{Field, Kind, Node};

impl<'a> Writer<'a> {
    /// `None` unless the value of `target` is one of these calls, or an alias of such a method.
    pub(super) fn render_wrapped_method(&mut self, target: Node<'a>) -> Option<Vec<Line>> {
        let mut call = target.get_assigned_value()?;
        if call.kind() == Kind::Identifier {
            let binding = self.find_preceding_binding(call)?;
            let definition = binding.parent();
            if definition.has_decorator(&["classmethod", "staticmethod"])
                && definition.get_wrapper_target().is_none()
                && !definition.has_decorator(&["overload"])
                && self.is_defined_once(definition)
            {
                return Some(self.render_signature(definition, target.text(), None));
            }
            call = binding.get_assigned_value()?;
        }
        let callee = self.resolve_symbol(call.field(Field::Function)?)?;
        match callee.get_name()?.as_str().strip_prefix("builtins:")? {
            "property" => Some(self.render_property(target, call)),
            wrapper @ ("classmethod" | "staticmethod") => {
                let function = self.find_preceding_definition(call.get_argument(0)?)?;
                Some(self.render_signature(function, target.text(), Some(wrapper)))
            }
            _ => None,
        }
    }

    fn find_preceding_definition(&self, name: Node) -> Option<Node<'a>> {
        let definition = self.find_preceding_binding(name)?.parent();
        (definition.kind() == Kind::FunctionDefinition).then_some(definition)
    }

    /// The last binding of `name` before the statement that reads it.
    fn find_preceding_binding(&self, name: Node) -> Option<Node<'a>> {
        let start = name.get_statement()?.start();
        let (scopes, module_index) = (&self.module_index.scopes, self.module_index);
        // In `f = staticmethod(f)`, a name that the class has not bound yet is a global.
        let symbols = [scopes.get_symbol(name), scopes.get_global(name.text())];
        symbols.into_iter().flatten().find_map(|symbol| {
            let mut bindings = symbol.bindings.iter().map(|&id| module_index.get_node(id));
            bindings.rfind(|binding| binding.start() < start)
        })
    }

    /// The written or inferred type of a slot of `function`.
    fn render_slot_type(&mut self, function: Node, slot: usize) -> Option<String> {
        match self.module_index.slots[slot].annotation {
            Some(id) => Some(self.render_annotation(self.module_index.get_node(id))),
            None => self.render_inferred(slot, function),
        }
    }

    fn render_property(&mut self, target: Node<'a>, call: Node<'a>) -> Vec<Line> {
        let (module_index, name) = (self.module_index, target.text());
        let mut lines = vec![self.finish_line(LineSource::Synthetic, "@property".into())];
        for (position, keyword) in ["fget", "fset", "fdel"].into_iter().enumerate() {
            let argument = (call.get_arguments().filter(|node| node.get_keyword().is_none()))
                .nth(position)
                .or(call.get_keyword_argument(keyword))
                .filter(|argument| argument.kind() != Kind::None);
            let definition = argument.and_then(|argument| self.find_preceding_definition(argument));
            let function = definition.and_then(|node| {
                Some((node, &module_index.functions[module_index.get_function_index(node)?]))
            });
            let (source, text) = match (keyword, argument) {
                ("fget", _) => {
                    let ty = function.and_then(|(node, function)| {
                        self.render_slot_type(node, function.get_return_slot())
                    });
                    let returns = ty.map(|ty| format!(" -> {ty}")).unwrap_or_default();
                    (target, format!("def {name}(self){returns}: ..."))
                }
                (_, None) => continue,
                ("fset", Some(argument)) => {
                    lines.push(self.finish_line(LineSource::Synthetic, format!("@{name}.setter")));
                    self.is_in_parameter = true;
                    let ty = function.and_then(|(node, _)| {
                        let value = node.iter_parameters().nth(1)?;
                        self.render_slot_type(node, module_index.get_slot_index(value.name.id)?)
                    });
                    self.is_in_parameter = false;
                    let ty = ty.map(|ty| format!(": {ty}")).unwrap_or_default();
                    (argument, format!("def {name}(self, value{ty}) -> None: ..."))
                }
                (_, Some(argument)) => {
                    lines.push(self.finish_line(LineSource::Synthetic, format!("@{name}.deleter")));
                    (argument, format!("def {name}(self) -> None: ..."))
                }
            };
            lines.push(self.finish_line(LineSource::Node(source.id), text));
        }
        lines
    }
}
