//! The type of a local variable, from the statements that bind it.

use super::{Evaluator, MAX_READS};
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::syntax::{Field, Kind, Node, NodeId};
use hintsmith_python::types::Type;

impl Evaluator<'_> {
    pub(super) fn evaluate_local(&self, identifier: Node, known: &Type) -> Type {
        let module = &self.context.graph.modules[self.file];
        if let Some(index) = module.get_function_index(identifier.parent()) {
            let returns = self.evaluate_slot(SlotId {
                file: self.file,
                index: module.functions[index].get_return_slot(),
            });
            return Type::new_callable(None, returns);
        }
        let Some(symbol) = module.scopes.get_symbol(identifier) else { return Type::Unknown };
        // The body of a comprehension precedes the clause that binds its variable.
        let is_in_clause = |binding: &Node| {
            binding.get_binder().is_some_and(|node| node.kind() == Kind::ForInClause)
        };
        let bindings = symbol
            .bindings
            .iter()
            .map(|&id| module.get_node(id))
            .filter(|binding| binding.id < identifier.id || is_in_clause(binding));
        // An assignment that dominates `identifier` kills all earlier bindings.
        let is_dominating = |binding: &Node| {
            let statement = binding.parent().parent();
            binding.get_assigned_value().is_some()
                && statement.end() <= identifier.start()
                && statement.parent().contains(identifier)
        };
        let start =
            bindings.clone().rfind(is_dominating).map_or(NodeId::ROOT, |binding| binding.id);
        let types = bindings.filter(|binding| binding.id >= start).take(6).map(|binding| {
            match module.get_slot_index(binding.id).filter(|_| binding.get_binder().is_none()) {
                Some(index) if !module.slots[index].is_starred() => {
                    self.evaluate_slot(SlotId { file: self.file, index })
                }
                _ => self.evaluate_target(binding),
            }
        });
        let assigned = Type::new_union(types);
        // The checker has already narrowed `None` away where possible.
        let assigned = if known.is_optional() { assigned } else { assigned.exclude_none() };
        let container = Some(known.exclude_none()).filter(|ty| !ty.get_arguments().is_empty());
        let refined = container.iter().flat_map(|container| {
            symbol
                .reads
                .iter()
                .take(MAX_READS)
                .map(|&id| self.refine_container(container, module.get_node(id)))
        });
        Some(Type::new_union(refined.chain([assigned])))
            .filter(|ty| *ty != Type::Never)
            .unwrap_or_default()
    }

    /// The type that its assignment, loop or `with` item gives the name or pattern `target`.
    fn evaluate_target(&self, target: Node) -> Type {
        let parent = target.parent();
        match parent.kind() {
            Kind::PatternList | Kind::TuplePattern | Kind::ListPattern => {
                let index = (parent.children())
                    .take_while(|other| other.kind() != Kind::ListSplatPattern)
                    .position(|other| other == target);
                self.get_item_type(&self.evaluate_target(parent).exclude_none(), index)
            }
            Kind::ForStatement | Kind::ForInClause => {
                self.evaluate_element(parent.field(Field::Right))
            }
            Kind::AsPatternTarget if parent.parent().parent().kind() == Kind::WithItem => {
                self.evaluate_result(parent.parent().parent())
            }
            Kind::AugmentedAssignment => self.evaluate_update(target),
            _ => {
                target.get_assigned_value().map_or(Type::Unknown, |value| self.evaluate_node(value))
            }
        }
    }

    /// The type that an augmented assignment adds to its `target`; `Never` if it adds none.
    fn evaluate_update(&self, target: Node) -> Type {
        let (graph, update) = (self.context.graph, target.parent());
        if !graph.get_origins(NodeRef::new(self.file, update)).is_empty() {
            return self.evaluate_result(update);
        }
        let initial = graph.modules[self.file].iter_bindings(target).next();
        let is_number = (initial.and_then(Node::get_assigned_value))
            .is_some_and(|value| value.kind() == Kind::Integer);
        let operand = update.field(Field::Right).filter(|_| is_number);
        match operand.map(|operand| self.evaluate_node(operand).widen_literals()) {
            Some(ty) if ty.is_class("builtins:float") => ty,
            // A sum that starts at 0 has the type of its operands.
            Some(Type::Unknown) => Type::Unknown,
            _ => Type::Never,
        }
    }
}
