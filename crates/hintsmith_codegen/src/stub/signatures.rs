//! Renders function signatures.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::decorators::get_context_manager_class;
use super::expressions::find_type_comment;
use super::items::Line;
use super::{LineSource, Writer};
use crate::annotation::render::remove_unshared_type_variables;
use crate::eligibility::slots::is_ignored;
use hintsmith_python::syntax::{Field, FunctionIndex, Kind, Node, Tree};
use hintsmith_python::types::Type;

pub struct Annotation {
    pub text: String,
    /// The slot if the type is inferred, and `None` if the source has it.
    pub slot: Option<usize>,
}

pub struct Parameter<'a> {
    /// With its stars. The separators `*` and `/` count as parameters.
    pub name: String,
    pub annotation: Option<Annotation>,
    pub default: Option<Node<'a>>,
}

pub struct Signature<'a> {
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
    pub returns: Option<Annotation>,
}

impl<'a> Writer<'a> {
    pub(super) fn render_function(&mut self, node: Node<'a>) -> Vec<Line> {
        self.render_signature(node, node.get_defined_name(), None)
    }

    /// Declares the function `node` as `name`. `wrapper` is the `classmethod` or `staticmethod`
    /// that an assignment to `name` calls.
    pub(super) fn render_signature(
        &mut self,
        node: Node<'a>,
        name: &'a str,
        wrapper: Option<&str>,
    ) -> Vec<Line> {
        let module_index = self.module_index;
        let Some(index) = module_index.get_function_index(node) else { return Vec::new() };
        let function = &module_index.functions[index];
        let mut lines = Vec::from_iter(
            wrapper.map(|wrapper| self.finish_line(LineSource::Synthetic, format!("@{wrapper}"))),
        );
        lines.extend(self.render_decorators(node));
        let has_receiver = self.class.is_some()
            && wrapper != Some("staticmethod")
            && node.get_decorators().all(|decorator| decorator.get_last_name() != "staticmethod");
        let Some(mut signature) = self.build_signature(node, index, name, has_receiver) else {
            return Vec::new();
        };
        let is_typed = signature.returns.is_some()
            || signature.parameters.iter().any(|parameter| parameter.annotation.is_some());
        // Without a body to show the `yield`, `async def` would mean a coroutine.
        if function.is_async && function.is_generator && signature.returns.is_none() {
            let ty = Type::new_generic("typing:AsyncGenerator", [Type::Unknown, Type::None]);
            let rendered = self.renderer.render_type(&ty, node);
            let text = rendered.and_then(|rendered| self.render_quoted_annotation(&rendered.text));
            signature.returns = text.map(|text| Annotation { text, slot: None });
        }
        self.apply_signature_rules(node, &mut signature, has_receiver);

        // The rules may have replaced types, so only the final ones count as references.
        (self.references, self.slots) = Default::default();
        let annotations = signature.parameters.iter().map(|parameter| &parameter.annotation);
        for Annotation { text, slot } in annotations.chain([&signature.returns]).flatten() {
            self.add_references(text);
            self.slots.extend(slot);
            self.texts.extend(slot.map(|slot| (slot, text.clone())));
        }
        let parameters = signature.parameters.iter().map(|parameter| {
            let (ty, equals) = match &parameter.annotation {
                Some(annotation) => (format!(": {}", annotation.text), " = "),
                None => (String::new(), "="),
            };
            let default =
                parameter.default.map(|value| equals.to_owned() + &self.render_value(value));
            format!("{}{ty}{}", parameter.name, default.unwrap_or_default())
        });
        let parameters = parameters.collect_vec();
        let keyword = if function.is_async && !function.is_generator { "async def" } else { "def" };
        let variables =
            node.field(Field::TypeParameters).map(|parameters| self.render_annotation(parameters));
        let head = format!("{keyword} {name}{}(", variables.unwrap_or_default());
        let returns = signature.returns.map(|annotation| format!(" -> {}", annotation.text));
        let tail = format!("){}: ...", returns.unwrap_or_default());
        // As in the interfaces of `zope.interface`.
        if has_receiver && parameters.is_empty() {
            self.ignore_codes.push("misc");
        }
        self.add_function_ignore_codes(node, function, is_typed);
        let line = self.finish_line(
            LineSource::Node(node.id),
            format!("{head}{}{tail}", parameters.join(", ")),
        );
        lines.push(Line { parts: Some((head, parameters, tail)), ..line });
        lines
    }

