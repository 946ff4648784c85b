//! Slots that take any value, for which the built-in values in tests are only placeholders.

use super::{
    Candidate, Evidence, EvidenceKind, InferenceContext, SlotEvidence, TypedValue, UseConstraints,
};
use crate::graph::{NodeRef, SlotId};
use hintsmith_python::syntax::{Field, Kind};
use hintsmith_python::types::{ClassLookup, Type};

pub(super) const HASHABLE: &str = "typing:Hashable";
const MAX_CALL_DEPTH: u8 = 3;
const MAX_FOLLOWED_CALLS: usize = 2;
/// From this probability on, the slot's name and code predict the type without the tests.
const MIN_PREDICTION_WEIGHT: f32 = 0.5;
const COLLECTION_MEMBERS: &[&str] =
    &["__iter__", "__len__", "__getitem__", "__contains__", "__eq__"];

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, constraints) = (context.graph.modules, &evidence.constraints);
    let slot = evidence.slot.get_slot(modules);
    if slot.get_parameter_kind().is_some() && !slot.is_starred() && is_opaque(constraints) {
        let key = constraints.uses.iter().copied().find(|&read| is_mapping_key(context, read));
        if key.is_some() {
            evidence.add_item(EvidenceKind::Structure, Type::new_class(HASHABLE), 1.0, key);
        }
    }
    let Some(function) = evidence.slot.get_function_id(modules) else { return };
    if modules.project[function.file].is_test
        || !evidence.items.iter().any(|item| is_from_tests(context, evidence, item))
    {
        return;
    }
    let is_generic_parameter = |slot: SlotId| {
        !slot.get_slot(modules).is_return()
            && is_generic(context, &context.collect_slot_constraints(slot), 0)
    };
    evidence.is_generic = if slot.is_return() {
        let mut unknown = evidence
            .inflow
            .iter()
            .filter(|value| value.weight < 1.0 || !value.ty.is_fully_known())
            .peekable();
        unknown.peek().is_some()
            && (unknown.any(|value| {
                (!value.ty.get_arguments().is_empty() && !value.ty.is_fully_known())
                    || context.has_computed_callee(value.node_ref)
            }) || function.iter_slots(modules).any(is_generic_parameter))
    } else {
        is_generic(context, &evidence.constraints, 0) || has_arbitrary_values(context, evidence)
    };
    let traced = evidence
        .items
        .iter()
        .filter(|item| evidence.is_generic && context.is_traced(evidence.slot, item));
    for item in traced.cloned().collect::<Vec<_>>() {
        let ty = item.ty.map_types(&|part| match part {
            _ if is_placeholder(&part) || part.get_members().contains(&Type::Any) => Type::Any,
            _ => part,
        });
        evidence.items.push(Evidence { ty, ..item });
    }
}

/// Whether a run passed both text and numbers to a parameter that the code only passes on.
fn has_arbitrary_values(context: &InferenceContext, evidence: &SlotEvidence) -> bool {
    let constraints = &evidence.constraints;
    let is_traced =
        |class| context.traced_types.get_types(evidence.slot).contains(&Type::new_builtin(class));
    is_traced("str")
        && is_traced("int")
        && is_opaque(constraints)
        && constraints.has_unknown_receiver
        && !constraints.is_narrowed
}

fn is_from_tests(context: &InferenceContext, evidence: &SlotEvidence, item: &Evidence) -> bool {
    context.is_traced(evidence.slot, item)
        || item
            .node_ref
            .is_some_and(|node_ref| context.graph.modules.project[node_ref.file].is_test)
}

fn is_placeholder(ty: &Type) -> bool {
    ["str", "bytes", "int", "float", "bool"].iter().any(|name| *ty == Type::new_builtin(name))
}

/// Whether no use requires anything of the value.
fn is_opaque(constraints: &UseConstraints) -> bool {
    constraints.members.iter().all(|(member, _)| *member == "__eq__")
        && !has_known_destination(constraints)
}

fn has_known_destination(constraints: &UseConstraints) -> bool {
    let is_specific = |ty: &Type| {
        !ty.contains(&|part| {
            matches!(part, Type::Variable(_) | Type::Unknown | Type::Any)
                || part.is_class("builtins:object")
        })
    };
    // Only one overload of `sum` names an element type, but none takes arbitrary elements.
    let restricts_elements = |ty: &Type| ty.is_class("typing:Iterable") && is_specific(ty);
    constraints.expected_types.iter().any(|item| {
        item.weight >= 1.0
            && (is_specific(&item.ty) || item.ty.get_members().iter().any(restricts_elements))
    })
}

