//! Follows a value to its uses, and collects the constraints that they put on its type.

use itertools::Itertools;

use super::{Evidence, EvidenceKind, InferenceContext};
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

const MAX_USES: usize = 60;

#[derive(Default)]
pub struct UseConstraints<'a> {
    /// Every visited use.
    pub uses: Vec<NodeRef>,
    /// Attributes and special methods, each with its first use.
    pub members: Vec<(&'a str, NodeRef)>,
    /// For a return slot, those of `members` that the body accesses before it returns the value.
    pub result_members: Vec<&'a str>,
    /// The types of the value's destinations and of the operands that it is combined with.
    pub expected_types: Vec<Evidence>,
    /// The classes that it is tested for.
    pub tested_classes: Vec<(Type, NodeRef)>,
    /// Classes for which the code raises an error.
    pub rejected_type: Option<Type>,
    /// The targets and expressions that receive its elements.
    pub elements: Vec<NodeRef>,
    pub keys: Vec<NodeRef>,
    pub calls: Vec<NodeRef>,
    /// The pattern that it is unpacked into.
    pub unpacked: Option<NodeRef>,
    /// The unannotated parameters that it is passed to.
    pub receiving_parameters: Vec<SlotId>,
    /// It is passed to a callee that neither the graph nor the checker resolves.
    pub has_unknown_receiver: bool,
    /// Some uses apply to only some union members.
    pub is_narrowed: bool,
    pub is_compared_to_none: bool,
    pub is_none_tested_in_callee: bool,
    pub is_tested_for_truth: bool,
    pub is_formatted: bool,
    pub is_returned: bool,
    pub is_stored: bool,
    pub is_splatted: bool,
}

impl<'a> UseConstraints<'a> {
    pub(crate) fn requires_member(&self, member: &str) -> bool {
        self.members.iter().any(|(name, _)| *name == member)
    }

    pub fn require_member(&mut self, member: &'a str, node_ref: NodeRef) {
        if !self.requires_member(member) {
            self.members.push((member, node_ref));
        }
    }

    pub(super) fn add_expected_type(
        &mut self,
        kind: EvidenceKind,
        ty: Type,
        weight: f32,
        node_ref: NodeRef,
    ) {
        if !ty.exclude_none().is_dynamic() {
            self.expected_types.push(Evidence { kind, ty, weight, node_ref: Some(node_ref) });
        }
    }
}

