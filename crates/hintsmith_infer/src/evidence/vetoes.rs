//! The static constraints that exclude a candidate, whatever its confidence.

use super::{
    Candidate, Evidence, EvidenceKind, InferenceContext, SlotEvidence, overrides, samples,
    sentinels,
};
use crate::graph::NodeRef;
use hintsmith_python::syntax::Kind;
use hintsmith_python::types::{ClassLookup, QualifiedName, TYPE, Type};

/// The static constraint that `candidate` violates, regardless of its evidence kind.
pub(super) fn find_violated_constraint(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
    max_names: usize,
) -> Option<&'static str> {
    let (modules, ty) = (context.graph.modules, &candidate.ty);
    let slot = evidence.slot.get_slot(modules);
    let is_iterator = |name: &QualifiedName| {
        name.get_module() == "typing"
            && ["Iterator", "Iterable", "Generator"]
                .iter()
                .any(|end| name.get_last_name().ends_with(end))
    };
    let has_evidence =
        |kind: EvidenceKind| evidence.iter_supporting(candidate).any(|item| item.kind == kind);
    let is_test_double =
        |part: &Type| part.get_name().and_then(|name| context.find_test_file(name)).is_some();

    let is_fixed = evidence.items.iter().any(|item| item.kind == EvidenceKind::SpecialMethod);
    // An inflow value of weight 1 must be assignable. The checker validates generic arguments.
    let rejects_known_value = evidence.inflow.iter().any(|value| {
        let collection = value.ty.get_name().filter(|class| {
            matches!(class.as_str(), "builtins:list" | "builtins:set" | "builtins:dict")
        });
        let erased = collection.map(|class| context.snapshot.instantiate_class(class));
        value.weight >= 1.0
            && (value.ty.count_names() == 1 || erased.is_some())
            && !ty.contains(&|part| matches!(part, Type::SelfType | Type::Literal(..)))
            && !context.snapshot.is_assignable(erased.as_ref().unwrap_or(&value.ty), ty)
    });
    let is_flag = slot.get_parameter_kind().is_some()
        && evidence.constraints.members.is_empty()
        && !has_evidence(EvidenceKind::Operand)
        && slot.value.is_some_and(|id| {
            matches!(modules[evidence.slot.file].get_node(id).kind(), Kind::True | Kind::False)
        });
    let lacks_member = (slot.get_parameter_kind().is_some()
        && !evidence.constraints.is_narrowed
        && candidate.member_coverage.is_some_and(|coverage| coverage < 0.5))
        || (is_concrete_builtin(&ty.exclude_none())
            && evidence.constraints.result_members.iter().any(|member| {
                context.snapshot.has_member(&ty.exclude_none(), member) == Some(false)
            }));
    let is_declared_counterpart = |item: &Evidence| {
        matches!(
            item.kind,
            EvidenceKind::Property | EvidenceKind::Forwarded | EvidenceKind::DeclaredParent
        ) && item.weight >= 1.0
            && !item.ty.is_dynamic()
    };
    let contradicts_declaration = evidence.items.iter().any(is_declared_counterpart)
        && evidence.iter_supporting(candidate).map(|item| item.kind).min()
            == Some(EvidenceKind::Predicted)
        && !evidence.items.iter().any(|item| {
            is_declared_counterpart(item) && context.snapshot.is_assignable(ty, &item.ty)
        });
    Some(match ty {
        _ if context.find_contradicting_type(evidence.slot, ty).is_some() => {
            "it does not accept a value of the traced run"
        }
        _ if is_fixed && has_evidence(EvidenceKind::SpecialMethod) => return None,
        _ if is_fixed => "the language fixes another type",
        Type::Any => return None,
        _ if let Some(reason) = context.find_framework_violation(evidence, ty) => reason,

        Type::None if !slot.is_return() => "it would accept only None",
        Type::Never if has_evidence(EvidenceKind::AlwaysRaises) => return None,
        _ if ty.contains(&|part| *part == Type::Never) => "some path returns a value",
        _ if context.is_generator(evidence.slot) && !ty.get_name().is_some_and(is_iterator) => {
            "a generator returns an iterator"
        }
        _ if evidence.partial_types.contains(ty) => "the code has other cases too",
        _ if ty.contains(&Type::is_preallocated_list) => {
            "None is only the list's initial fill value"
        }
        _ if is_flag && ty.get_members().iter().any(|member| member.is_class("builtins:int")) => {
            "it is a flag"
        }
        _ if ty.exclude_none().get_members().len() > 1 && ty.get_members().contains(&Type::Any) => {
            "a union with Any says no more than Any"
        }
        _ if rejects_known_value => "it does not accept a value that flows in",
        _ if !overrides::accepts_override_results(context, evidence.slot, ty) => {
            "an override returns something else"
        }
        _ if *ty == Type::SelfType
            && evidence
                .enclosing_class
                .as_ref()
                .and_then(Type::get_name)
                .is_some_and(|class| context.snapshot.inherits_from(class, TYPE)) =>
        {
            "a metaclass cannot use Self"
        }
        _ if evidence.constraints.rejected_type.as_ref() == Some(ty) => {
            "the code raises an error for it"
        }

        _ if fails_guard(context, evidence, ty) => "the code raises an error for it",
        _ if evidence.find_generic_type().is_none()
            && samples::is_test_sample(context, evidence, candidate) =>
        {
            "the code accepts any value, and only the tests use this type"
        }
        _ if sentinels::is_only_sentinel(context, evidence, ty) => "the code has other cases too",
        _ if contradicts_declaration => "only a name suggests it, and a declared type applies",
        _ if lacks_member => "it lacks members that are used",
        _ if ty.count_names() > max_names && context.type_index.get_alias(ty).is_none() => {
            "it is too long to read"
        }
        _ if !modules.project[evidence.slot.file].is_test && ty.contains(&is_test_double) => {
            "it belongs to the tests"
        }
        _ => return None,
    })
}

/// Whether `ty` is a built-in class that shares no instances with unrelated classes.
pub(super) fn is_concrete_builtin(ty: &Type) -> bool {
    ty.get_name()
        .is_some_and(|class| class.get_module() == "builtins" && class.get_path() != "object")
}

/// Whether the function raises for a member of `ty`, in an `isinstance` check of its parameter.
fn fails_guard(context: &InferenceContext, evidence: &SlotEvidence, ty: &Type) -> bool {
    let graph = context.graph;
    let is_checked = |call: NodeRef| {
        let subject =
            graph.get_node(call).get_argument(0).filter(|_| call.file == evidence.slot.file);
        let module = &graph.modules[call.file];
        subject.is_some_and(|node| {
            module.resolve_parameter(node) == Some(evidence.slot.index)
                && module.find_single_binding(node).is_some()
        })
    };
    let guards = evidence.constraints.expected_types.iter();
    guards
        .filter(|item| item.kind == EvidenceKind::Required && item.node_ref.is_some_and(is_checked))
        .any(|guard| {
            guard.ty.get_members().iter().all(is_concrete_builtin)
                && ty.get_members().iter().any(|member| {
                    is_concrete_builtin(member)
                        && !context.snapshot.is_assignable(member, &guard.ty)
                })
        })
}
