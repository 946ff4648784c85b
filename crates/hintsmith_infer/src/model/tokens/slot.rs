//! The tokens of a slot: its names, and the syntax around its values and uses in its module.
//!
//! A token's text must never change, since stored models have its hash.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Token, TokenBag};
use crate::evidence::split_identifier;
use hintsmith_python::syntax::{
    Field, Function, Kind, ModuleIndex, Node, NodeId, ParameterKind, Slot, SlotKind,
};

const MAX_USES: usize = 10;
const MAX_CALLS: usize = 4;
const MAX_WORDS: usize = 12;

/// An index of one module, which its slots share.
pub struct SlotTokenizer {
    /// The accesses of each attribute name, in source order.
    attributes: FxHashMap<Box<str>, Vec<NodeId>>,
    /// The calls of each function or class name.
    calls: FxHashMap<Box<str>, Vec<NodeId>>,
}

/// The name of the slot at `index`, or the function's name if it is a return.
pub fn get_subject_name<'a>(module: &ModuleIndex<'a>, index: usize) -> &'a str {
    let slot = &module.slots[index];
    let function = slot.get_function().filter(|_| slot.is_return());
    function.map_or(slot.name, |function| module.functions[function].name)
}

impl SlotTokenizer {
    pub fn new(module: &ModuleIndex) -> Self {
        let (mut attributes, mut calls) = (FxHashMap::default(), FxHashMap::default());
        for node in module.tree.root().descendants() {
            let index: &mut FxHashMap<Box<str>, Vec<NodeId>> = match node.kind() {
                Kind::Attribute => &mut attributes,
                Kind::Call => &mut calls,
                _ => continue,
            };
            match index.get_mut(node.get_last_name()) {
                Some(nodes) => nodes.push(node.id),
                None => drop(index.insert(node.get_last_name().into(), vec![node.id])),
            }
        }
        Self { attributes, calls }
    }

    /// `module` must be the one that was indexed.
    pub fn tokenize_slot(&self, module: &ModuleIndex, index: usize) -> Vec<Token> {
        let (slot, entity) = (&module.slots[index], module.get_entity_node(index));
        let function = slot.get_function().map(|function| &module.functions[function]);
        let subject_name = get_subject_name(module, index);
        let mut bag = TokenBag::default();
        bag.add_name("name", subject_name);
        let letters = subject_name.trim_matches('_');
        bag.add_token(&["prefix", &letters[..letters.floor_char_boundary(4)]]);
        bag.add_token(&[
            "suffix",
            &letters[letters.ceil_char_boundary(letters.len().saturating_sub(4))..],
        ]);
        bag.kind = match slot.kind {
            _ if slot.is_starred() => "starred",
            SlotKind::Return { .. } if function.is_some_and(|function| function.is_generator) => {
                "generator"
            }
            SlotKind::Return { .. } => "return",
            SlotKind::Parameter { .. } => "parameter",
            SlotKind::Variable { .. } => "variable",
        };
        bag.add_token(&[]);
        bag.add_name("name", subject_name);
        if let Some(value) = slot.value.map(|id| module.get_node(id)) {
            bag.add_expression("value", value);
            bag.add_token(&["value", value.get_kind_name(), subject_name]);
            bag.add_token(&["value text", &value.text()[..value.text().floor_char_boundary(12)]]);
        }
        if let Some(class) = module.find_enclosing_class(entity).map(|class| &module.classes[class])
        {
            let class_word = split_identifier(class.name).pop().unwrap_or_default();
            bag.add_token(&["class", &class_word]);
            bag.add_token(&["class", &class_word, subject_name]);
            let bases = module.get_node(class.node).get_bases();
            bases.take(2).for_each(|base| bag.add_token(&["base", base.get_last_name()]));
        }
        match function {
            Some(function) => {
                add_signature(&mut bag, module, function, index);
                self.add_call_sites(&mut bag, module, function, index);
                if slot.is_return() {
                    self.add_results(&mut bag, module, entity);
                } else {
                    self.add_uses(
                        &mut bag,
                        module,
                        module.iter_reads(module.get_node(slot.anchor)),
                    );
                }
            }
            None if matches!(slot.kind, SlotKind::Variable { class: Some(_) }) => {
                self.add_uses(&mut bag, module, self.iter_accesses(module, entity, slot.name));
            }
            None => {
                self.add_uses(&mut bag, module, module.iter_reads(module.get_node(slot.anchor)))
            }
        }
        extract_docstring_words(entity, slot)
            .iter()
            .for_each(|word| bag.add_token(&["described", word]));
        bag.kind = "";
        let packages = module.imports.iter().map(|import| import.get_package());
        let distinctive = packages.filter(|package| {
            !matches!(*package, "" | "typing" | "__future__" | "typing_extensions" | "collections")
        });
        distinctive.unique().take(MAX_WORDS).for_each(|package| bag.add_token(&["reach", package]));
        bag.into_tokens()
    }

