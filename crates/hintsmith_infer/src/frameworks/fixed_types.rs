//! Turns the frameworks' rules into evidence, unless the code contradicts them.

use itertools::Itertools;

use super::tracer::is_precise;
use super::{FrameworkFunction, django, numpy};
use crate::evidence::{EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use crate::graph::Parent;

use hintsmith_python::types::{ClassLookup, TUPLE, Type};

/// A value that depends on a less confident estimate counts as unknown.
const MIN_VALUE_WEIGHT: f32 = 0.7;
const MAX_UNION_MEMBERS: usize = 3;
/// The other parts of a longer type are only a sample of what a parameter accepts.
const MAX_ARGUMENT_TYPE_NAMES: usize = 2;

/// Adds a fixed type as `SpecialMethod` evidence, which excludes every other candidate. Unlike
/// that of a special method, the item has a location.
pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    for framework in context.iter_frameworks() {
        (framework.collect_evidence)(context, evidence);
    }
    let (modules, slot) = (context.graph.modules, evidence.slot);
    if evidence.items.iter().any(|item| item.kind == EvidenceKind::SpecialMethod)
        || modules.project[slot.file].is_test
        || context.iter_frameworks().all(|framework| framework.classes.is_empty())
    {
        return;
    }
    let Some(mut function) = FrameworkFunction::new(context, evidence) else { return };
    function.tracer.weighs_overlay = true;
    let fixed = match function.position {
        _ if function.slot.is_starred() => {
            is_called_by_framework(&function).then_some((Type::Any, 1.0))
        }
        Some(_) => infer_parameter_type(&function, evidence),
        None => infer_return_type(&function, evidence),
    };
    if let Some((ty, weight)) = fixed.filter(|(ty, _)| agrees_with_parent(&function, evidence, ty))
    {
        evidence.add_item(EvidenceKind::SpecialMethod, ty, weight, Some(slot.get_entity(modules)));
    }
}

/// Whether a framework chooses the arguments, of which it may add more in any release.
fn is_called_by_framework(function: &FrameworkFunction) -> bool {
    let context = function.tracer.context;
    let is_override = match context.graph.overrides.get_parent(function.id) {
        Some(Parent::Library(name)) => {
            context.iter_frameworks().any(|framework| framework.defines_class(name))
        }
        _ => false,
    };
    is_override || function.find_entry().is_some() || django::is_callback(function)
}

/// A declaration in the overridden method, from a stub package or the project, outranks a rule.
fn agrees_with_parent(function: &FrameworkFunction, evidence: &SlotEvidence, ty: &Type) -> bool {
    let declared = evidence.parent.as_ref().filter(|parent| parent.confidence >= 1.0);
    declared.is_none_or(|parent| match function.position {
        Some(_) => function.tracer.context.snapshot.is_assignable(&parent.ty, ty),
        None => function.tracer.context.snapshot.is_assignable(ty, &parent.ty),
    })
}

fn find_rule_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<Type> {
    function.find_entry().and_then(|entry| entry.resolve_slot(function)).or_else(|| {
        let mut frameworks = function.tracer.context.iter_frameworks();
        frameworks.find_map(|framework| (framework.infer_slot_type)(function, evidence))
    })
}

/// Whether `ty` has a class of a framework, which the model has seen too rarely to rank.
fn has_framework_class(context: &InferenceContext, ty: &Type) -> bool {
    ty.contains(&|part| {
        part.get_name().is_some_and(|class| {
            context
                .iter_frameworks()
                .any(|framework| !framework.classes.is_empty() && framework.defines_class(class))
        })
    })
}

fn is_known(value: &TypedValue) -> bool {
    value.weight >= MIN_VALUE_WEIGHT && is_precise(&value.ty)
}

fn accepts_value(function: &FrameworkFunction, ty: &Type, value: &Type) -> bool {
    value.get_members().iter().all(|member| {
        function.tracer.context.snapshot.is_assignable(member, ty)
            || numpy::accepts_as_array(&function.tracer, ty, member)
    })
}

fn infer_parameter_type(
    function: &FrameworkFunction,
    evidence: &SlotEvidence,
) -> Option<(Type, f32)> {
    let (context, constraints) = (function.tracer.context, &evidence.constraints);
    let (ty, weight) = match find_rule_type(function, evidence) {
        Some(ty) => (ty, 1.0),
        None => find_common_argument_type(context, evidence)?,
    };
    let is_none = |value: &TypedValue| value.ty.is_optional();
    let is_object = ty.is_class("builtins:object");
    let ty = if evidence.inflow.iter().any(is_none) && !is_object { ty.to_optional() } else { ty };
    // The function's callers and its body can show that the parameter is something else.
    let mut values = evidence.inflow.iter().filter(|value| value.weight >= MIN_VALUE_WEIGHT);
    let has_member = |member: &str| {
        ty.exclude_none().get_members().iter().any(|class| {
            context.snapshot.has_member(class, member) != Some(false)
                || context.snapshot.has_dynamic_member(class, member)
        })
    };
    let is_related = |class: &Type| {
        accepts_value(function, &ty, class) || accepts_value(function, class, &ty.exclude_none())
    };
    let is_consistent = values.all(|value| accepts_value(function, &ty, &value.ty))
        && constraints.members.iter().all(|(member, _)| has_member(member))
        && constraints.tested_classes.iter().all(|(class, _)| is_related(class));
    is_consistent.then_some((ty, weight))
}