    fn build_signature(
        &mut self,
        node: Node<'a>,
        index: FunctionIndex,
        name: &'a str,
        has_receiver: bool,
    ) -> Option<Signature<'a>> {
        let module_index = self.module_index;
        let source = self.find_signature_source(node).unwrap_or(node);
        let (source_index, list) =
            (module_index.get_function_index(source)?, source.field(Field::Parameters)?);
        let function = &module_index.functions[index];
        let (types, return_slot) = (self.generator.types, function.get_return_slot());
        let parameter_slots = module_index.functions[source_index].parameters.clone();
        let inferred = types.range(parameter_slots.clone());
        let mut slots = inferred.chain(types.get_key_value(&return_slot)).collect_vec();
        let mut excluded =
            [self.find_inherited_generic_slots(function), self.find_converted_slots(function)]
                .concat();
        // A function that is the argument of a wrapper has a slot for what becomes its receiver.
        if has_receiver && module_index.functions[source_index].receiver.is_none() {
            excluded.extend(
                parameter_slots.take(1).filter(|&slot| !module_index.slots[slot].is_starred()),
            );
        }
        slots.retain(|(slot, _)| {
            !excluded.contains(slot) && (source == node || !is_ignored(module_index, node))
        });
        remove_unshared_type_variables(&mut slots);
        let is_known = |slot: usize| slots.iter().any(|(known, _)| **known == slot);
        let mut comments = self.parse_type_comments(source, list, source_index);
        let mut render_slot = |writer: &mut Self, written: Option<Node>, slot: Option<usize>| {
            let written = written.map(|annotation| writer.render_annotation(annotation));
            if let Some(text) = written.or_else(|| comments.remove(&slot?)) {
                return Some(Annotation { text, slot: None });
            }
            let text = writer.render_inferred(slot.filter(|&slot| is_known(slot))?, node)?;
            Some(Annotation { text, slot })
        };
        self.is_in_parameter = true;
        let parameters = list.children().map(|parameter| {
            let name = parameter.find_identifier().unwrap_or(parameter);
            let stars = parameter.text()[..name.start() - parameter.start()].trim();
            let (written, slot) =
                (parameter.field(Field::Type), module_index.get_slot_index(name.id));
            Parameter {
                name: format!("{stars}{}", name.text()),
                annotation: render_slot(self, written, slot),
                default: parameter.field(Field::Value),
            }
        });
        let parameters = parameters.collect();
        self.is_in_parameter = false;
        let written = node.field(Field::ReturnType);
        let returns = match get_context_manager_class(node) {
            Some(manager) => {
                let slot = Some(return_slot).filter(|&slot| is_known(slot));
                Some(Annotation { text: self.render_context_manager(manager, node, slot), slot })
            }
            None => render_slot(self, written, Some(return_slot)),
        };
        Some(Signature { name, parameters, returns })
    }

    /// The types of `# type: (int) -> str`, and of such comments on single parameters.
    fn parse_type_comments(
        &mut self,
        node: Node,
        list: Node,
        index: FunctionIndex,
    ) -> BTreeMap<usize, String> {
        let (module_index, mut types) = (self.module_index, BTreeMap::new());
        let (function, tree) = (&module_index.functions[index], &module_index.tree);
        for (parameter, next) in
            list.children().zip(list.children().skip(1).map(Node::start).chain([list.end()]))
        {
            let name = parameter.find_identifier();
            let comment = find_type_comment(&tree.text[parameter.end()..next]);
            let ty = comment.and_then(|comment| self.render_quoted_annotation(comment));
            types.extend(name.and_then(|name| module_index.get_slot_index(name.id)).zip(ty));
        }
        let body =
            node.field(Field::Body).and_then(Node::get_first_child).map_or(list.end(), Node::start);
        let comment = find_type_comment(&tree.text[list.end()..body]);
        if let Some((parameters, returns)) = comment.and_then(|text| text.rsplit_once("->")) {
            types.extend(
                self.render_quoted_annotation(returns).map(|ty| (function.get_return_slot(), ty)),
            );
            let call = format!("f{}", parameters.replace('*', ""));
            let parsed = Tree::parse(&call);
            let call = parsed.root().descendants().find(|child| child.kind() == Kind::Call);
            let arguments = call.into_iter().flat_map(Node::get_arguments).collect_vec();
            // Match from the end, since the comment may omit the receiver.
            for (slot, ty) in function.parameters.clone().rev().zip(arguments.into_iter().rev()) {
                if ty.kind() != Kind::Ellipsis {
                    types.insert(slot, self.render_annotation(ty));
                }
            }
        }
        types
    }
}
