//! Equivalent types, between which authors choose by style.

use crate::evidence::{Candidate, Evidence, EvidenceKind, SlotEvidence};
use hintsmith_python::types::Type;

/// `Iterator[T]` is the shortest spelling, so another must be this much more probable to be chosen.
const ITERATOR_PREFERENCE: f32 = 2.5;

/// Gives the best of the equivalent types their summed probability. Otherwise `Generator` and
/// `Iterator` would split it, and a fully known return type would stay below the threshold.
pub fn merge_probabilities(
    evidence: &SlotEvidence,
    is_parameter: bool,
    candidates: &[Candidate],
    confidences: &mut [f32],
) {
    let find_evidence = |kind: EvidenceKind| evidence.items.iter().find(|item| item.kind == kind);
    let enclosing_class = evidence.enclosing_class.as_ref().and_then(Type::get_name);
    let is_receiver = |ty: &Type| {
        *ty == Type::SelfType || (ty.get_name().is_some() && ty.get_name() == enclosing_class)
    };
    // `list[int]`, `Sequence[int]` and `Iterable[int]` are all right for a value that is known to be
    // the first, with no inferred type behind it.
    let is_same_collection = |returned: &Evidence, candidate: &Candidate| {
        returned.weight >= 1.0
            && evidence.inflow.iter().all(|value| value.ty.is_fully_known())
            && !returned.ty.get_arguments().is_empty()
            && candidate.ty.get_arguments() == returned.ty.get_arguments()
            && candidate.inflow_coverage >= Some(1.0)
    };
    let always_raises = evidence.is_raising_function();
    let is_equivalent = |candidate @ Candidate { ty, .. }: &Candidate| match (
        find_evidence(EvidenceKind::Yielded),
        find_evidence(EvidenceKind::Returned),
    ) {
        (Some(yielded), _) => ty.get_arguments().first() == yielded.ty.get_arguments().first(),
        (_, Some(returned)) => {
            (is_receiver(&returned.ty) && is_receiver(ty))
                || is_same_collection(returned, candidate)
        }
        _ if is_parameter => is_receiver(ty),
        _ => always_raises && matches!(ty, Type::Never | Type::None),
    };
    let equivalents: Vec<usize> =
        (0..confidences.len()).filter(|&index| is_equivalent(&candidates[index])).collect();
    // `Self` preserves a subclass's type, but a new instance is assignable only to the class.
    let is_preferred = |index: usize| match &candidates[index].ty {
        ty if always_raises => *ty == Type::Never,
        ty => (*ty == Type::SelfType) == find_evidence(EvidenceKind::ReturnsSelf).is_some(),
    };
    let compute_preference = |index: usize| {
        let name = candidates[index].ty.get_name().map_or("", |name| name.get_last_name());
        confidences[index] * if name.ends_with("Iterator") { ITERATOR_PREFERENCE } else { 1.0 }
    };
    let best = equivalents.iter().copied().max_by(|&a, &b| {
        is_preferred(a)
            .cmp(&is_preferred(b))
            .then(compute_preference(a).total_cmp(&compute_preference(b)))
    });
    if let Some(best) = best {
        confidences[best] = equivalents.iter().map(|&index| confidences[index]).sum();
    }
}