/// The framework class that every argument has, unless only tests pass one.
fn find_common_argument_type(
    context: &InferenceContext,
    evidence: &SlotEvidence,
) -> Option<(Type, f32)> {
    let values = evidence.inflow.iter().filter(|value| value.ty != Type::None).collect_vec();
    let ty = values.iter().map(|value| value.ty.exclude_none()).all_equal_value().ok()?;
    let project = context.graph.modules.project;
    let is_fixed = values.iter().all(|value| is_known(value))
        && values.iter().any(|value| !project[value.node_ref.file].is_test)
        && !evidence.constraints.is_narrowed
        && ty.count_names() <= MAX_ARGUMENT_TYPE_NAMES
        && has_framework_class(context, &ty)
        && context.find_framework_violation(evidence, &ty).is_none();
    is_fixed.then(|| (ty, values.iter().map(|value| value.weight).fold(0.0, f32::max)))
}

/// The join of the returned values. The type that a rule expects stands in for the unknown ones.
fn infer_return_type(function: &FrameworkFunction, evidence: &SlotEvidence) -> Option<(Type, f32)> {
    let (tracer, context) = (&function.tracer, function.tracer.context);
    if evidence.inflow.is_empty() || function.id.get_function(context.graph.modules).is_generator {
        return None;
    }
    let mut is_from_rule = false;
    let values = evidence.inflow.iter().map(|value| {
        let node = context.graph.get_node(value.node_ref);
        let is_expression = value.node_ref.file == tracer.file && !node.kind().is_definition();
        // The weight of `value` includes that of arguments, which a rule may not depend on.
        let traced = is_expression.then(|| tracer.trace_root(node)).flatten();
        let traced =
            traced.map(|traced| TypedValue { ty: traced.ty, weight: traced.weight, ..*value });
        let traced = traced.filter(is_known);
        is_from_rule |= traced.is_some();
        traced.unwrap_or_else(|| value.clone())
    });
    let (known, unknown): (Vec<_>, Vec<_>) = values.partition(is_known);
    let weight = known.iter().map(|value| value.weight).fold(1.0, f32::min);
    let joined = context.snapshot.join_types(known.iter().map(|value| value.ty.clone()));
    let expected = find_rule_type(function, evidence).filter(|expected| {
        let is_none_or_accepted = |value: &TypedValue| {
            value.weight < MIN_VALUE_WEIGHT
                || accepts_value(function, &expected.to_optional(), &value.ty)
        };
        known.iter().chain(&unknown).all(is_none_or_accepted)
    });
    let has_overrides = !context.graph.overrides.get_children(function.id).is_empty();

    let is_exact = unknown.is_empty() && !has_overrides;
    let (ty, weight) = match expected {
        _ if joined == Type::None && is_exact => (is_from_rule.then_some(joined)?, weight),
        // A class is more precise than its base, but containers are invariant.
        Some(expected)
            if is_exact
                && can_refine(&joined, &expected)
                && context.find_framework_violation(evidence, &joined).is_none() =>
        {
            (joined, weight)
        }
        Some(expected) if known.iter().chain(&unknown).any(|value| value.ty.is_optional()) => {
            (expected.to_optional(), 1.0)
        }
        Some(expected) => (expected, 1.0),
        None if is_exact && (is_from_rule || has_framework_class(context, &joined)) => {
            (joined, weight)
        }
        None => return None,
    };
    let has_self = evidence.items.iter().any(|item| item.kind == EvidenceKind::ReturnsSelf);
    let is_writable = ty.exclude_none().get_members().len() <= MAX_UNION_MEMBERS
        && ty != Type::Any
        && !ty.contains(&|part| matches!(part, Type::Variable(_) | Type::SelfType | Type::Never))
        && context.find_framework_violation(evidence, &ty).is_none();
    (is_writable && !has_self).then_some((ty, weight))
}

/// Whether the `joined` values are a better return type than the `expected` one.
fn can_refine(joined: &Type, expected: &Type) -> bool {
    let is_container = |ty: &Type| {
        !ty.is_class(TUPLE)
            && !ty.get_arguments().is_empty()
            && ty.get_name().is_some_and(|class| class.get_module() == "builtins")
    };
    !expected.contains(&is_container) && !joined.contains(&is_container) && *joined != Type::Any
}
