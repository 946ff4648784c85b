//! Whether the code proves a candidate, which is a different question from whether its author
//! would have spelled it that way.

use crate::evidence::{Candidate, EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use hintsmith_python::types::{ClassLookup, Origin, Type};

/// From this weight on, an inferred value is almost as reliable as a known one.
const MIN_RELIABLE_WEIGHT: f32 = 0.9;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Support {
    /// It accepts every value that the slot can get in the project.
    Proven,
    #[default]
    Partial,
    /// The slot has an unknown value, or no known one: names, uses and estimates decide.
    Speculative,
    /// The same, and it excludes a `None` for which the body seems to test.
    Doubtful,
}

pub fn classify_support(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
) -> Support {
    use EvidenceKind::*;
    let slot = evidence.slot.get_slot(context.graph.modules);
    let has_evidence = |kinds: &[EvidenceKind], min_weight: f32| {
        let mut items = evidence.iter_supporting(candidate);
        items.any(|item| kinds.contains(&item.kind) && item.weight >= min_weight)
    };
    let is_reliable =
        |value: &TypedValue| value.weight >= MIN_RELIABLE_WEIGHT && value.ty != Type::None;
    let declarations =
        [SpecialMethod, LibraryParent, DeclaredParent, Identity, Decorator, Required, Option];
    let statements = [Convention, Documented, ReturnsSelf, Fixture, ParsedOptions, Forwarded];
    match &candidate.ty {
        _ if slot.get_function().is_none() => Support::Partial,
        Type::Any if slot.is_starred() => Support::Proven,
        Type::Any | Type::None | Type::Never => Support::Partial,
        // The readers of an attribute usually need more than `object`.
        ty if ty.is_class("builtins:object") && evidence.constraints.is_stored => Support::Partial,
        ty if ty.is_class("builtins:object") && !slot.is_return() => Support::Proven,
        _ if has_evidence(&declarations, 1.0)
            || is_required_interface(evidence, candidate, has_evidence(&[Structure], 0.0))
            || covers_all_values(context, evidence, candidate) =>
        {
            Support::Proven
        }
        _ if has_evidence(&statements, 1.0)
            || has_evidence(&[SpecialMethod], 0.0)
            || has_external_evidence(context, evidence)
            || has_evidence(&[Yielded], MIN_RELIABLE_WEIGHT)
            || (evidence.inflow.iter().any(is_reliable)
                && evidence.compute_unknown_fraction() == 0.0) =>
        {
            Support::Partial
        }
        ty if slot.get_parameter_kind().is_some()
            && slot.value.is_none()
            && evidence.constraints.is_tested_for_truth
            && !ty.is_optional()
            && !is_usually_falsy(ty) =>
        {
            Support::Doubtful
        }
        _ => Support::Speculative,
    }
}

/// Whether a truth test of a `ty` is usually about its value, and not about `None`.
fn is_usually_falsy(ty: &Type) -> bool {
    ty.is_class("builtins:bool") || ty.is_class("builtins:int") || !ty.get_arguments().is_empty()
}

/// Whether a trace or a label gives the slot a value.
fn has_external_evidence(context: &InferenceContext, evidence: &SlotEvidence) -> bool {
    let is_labelled = |value: &TypedValue| context.find_source_label(value.node_ref).is_some();
    context.traced_types.get_types(evidence.slot).iter().any(|ty| *ty != Type::None)
        || (!context.labels.is_empty() && evidence.inflow.iter().any(is_labelled))
}

/// Whether `candidate` says only that the value is called or iterated, as the body does.
fn is_required_interface(
    evidence: &SlotEvidence,
    candidate: &Candidate,
    is_structural: bool,
) -> bool {
    let ty = candidate.ty.exclude_none().replace_unknown_with_any();
    let interfaces =
        [Type::new_callable(None, Type::Any), Type::new_generic("typing:Iterable", [Type::Any])];
    is_structural
        && interfaces.contains(&ty)
        && !evidence.constraints.is_narrowed
        && candidate.member_coverage >= Some(1.0)
        && candidate.inflow_coverage.is_none_or(|coverage| coverage >= 1.0)
}

/// Whether `candidate` accepts the slot's values whatever their unknown parts are.
fn covers_all_values(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
) -> bool {
    let is_covered = |value: &TypedValue| {
        let known = match value.weight >= 1.0 {
            true => &value.ty,
            false => context.graph.get_baseline_type(value.node_ref),
        };
        let widest = known
            .map_types(&|part| if part.is_dynamic() { Type::new_builtin("object") } else { part });
        context.snapshot.is_assignable(&widest, &candidate.ty)
    };
    let modules = context.graph.modules;
    let callee = evidence
        .slot
        .get_function_id(modules)
        .filter(|_| !evidence.slot.get_slot(modules).is_return());
    let is_public_parameter = callee
        .map(|id| id.get_function(modules))
        .is_some_and(|function| function.is_dunder() || !function.name.starts_with('_'));
    // A type variable accepts every value, so the values say nothing in its favour. The classes
    // that a project passes to its public functions are a sample of a hierarchy.
    let is_unproven = |part: &Type| {
        let origin = part.get_name().map(|class| context.snapshot.get_class_info(class).origin);
        matches!(part, Type::Variable(_))
            || (is_public_parameter && origin == Some(Origin::Project))
    };
    !candidate.ty.contains(&is_unproven)
        && evidence.iter_supporting(candidate).any(|item| item.kind.is_code_evidence())
        && candidate.member_coverage.is_none_or(|coverage| coverage >= 1.0)
        && evidence.inflow.iter().any(|value| value.ty != Type::None)
        && evidence.inflow.iter().all(is_covered)
        && !callee.is_some_and(|callee| context.graph.has_unseen_arguments(callee))
}
