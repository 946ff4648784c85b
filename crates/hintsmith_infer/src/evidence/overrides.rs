//! Methods that share one signature: parents, overrides and their siblings.

use super::{EvidenceKind, InferenceContext, SlotEvidence, TypeEstimate, TypedValue};
use crate::graph::{Flow, FunctionId, NodeRef, Parent, SlotId};
use hintsmith_python::syntax::{Kind, Node, ParameterKind};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

const MAX_RELATED_METHODS: usize = 12;

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, override_graph, slot) =
        (context.graph.modules, &context.graph.overrides, evidence.slot);
    let Some(method) = slot.get_function_id(modules) else { return };
    let is_return = slot.get_slot(modules).is_return();
    let get_counterpart_value = |related_method: FunctionId| {
        let other = slot.find_counterpart(modules, related_method)?;
        let value = context.get_estimate(other)?.into_value(other.get_entity(modules));
        Some((value, other.get_slot(modules).annotation.is_some()))
    };
    match override_graph.get_parent(method) {
        Some(Parent::Library(name)) => {
            if let Some(ty) = get_library_parent_type(context, slot, name) {
                evidence.parent = Some(TypeEstimate::from_declared(ty.clone()));
                evidence.add_item(
                    EvidenceKind::LibraryParent,
                    if ty == Type::Any { ty } else { context.to_writable_type(&ty) },
                    1.0,
                    None,
                );
            }
        }
        Some(&Parent::Project(parent)) => {
            evidence.parent = slot
                .find_counterpart(modules, parent)
                .and_then(|other| context.get_estimate(other));
            if let Some((value, is_declared)) = get_counterpart_value(parent) {
                evidence.add_value(
                    if is_declared { EvidenceKind::DeclaredParent } else { EvidenceKind::Parent },
                    value,
                );
            }
            if let Some(argument) = find_parent_none_argument(context, slot, parent) {
                let ty = context.graph.get_baseline_type(argument.node_ref).widen_literals();
                let value = TypedValue { ty, ..argument };
                evidence.record_values(EvidenceKind::ArgumentByName, &[value]);
                evidence.inflow.push(argument);
            }
            let siblings =
                override_graph.get_children(parent).iter().filter(|&&sibling| sibling != method);
            for (value, _) in siblings
                .take(MAX_RELATED_METHODS)
                .filter_map(|&sibling| get_counterpart_value(sibling))
            {
                evidence.add_value(EvidenceKind::Sibling, value);
            }
        }
        None => {}
    }
    let children = override_graph.get_children(method).iter().take(MAX_RELATED_METHODS);
    let mut values: Vec<TypedValue> = children
        .filter_map(|&child| get_counterpart_value(child))
        .map(|(value, _)| value)
        .collect();
    for value in &values {
        evidence.add_value(EvidenceKind::Override, value.clone());
    }
    let is_none = |result: &NodeRef| context.graph.get_node(*result).kind() == Kind::None;
    if let Some(result) = iter_override_results(context, slot).find(is_none) {
        evidence.record_values(EvidenceKind::Returned, &[TypedValue::new_none(result)]);
        evidence.accepted_types.push(Type::None);
    }
    if is_return && !values.is_empty() {
        // The overridden method's return type must be a supertype of those of its overrides.
        values.retain(|value| value.weight > 0.5);
        evidence.inflow.extend(values);
        if let Some(joined) = context.join_values(&evidence.inflow) {
            evidence.add_value(EvidenceKind::Overrides, joined);
        }
    }
}

/// A call that passes `None` to `parent` may dispatch to the override, which no checker detects.
fn find_parent_none_argument(
    context: &InferenceContext,
    slot: SlotId,
    parent: FunctionId,
) -> Option<TypedValue> {
    let modules = context.graph.modules;
    let parent_slot = slot
        .find_counterpart(modules, parent)
        .filter(|_| !parent.get_function(modules).is_constructor())?;
    parent_slot
        .get_slot(modules)
        .get_parameter_kind()
        .filter(|_| !parent_slot.get_slot(modules).is_starred())?;
    let flows = context.graph.get_inflow(parent_slot).iter().filter(|flow| !flow.is_by_name);
    let can_be_none = |flow: &&Flow| {
        context.graph.get_baseline_type(flow.node_ref).get_members().contains(&Type::None)
    };
    let node_ref = flows.take(MAX_RELATED_METHODS).find(can_be_none)?.node_ref;
    Some(TypedValue::new_none(node_ref))
}

/// Whether the builtin values that overrides return are assignable to the return type `ty`.
/// A checker reports no diagnostic for this while the overrides are unannotated.
pub fn accepts_override_results(context: &InferenceContext, slot: SlotId, ty: &Type) -> bool {
    iter_override_results(context, slot).all(|result| {
        let known = context.graph.get_baseline_type(result);
        // A call may return `None`, as `return super().close()` does.
        if *ty == Type::None && *known != Type::None {
            let kind = context.graph.get_node(result).kind();
            return known.is_dynamic() && matches!(kind, Kind::Call | Kind::Await);
        }
        let class = known.get_name();
        class.filter(|class| class.get_module() == "builtins").is_none_or(|class| {
            let snapshot = context.snapshot;
            snapshot.is_assignable(&snapshot.instantiate_class(class), &ty.widen_literals())
        })
    })
}

/// For a return slot, the returned expressions of the method's overrides outside the tests.
fn iter_override_results<'a>(
    context: &InferenceContext<'a>,
    slot: SlotId,
) -> impl Iterator<Item = NodeRef> + use<'a> {
    let (graph, modules) = (context.graph, context.graph.modules);
    let method = slot.get_function_id(modules).filter(|_| slot.get_slot(modules).is_return());
    let children = method.map_or(&[][..], |method| graph.overrides.get_children(method));
    let grandchildren = children.iter().flat_map(|&child| graph.overrides.get_children(child));
    let overrides = children.iter().chain(grandchildren).take(MAX_RELATED_METHODS);
    overrides
        .filter(|child| {
            !child.get_function(modules).is_generator && !modules.project[child.file].is_test
        })
        .flat_map(|child| {
            let results = child.get_node(modules).iter_returns().filter_map(Node::get_first_child);
            results.map(|node| NodeRef::new(child.file, node))
        })
}

fn get_library_parent_type(
    context: &InferenceContext,
    slot: SlotId,
    parent: &QualifiedName,
) -> Option<Type> {
    let modules = context.graph.modules;
    let (definition, function) = (slot.get_slot(modules), slot.get_function(modules)?);
    let signatures = context.snapshot.get_signatures(parent);
    let signature =
        signatures.first().filter(|signature| !signature.is_overload || !definition.is_return())?;
    if definition.is_return() {
        return Some(signature.returns.clone());
    }
    let parameters = signature.parameters.get(usize::from(function.receiver.is_some())..)?;
    let kind = definition.get_parameter_kind()?;
    let kind = if kind.is_starred() { kind } else { ParameterKind::Positional };
    let has_same_kind = |(name, _): &&(String, Type)| ParameterKind::split_stars(name).1 == kind;
    let by_name = parameters
        .iter()
        .filter(has_same_kind)
        .find(|(name, _)| kind.is_starred() || name == definition.name);
    let by_position = parameters.get(slot.index - function.parameters.start).filter(has_same_kind);
    by_name.or(by_position.filter(|_| !function.is_constructor())).map(|(_, ty)| ty.clone())
}
