//! The types of displays, comprehensions and subscripts, and the contents of containers.

use itertools::Itertools;

use super::{Evaluator, MAX_DEPTH, MAX_READS};
use crate::graph::{Flow, NodeRef};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, TUPLE, Type};

const MAX_ITEMS: usize = 12;

impl Evaluator<'_> {
    /// Whether the checker takes the type arguments of `node` from its destination's annotation.
    /// An overlay type would then be evidence for itself.
    pub(super) fn adopts_destination_type(&self, node: Node) -> bool {
        let has_unknown_items = match node.kind() {
            _ if node.is_empty_container() => return true,
            Kind::List | Kind::Set | Kind::Dictionary => self.depth < MAX_DEPTH,
            Kind::Call => {
                matches!(
                    node.get_last_name(),
                    "list" | "set" | "frozenset" | "tuple" | "dict" | "sorted"
                ) && node.get_arguments().any(|argument| self.is_unknown_to_checker(argument))
            }
            kind => kind.is_comprehension() && self.depth < MAX_DEPTH,
        };
        has_unknown_items
            && !self.context.graph.get_baseline_type(NodeRef::new(self.file, node)).is_fully_known()
    }

    /// An instance of `class` with the items of the display or comprehension `node`.
    pub(super) fn evaluate_display(&self, class: &str, node: Node) -> Type {
        let types = iter_items(node).map(|item| self.evaluate_node(item));
        Type::new_generic(class, [self.join_items(types)])
    }

    pub(super) fn evaluate_dictionary(&self, node: Node) -> Type {
        let evaluate_entry =
            |entry: Node| match (entry.field(Field::Key), entry.field(Field::Value)) {
                (Some(key), Some(value)) => (self.evaluate_node(key), self.evaluate_node(value)),
                _ => (entry.get_first_child())
                    .and_then(|other| {
                        self.context.snapshot.get_mapping_types(&self.evaluate_node(other))
                    })
                    .unwrap_or_default(),
            };
        let (keys, values): (Vec<_>, Vec<_>) = iter_items(node).map(evaluate_entry).unzip();
        let has_unknown_value = values.contains(&Type::Unknown);
        let key = self.join_items(keys.into_iter());
        let value = match self.join_items(values.into_iter()) {
            Type::Unknown => Type::Unknown,
            // The fields of a record are unrelated, so the known ones do not imply the others.
            _ if has_unknown_value && key.is_class("builtins:str") => Type::Any,
            value => value,
        };
        Type::new_generic("builtins:dict", [key, value])
    }

    /// Whether `node` reads an unannotated variable whose type is `known` to be a record, and a
    /// field of an unknown or other type is stored in it.
    pub(super) fn has_unrelated_field(&self, node: Node, known: &Type) -> bool {
        let (graph, snapshot) = (self.context.graph, self.context.snapshot);
        let [key, value] = known.get_arguments() else { return false };
        if !known.is_class("builtins:dict") || !key.is_class("builtins:str") || value.is_dynamic() {
            return false;
        }
        let variables = graph.get_origins(NodeRef::new(self.file, node)).iter().filter(|flow| {
            let slot = flow.slot.get_slot(graph.modules);
            slot.get_function().is_none() && slot.annotation.is_none()
        });
        let reads = variables.flat_map(|flow| graph.get_outflow(flow.slot));
        // A local that starts as a display has no slot, and so no flows.
        let module = &graph.modules[self.file];
        let is_local_display = module.find_single_binding(node).is_some_and(|binding| {
            binding.get_assigned_value().is_some_and(|value| value.kind() == Kind::Dictionary)
                && binding.parent().field(Field::Type).is_none()
        });
        let local_reads = module.iter_reads(node).filter(|_| is_local_display);
        let local_reads = local_reads.map(|read| NodeRef::new(self.file, read));
        reads.map(|read| read.node_ref).chain(local_reads).take(MAX_READS).any(|read| {
            let [field, stored] = graph.get_node(read).get_stored_values()[..] else {
                return false;
            };
            let evaluator = Evaluator { file: read.file, depth: MAX_DEPTH - 1, ..*self };
            field.kind() == Kind::String && {
                let ty = evaluator.evaluate_node(stored).widen_literals();
                ty.is_dynamic() || !snapshot.is_assignable(&ty, value)
            }
        })
    }

    fn join_items(&self, types: impl Iterator<Item = Type>) -> Type {
        Some(self.context.snapshot.join_types(types.map(|ty| ty.widen_literals()).collect_vec()))
            .filter(|ty| *ty != Type::Never)
            .unwrap_or_default()
    }

    pub(super) fn evaluate_subscript(&self, node: Node) -> Type {
        let Some(value) = node.field(Field::Value) else { return Type::Unknown };
        let container = self.evaluate_node(value).exclude_none();
        match self.context.snapshot.get_mapping_types(&container) {
            Some((_, item)) => item,
            None => {
                let index =
                    node.field(Field::Subscript).and_then(|index| index.text().parse().ok());
                self.get_item_type(&container, index)
            }
        }
    }

    /// The type of the item at `index` in a value of type `sequence`.
    pub(super) fn get_item_type(&self, sequence: &Type, index: Option<usize>) -> Type {
        let (snapshot, items) = (self.context.snapshot, sequence.get_arguments());
        let item = match sequence.get_name() {
            _ if sequence.is_class(TUPLE) && !items.contains(&Type::Ellipsis) => {
                index.and_then(|index| items.get(index).cloned())
            }
            Some(class) if snapshot.inherits_from(class, "typing:Sequence") => {
                snapshot.get_element_type(sequence)
            }
            _ => None,
        };
        item.unwrap_or_default()
    }

    /// Refines the type arguments of `container` from the use `read`.
    pub(crate) fn refine_container(&self, container: &Type, read: Node) -> Type {
        let Some(name) = container.get_name() else { return container.clone() };
        let evaluate_widened = |node: Node| {
            self.context.snapshot.join_types([self.evaluate_node(node).widen_literals()])
        };
        let with_arguments = |arguments: Vec<Type>| Type::Class(name.clone(), arguments.into());
        let method = read.get_method_call().map_or("", |(method, _)| method);
        let parent = read.parent();
        match (container.get_arguments().len(), method, &read.get_stored_values()[..]) {
            (1, "extend" | "update", [values]) => {
                with_arguments(vec![self.evaluate_element(Some(*values))])
            }
            (1, _, [key, _]) if self.context.snapshot.get_mapping_types(container).is_some() => {
                with_arguments(vec![evaluate_widened(*key)])
            }
            (1, _, [.., value]) => with_arguments(vec![evaluate_widened(*value)]),
            (2, "update", [other]) => self
                .context
                .snapshot
                .get_mapping_types(&evaluate_widened(*other))
                .map_or(container.clone(), |(key, value)| with_arguments(vec![key, value])),
            (2, "setdefault", [key, value]) if !container.is_class(TUPLE) => {
                let call = parent.parent();
                with_arguments(vec![
                    evaluate_widened(*key),
                    self.refine_container(&evaluate_widened(*value), call),
                ])
            }
            (2, "", [key, value]) => {
                with_arguments(vec![evaluate_widened(*key), evaluate_widened(*value)])
            }
            (2, "get" | "pop", _) => with_arguments(vec![
                parent.parent().get_argument(0).map_or(Type::Unknown, evaluate_widened),
                Type::Unknown,
            ]),
            (2, ..)
                if parent.kind() == Kind::Subscript
                    && read.get_role() == Field::Value
                    && !container.is_class(TUPLE) =>
            {
                let key = parent.field(Field::Subscript).map_or(Type::Unknown, evaluate_widened);
                with_arguments(vec![
                    key,
                    self.refine_container(&container.get_arguments()[1], parent),
                ])
            }
            _ => self.refine_in_callee(container, read),
        }
    }

    /// Refines `container` with the values that a function inserts if it receives `argument`.
    fn refine_in_callee(&self, container: &Type, argument: Node) -> Type {
        let graph = self.context.graph;
        let sinks = graph.get_sinks(NodeRef::new(self.file, argument));
        let parameter = sinks.first().filter(|flow| {
            let slot = flow.slot.get_slot(graph.modules);
            self.depth < MAX_DEPTH
                && !flow.is_by_name
                && slot.get_parameter_kind().is_some()
                && !slot.is_starred()
        });
        let Some(&Flow { slot, .. }) = parameter else { return container.clone() };
        let module = &graph.modules[slot.file];
        let callee = Evaluator { file: slot.file, depth: self.depth + 1, ..*self };
        let writes = (module.iter_reads(module.get_node(module.slots[slot.index].anchor)))
            .filter(|read| !read.get_stored_values().is_empty());
        let refined = writes.take(MAX_ITEMS).map(|write| callee.refine_container(container, write));
        Type::new_union(refined.chain([container.clone()]))
    }
}

/// The first items of a display, or the body of a comprehension.
fn iter_items(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.children().take(if node.field(Field::Body).is_some() { 1 } else { MAX_ITEMS })
}