    /// The accesses of the attribute `name` in the class that contains `node`.
    fn iter_accesses<'a>(
        &'a self,
        module: &'a ModuleIndex,
        node: Node,
        name: &str,
    ) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let class = module
            .find_enclosing_class(node)
            .map(|class| module.get_node(module.classes[class].node));
        let ids = self.attributes.get(name).map_or(&[][..], Vec::as_slice);
        let start = ids.partition_point(|&id| class.is_some_and(|class| id < class.id));
        let accesses = ids[start..].iter().map(|&id| module.get_node(id));
        accesses
            .take_while(move |&access| class.is_some_and(|class| class.contains(access)))
            .take(MAX_USES)
    }

    /// Also follows the value to the attribute that stores it, and to the variable of a loop.
    fn add_uses<'a>(
        &self,
        bag: &mut TokenBag,
        module: &ModuleIndex,
        uses: impl Iterator<Item = Node<'a>>,
    ) {
        for node in uses.take(MAX_USES) {
            bag.add_use_context(node);
            if let Some(value) = node.get_assigned_value() {
                bag.add_expression("assigned", value);
            }
            if let Some((method, call)) = node.get_method_call() {
                let argument = call.get_argument(0).map_or("", Node::get_kind_name);
                bag.add_token(&["method call", method, argument]);
            }
            node.get_stored_values()
                .into_iter()
                .for_each(|value| bag.add_expression("inserted", value));
            let Some(target) =
                node.parent().field(Field::Left).filter(|_| node.get_role() == Field::Right)
            else {
                continue;
            };
            match (node.parent().kind(), target.kind()) {
                (Kind::Assignment, Kind::Attribute) => {
                    bag.add_token(&["stored as", target.get_last_name().trim_matches('_')]);
                    let accesses = self.iter_accesses(module, node, target.get_last_name());
                    accesses
                        .filter(|&access| access != target)
                        .for_each(|access| bag.add_use_context(access));
                }
                (Kind::ForStatement | Kind::ForInClause, _) => {
                    bag.add_expression("element", target);
                    for read in module.iter_reads(target).take(MAX_CALLS) {
                        bag.add_token(&[
                            "element use",
                            read.parent().get_kind_name(),
                            read.parent().get_last_name(),
                        ]);
                    }
                }
                _ => {}
            }
        }
    }

    fn add_results(&self, bag: &mut TokenBag, module: &ModuleIndex, function: Node) {
        bag.add_token(&[
            "last statement",
            function.iter_body().last().map_or("", Node::get_kind_name),
        ]);
        let exits = function
            .iter_scope_nodes()
            .filter(|node| matches!(node.kind(), Kind::ReturnStatement | Kind::Yield));
        let results = exits.filter_map(Node::get_first_child).take(MAX_USES).collect_vec();
        bag.add_token(&["results", &results.len().min(3).to_string()]);
        for result in results {
            bag.add_expression("result", result);
            let stores = module.iter_bindings(result).take(2).collect_vec();
            let stores = match result.kind() {
                Kind::Attribute => {
                    self.iter_accesses(module, result, result.get_last_name()).collect()
                }
                _ => stores,
            };
            stores
                .into_iter()
                .filter_map(Node::get_assigned_value)
                .take(2)
                .for_each(|value| bag.add_expression("result", value));
            for read in module.iter_reads(result).take(MAX_CALLS) {
                bag.add_token(&[
                    "result use",
                    read.parent().get_kind_name(),
                    read.parent().get_last_name(),
                ]);
            }
            if result.kind() != Kind::Call {
                result.children().take(3).for_each(|part| bag.add_expression("result part", part));
            }
        }
    }

    /// The arguments for a parameter, or the uses of a result, at the calls of the same name.
    fn add_call_sites(
        &self,
        bag: &mut TokenBag,
        module: &ModuleIndex,
        function: &Function,
        index: usize,
    ) {
        let class = function.class.filter(|_| function.is_constructor());
        let name = class.map_or(function.name, |class| module.classes[class].name);
        let calls = self.calls.get(name).into_iter().flatten().map(|&id| module.get_node(id));
        let slot = &module.slots[index];
        for call in calls.take(MAX_CALLS) {
            if slot.is_return() {
                bag.add_use_context(call);
                continue;
            }
            let positional =
                call.get_argument(index - function.parameters.start).filter(|argument| {
                    argument.get_keyword().is_none()
                        && slot.get_parameter_kind() == Some(ParameterKind::Positional)
                });
            if let Some(argument) = call.get_keyword_argument(slot.name).or(positional) {
                bag.add_expression("passed", argument);
            }
        }
    }
}

fn add_signature(bag: &mut TokenBag, module: &ModuleIndex, function: &Function, index: usize) {
    bag.add_token(&["place", function.name, &(index - function.parameters.start).to_string()]);
    split_identifier(function.name).iter().for_each(|word| bag.add_token(&["function", word]));
    let decorators = module.get_node(function.node).get_decorators();
    decorators.for_each(|decorator| bag.add_token(&["decorator", decorator.get_last_name()]));
    for other in [index.wrapping_sub(1), index + 1] {
        let other = function.parameters.contains(&other).then(|| module.slots[other].name);
        bag.add_token(&["next to", module.slots[index].name, other.unwrap_or_default()]);
    }
}

/// The docstring words after the name of `slot`; for a return, after "Returns" or from the start.
fn extract_docstring_words(function: Node, slot: &Slot) -> Vec<String> {
    let Some(text) =
        function.field(Field::Body).and_then(|_| function.get_docstring()?.get_string_content())
    else {
        return Vec::new();
    };
    let markers = [
        format!(" {}:", slot.name),
        format!(" {} :", slot.name),
        format!(" {} (", slot.name),
        format!("`{}`", slot.name),
        format!(" {} -", slot.name),
    ];
    let start = match slot.is_return() {
        true => Some(
            ["Returns", ":return", "@return"]
                .iter()
                .find_map(|marker| text.find(marker))
                .unwrap_or(0),
        ),
        false => markers.iter().find_map(|marker| Some(text.find(marker)? + marker.len())),
    };
    let rest = start.map_or("", |start| &text[start..]);
    split_identifier(&rest[..rest.floor_char_boundary(100)]).into_iter().take(MAX_WORDS).collect()
}
