//! Corrects ranked candidates to the types that the code shows to be right.
//!
//! The model predicts what authors write, and they often omit a union member that the body
//! handles, or name one instance of a generic type. Such a candidate passes its probability on to
//! the corrected type.

use super::vetoes::is_concrete_builtin;
use super::{Candidate, EvidenceKind, InferenceContext, SlotEvidence, dunders, samples};
use hintsmith_python::types::{ClassLookup, Type};

pub fn widen_candidates(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidates: &mut Vec<Candidate>,
    confidences: &mut Vec<f32>,
) {
    let mut index = 0;
    while index < confidences.len() {
        let corrected = find_corrected_type(context, evidence, &candidates[index]);
        let Some(ty) = corrected.filter(|ty| {
            *ty != candidates[index].ty
                && context.find_contradicting_type(evidence.slot, ty).is_none()
        }) else {
            index += 1;
            continue;
        };
        match candidates.iter().position(|other| other.ty == ty) {
            Some(target) => {
                confidences[target] = (confidences[target] + confidences[index]).min(1.0);
                let evidence_indices = std::mem::take(&mut candidates[index].evidence_indices);
                candidates[target].evidence_indices.extend(evidence_indices);
                candidates.remove(index);
                confidences.remove(index);
            }
            None => {
                candidates[index].is_incomplete = !ty.is_fully_known();
                candidates[index].ty = ty;
                index += 1;
            }
        }
    }
}

fn find_corrected_type(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
) -> Option<Type> {
    let ty = &candidate.ty;
    let is_top_type = *ty == Type::Any || ty.is_class("builtins:object");
    if evidence.is_raising_helper {
        return Some(Type::Never);
    }
    if let Some(generic) = evidence.find_generic_type()
        && (is_top_type
            || candidate.is_incomplete
            || samples::is_test_sample(context, evidence, candidate)
            || (has_variable(generic) && is_instantiation(context, evidence, candidate)))
    {
        return Some(generic.clone());
    }
    if *ty == Type::Any
        && let Some(known) = evidence.find_known_result()
    {
        return Some(known.clone());
    }
    if ty.is_class("builtins:bool") && dunders::is_exit_always_false(context, evidence) {
        return Some(Type::Literal("False".into(), "builtins:bool".into()));
    }
    if let Some(iterator) = dunders::find_iterator_type(context, evidence, ty) {
        return Some(iterator);
    }
    if evidence.accepted_types.is_empty() || is_top_type {
        return None;
    }
    let (snapshot, float) = (context.snapshot, Type::new_builtin("float"));
    if ty.exclude_none().is_class("builtins:int") && evidence.accepted_types == [float.clone()] {
        return Some(if ty.is_optional() { float.to_optional() } else { float });
    }
    // An instance of another class may be of a subclass that the code tests for.
    let is_builtin = ty.exclude_none().get_members().iter().all(is_concrete_builtin);
    let missing = evidence.accepted_types.iter().filter(|accepted| {
        (is_builtin || **accepted == Type::None)
            && !snapshot.is_assignable(accepted, ty)
            && !ty.get_members().iter().any(|member| snapshot.is_assignable(member, accepted))
    });
    Some(Type::new_union(missing.chain([ty]).cloned()))
}

fn has_variable(ty: &Type) -> bool {
    ty.contains(&|part| matches!(part, Type::Variable(_)))
}

/// Whether `candidate` is an arbitrary instance of the type of a value that is passed through.
/// The result's type follows from the parameters, and a parameter's from its arguments or name.
fn is_instantiation(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidate: &Candidate,
) -> bool {
    let is_passed = evidence.inflow.iter().any(|value| {
        value.ty.is_fully_known() && context.snapshot.is_assignable(&value.ty, &candidate.ty)
    });
    let is_inherited = evidence.iter_supporting(candidate).any(|item| {
        matches!(
            item.kind,
            EvidenceKind::SpecialMethod
                | EvidenceKind::DeclaredParent
                | EvidenceKind::LibraryParent
                | EvidenceKind::Documented
                | EvidenceKind::ClassVariable
        )
    });
    !is_inherited
        && (evidence.slot.get_slot(context.graph.modules).is_return()
            || has_variable(&candidate.ty)
            || (is_passed && candidate.ty.exclude_none().get_members().len() > 1)
            || !(is_passed || samples::is_predicted_by_name(evidence, candidate)))
}

impl SlotEvidence<'_> {
    /// The type of the returned values, if the checker knows all of them without an estimate.
    pub(crate) fn find_known_result(&self) -> Option<&Type> {
        let is_known = |ty: &Type| !ty.contains(&Type::is_dynamic);
        let returned = self.items.iter().find(|item| item.kind == EvidenceKind::Returned)?;
        let are_values_known =
            self.inflow.iter().all(|value| value.weight >= 1.0 && is_known(&value.ty));
        let is_excluded = self.rejected.iter().any(|(ty, _)| *ty == returned.ty);
        (are_values_known && is_known(&returned.ty) && !is_excluded).then_some(&returned.ty)
    }

    /// Whether the slot is the result of a function that always raises. A method does not count,
    /// since it may have overrides that return.
    pub(crate) fn is_raising_function(&self) -> bool {
        self.enclosing_class.is_none()
            && self.items.iter().any(|item| item.kind == EvidenceKind::AlwaysRaises)
    }

    /// The type variable or `Hashable` that covers every value that the code accepts.
    pub(super) fn find_generic_type(&self) -> Option<&Type> {
        let find_item = |kind: EvidenceKind, is_generic: fn(&Type) -> bool| {
            self.items.iter().find(|item| item.kind == kind && is_generic(&item.ty))
        };
        let item = find_item(EvidenceKind::Identity, |_| true)
            .or_else(|| find_item(EvidenceKind::Structure, |ty| ty.is_class(samples::HASHABLE)))?;
        Some(&item.ty)
    }
}