/// Whether the value, or each of its elements, is only used as a key, stored in a container or
/// returned, here or in a callee.
fn is_generic(context: &InferenceContext, constraints: &UseConstraints, depth: u8) -> bool {
    let graph = context.graph;
    if has_known_destination(constraints) || constraints.is_formatted {
        return false;
    }
    if !is_opaque(constraints) {
        let has_opaque_element = |&element: &NodeRef| {
            let constraints = context.collect_constraints(element);
            is_opaque(&constraints) && !constraints.is_formatted
        };
        return constraints.members.iter().all(|(member, _)| COLLECTION_MEMBERS.contains(member))
            && constraints.elements.iter().all(has_opaque_element);
    }
    let is_contained = |&read: &NodeRef| {
        let node = graph.get_node(read);
        let container = match node.get_receiving_call() {
            Some(call) => {
                call.field(Field::Function).and_then(|callee| callee.field(Field::Object))
            }
            None => node.parent().field(Field::Left).and_then(|target| target.field(Field::Value)),
        };
        is_mapping_key(context, read)
            || node.get_role() == Field::Subscript
            || (node.parent().get_operator() == "in"
                && node.parent().get_first_child() == Some(node))
            || node.parent().kind() == Kind::ReturnStatement
            || container.is_some_and(|container| container.get_stored_values().contains(&node))
            || graph.get_expected_types(read).iter().any(|ty| ty.is_class("typing:Iterable"))
    };
    let parameters =
        constraints.uses.iter().flat_map(|&read| graph.get_sinks(read)).filter(|flow| {
            depth < MAX_CALL_DEPTH
                && flow.slot.get_slot(graph.modules).get_parameter_kind().is_some()
        });
    let mut parameters = parameters.take(MAX_FOLLOWED_CALLS).peekable();
    // A function that returns an attribute says nothing about the parameter that sets it.
    (constraints.uses.iter().any(is_contained) && !constraints.is_stored)
        || (parameters.peek().is_some()
            && parameters.all(|flow| {
                is_generic(context, &context.collect_slot_constraints(flow.slot), depth + 1)
            }))
}

/// Whether the value at `read` is a key of a mapping.
fn is_mapping_key(context: &InferenceContext, read: NodeRef) -> bool {
    let node = context.graph.get_node(read);
    let container = match node.get_receiving_call() {
        Some(call) if matches!(call.get_last_name(), "get" | "pop" | "setdefault") => call
            .field(Field::Function)
            .and_then(|callee| callee.field(Field::Object))
            .filter(|_| call.get_argument(0) == Some(node)),
        _ => node.parent().to_special_method().and_then(|(container, method, arguments)| {
            let is_lookup =
                matches!(method, "__getitem__" | "__setitem__" | "__delitem__" | "__contains__");
            (is_lookup && arguments.first() == Some(&node)).then_some(container)
        }),
    };
    container.is_some_and(|container| {
        let ty = context.graph.get_baseline_type(NodeRef::new(read.file, container));
        let mut mappings =
            ty.get_members().iter().filter_map(|ty| context.snapshot.get_mapping_types(ty));
        mappings.any(|(key, _)| key.is_dynamic())
    })
}

/// Whether only the tests' built-in values support `candidate`, in a slot that takes any value.
pub(super) fn is_test_sample(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
) -> bool {
    if !evidence.is_generic {
        return false;
    }
    let is_in_test = |node_ref: NodeRef| context.graph.modules.project[node_ref.file].is_test;
    let is_library_value = |value: &TypedValue| {
        let ty = value.ty.filter_members(|member| !member.is_dynamic()).exclude_none();
        // An inferred result may itself derive from the tests' arguments.
        !is_in_test(value.node_ref)
            && (value.weight >= 1.0 || !evidence.slot.get_slot(context.graph.modules).is_return())
            && ty.is_fully_known()
            && ty.contains(&is_placeholder)
            && context.snapshot.is_assignable(&ty, &candidate.ty)
    };
    let items = || evidence.iter_supporting(candidate);
    let is_stated = items().any(|item| {
        item.kind.is_observation()
            && !matches!(item.kind, EvidenceKind::Structure | EvidenceKind::ElementUse)
            && item.weight >= 1.0
            && !is_from_tests(context, evidence, item)
    });
    candidate.ty.contains(&is_placeholder)
        && items().any(|item| is_from_tests(context, evidence, item))
        && !is_stated
        && !is_predicted_by_name(evidence, candidate)
        && !evidence.inflow.iter().any(is_library_value)
}

/// Whether the slot's name suggests `candidate`, whatever values the slot gets.
pub(super) fn is_predicted_by_name(evidence: &SlotEvidence, candidate: &Candidate) -> bool {
    let names = evidence.iter_supporting(candidate).filter(|item| {
        matches!(
            item.kind,
            EvidenceKind::Predicted | EvidenceKind::DeclaredNamesake | EvidenceKind::ClassName
        )
    });
    names.map(|item| item.weight).sum::<f32>() >= MIN_PREDICTION_WEIGHT
}