impl<'a> InferenceContext<'a> {
    pub fn collect_slot_constraints(&self, slot: SlotId) -> UseConstraints<'a> {
        let definition = slot.get_slot(self.graph.modules);
        let mut constraints = match definition.get_parameter_kind() {
            Some(_) => {
                self.collect_constraints(NodeRef { file: slot.file, node: definition.anchor })
            }
            None => self.follow_uses(
                self.graph
                    .get_outflow(slot)
                    .iter()
                    .filter(|flow| !flow.is_by_name)
                    .map(|flow| flow.node_ref)
                    .collect(),
            ),
        };
        if definition.is_return() {
            self.add_result_uses(slot, &mut constraints);
        }
        if !definition.is_starred() {
            self.add_carried_uses(slot, &mut constraints);
        }
        constraints
    }

    /// If the only result is a local variable of unknown type, adds what the body requires of it.
    fn add_result_uses(&self, slot: SlotId, constraints: &mut UseConstraints<'a>) {
        let module = &self.graph.modules[slot.file];
        let results = module.get_entity_node(slot.index).iter_returns();
        let results =
            results.filter_map(Node::get_first_child).filter(|node| node.kind() != Kind::None);
        let mut bindings = results.map(|result| {
            let is_unknown =
                self.graph.get_baseline_type(NodeRef::new(slot.file, result)).is_dynamic();
            module.find_single_binding(result).filter(|_| is_unknown)
        });
        let Ok(Some(binding)) = bindings.all_equal_value() else { return };
        let uses = self.collect_constraints(NodeRef::new(slot.file, binding));
        if uses.is_narrowed {
            return;
        }
        for (member, node_ref) in uses.members {
            constraints.require_member(member, node_ref);
            constraints.result_members.push(member);
        }
        constraints.keys.extend(uses.keys);
    }

    /// The constraints on the expression at `node_ref`, or on the variable that it binds.
    pub fn collect_constraints(&self, node_ref: NodeRef) -> UseConstraints<'a> {
        let (module, node) = (&self.graph.modules[node_ref.file], self.graph.get_node(node_ref));
        let Some(symbol) =
            module.scopes.get_symbol(node).filter(|symbol| symbol.bindings.contains(&node.id))
        else {
            return self.follow_uses(vec![node_ref]);
        };
        // `x = convert(x)` binds a different value; `x = x or default` keeps the same one.
        let is_conversion = |binding: &Node| {
            let is_assignment =
                binding.get_binder().is_some_and(|node| node.kind() == Kind::Assignment);
            let value = binding.get_binding_source().filter(|_| is_assignment);
            let is_default = value.is_some_and(|value| {
                matches!(value.kind(), Kind::BooleanOperator | Kind::ConditionalExpression)
            });
            binding.id > node.id
                && !is_default
                && value.is_some()
                && binding.get_statement().map(Node::parent)
                    == module.get_node(symbol.scope).field(Field::Body)
        };
        let end = symbol
            .bindings
            .iter()
            .map(|&id| module.get_node(id))
            .find(is_conversion)
            .map_or(usize::MAX, |binding| binding.get_statement().unwrap_or(binding).end());
        let reads =
            symbol.reads.iter().filter(|&&id| id > node.id && module.get_node(id).start() < end);
        let updates = symbol
            .bindings
            .iter()
            .filter(|&&id| module.get_node(id).parent().kind() == Kind::AugmentedAssignment);
        self.follow_uses(
            reads.chain(updates).map(|&node| NodeRef { file: node_ref.file, node }).collect(),
        )
    }

    fn follow_uses(&self, mut pending: Vec<NodeRef>) -> UseConstraints<'a> {
        let mut constraints = UseConstraints::default();
        constraints.uses.reserve(pending.len().min(MAX_USES));
        let mut next_index = 0;
        while let Some(&node_ref) = pending.get(next_index).filter(|_| next_index < MAX_USES) {
            next_index += 1;
            if !constraints.uses.contains(&node_ref) {
                constraints.uses.push(node_ref);
                self.visit_destinations(&mut constraints, node_ref, &mut pending);
                self.visit_operation(&mut constraints, node_ref, &mut pending);
            }
        }
        constraints
    }

    /// Records the parameters, variables and returns that the value flows into.
    fn visit_destinations(
        &self,
        constraints: &mut UseConstraints<'a>,
        node_ref: NodeRef,
        pending: &mut Vec<NodeRef>,
    ) {
        let (modules, node) = (self.graph.modules, self.graph.get_node(node_ref));
        let module = &modules[node_ref.file];
        let sinks = self.graph.get_sinks(node_ref);
        for flow in sinks.iter().take(2) {
            let is_variable = flow.slot.get_function_id(modules).is_none();
            if let Some(estimate) = self.get_estimate(flow.slot) {
                let kind = match (is_variable, flow.slot.get_slot(modules).annotation) {
                    (true, _) => EvidenceKind::StoredIn,
                    (_, Some(_)) => EvidenceKind::PassedToDeclared,
                    (_, None) => EvidenceKind::PassedOn,
                };
                constraints.add_expected_type(
                    kind,
                    estimate.ty,
                    estimate.confidence * if flow.is_by_name { 0.7 } else { 1.0 },
                    node_ref,
                );
            }
            let receiver = flow.slot.get_slot(modules);
            if receiver.get_parameter_kind().is_some_and(|kind| !kind.is_starred())
                && receiver.annotation.is_none()
                && !flow.is_by_name
            {
                constraints.receiving_parameters.push(flow.slot);
            }
            if is_variable {
                constraints.is_stored |= !modules[flow.slot.file].is_local(flow.slot.index);
                pending.extend(self.graph.get_outflow(flow.slot).iter().map(|read| read.node_ref));
            }
        }
        if let Some((ty, label)) =
            self.get_labelled_parameter(node_ref).filter(|_| sinks.is_empty())
        {
            constraints.add_expected_type(
                EvidenceKind::PassedToDeclared,
                ty,
                label.confidence,
                node_ref,
            );
        }
        let overloads =
            if sinks.is_empty() { self.graph.get_expected_types(node_ref) } else { &[] };
        let callee = node.get_receiving_call().and_then(|call| call.field(Field::Function));
        constraints.has_unknown_receiver |= sinks.is_empty()
            && callee.is_some_and(|callee| {
                self.graph.get_type(NodeRef::new(node_ref.file, callee)).is_dynamic()
            });
        // An overload that accepts `object`, as in `str.format`, makes the others irrelevant.
        let is_constrained =
            !overloads.is_empty() && !overloads.iter().any(|ty| ty.is_class("builtins:object"));
        if let Some(callee) = callee.filter(|_| is_constrained) {
            let weight = self.compute_weight(NodeRef::new(node_ref.file, callee));
            constraints.add_expected_type(
                EvidenceKind::PassedToDeclared,
                Type::new_union(overloads.iter().cloned()),
                weight,
                node_ref,
            );
        }
        if node.parent().kind() == Kind::ReturnStatement {
            constraints.is_returned = true;
            let slot = module.find_enclosing_function(node).map(|index| SlotId {
                file: node_ref.file,
                index: module.functions[index].get_return_slot(),
            });
            // If the function returns only this parameter, its return estimate is circular.
            let is_circular = |slot: &SlotId| {
                let mut statements = module.get_entity_node(slot.index).iter_returns();
                slot.get_slot(modules).annotation.is_none()
                    && module.resolve_parameter(node).is_some()
                    && statements.all(|statement| statement.text() == node.parent().text())
            };
            if let Some(estimate) =
                slot.filter(|slot| !is_circular(slot)).and_then(|slot| self.get_estimate(slot))
            {
                constraints.add_expected_type(
                    EvidenceKind::ReturnedAs,
                    estimate.ty,
                    estimate.confidence,
                    node_ref,
                );
            }
        }
    }
}
