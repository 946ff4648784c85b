//! Raises the confidence of the types that a traced run confirms.

use itertools::Itertools;

use crate::evidence::{Candidate, InferenceContext, SlotEvidence};
use hintsmith_python::types::Type;

/// The least confidence of the best type, and then those of the types that replace it in turn if a
/// checker rejects it. All reach the default thresholds.
const TRACED_CONFIDENCES: [f32; 3] = [0.8, 0.77, 0.76];
const MIN_MEMBER_COVERAGE: f32 = 0.75;
/// From this confidence on, `Any` on `*args` or `**kwargs` is preferred to the traced types.
const MIN_STARRED_ANY_CONFIDENCE: f32 = 0.5;

/// The model was trained without traces. Every candidate that is left accepts the traced values,
/// so only their generalization is uncertain, and the model only orders the candidates.
pub fn raise_traced_confidence(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidates: &[Candidate],
    confidences: &mut [f32],
) {
    let order = list_confirmed_candidates(context, evidence, candidates, confidences);
    let Some(&best) = order.first() else { return };
    let best_confidence = confidences[best].max(TRACED_CONFIDENCES[0]);
    confidences.iter_mut().for_each(|other| *other = other.min(1.0 - best_confidence));
    for (index, confidence) in order.into_iter().zip(TRACED_CONFIDENCES) {
        confidences[index] = confidence;
    }
    confidences[best] = best_confidence;
}

/// The indices of the candidates to try, in order.
fn list_confirmed_candidates(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    candidates: &[Candidate],
    confidences: &[f32],
) -> Vec<usize> {
    let Some(traced) = context.traced_types.find_types(evidence.slot) else { return Vec::new() };
    let indices =
        (0..confidences.len()).sorted_by(|&a, &b| confidences[b].total_cmp(&confidences[a]));
    let any = indices.clone().find(|&index| candidates[index].ty == Type::Any);
    let values = traced.iter().filter(|ty| **ty != Type::None);
    let class_count = values.map(Type::get_name).unique().count();
    // The arguments that tests pass on to another function are a small sample of its options.
    if evidence.slot.get_slot(context.graph.modules).is_starred()
        && any.is_some_and(|any| {
            confidences[any] >= MIN_STARRED_ANY_CONFIDENCE || evidence.constraints.is_splatted
        })
    {
        return Vec::from_iter(any);
    }
    if class_count == 0 {
        return Vec::new();
    }
    let is_confirmed = |&(rank, index): &(usize, usize)| {
        let candidate = &candidates[index];
        // A type variable accepts every value, so the trace says nothing in its favour.
        let has_variable = candidate.ty.contains(&|part| matches!(part, Type::Variable(_)));
        candidate.ty != Type::Any
            && (rank == 0 || !has_variable)
            && candidate.member_coverage.is_none_or(|coverage| coverage >= MIN_MEMBER_COVERAGE)
            && evidence.iter_supporting(candidate).any(|item| item.kind.is_code_evidence())
    };
    let mut order = indices.enumerate().filter(is_confirmed).map(|(_, index)| index).collect_vec();
    // `Any` is the answer for values of several classes that no other type covers.
    let is_traced = |any: usize| {
        evidence
            .iter_supporting(&candidates[any])
            .any(|item| context.is_traced(evidence.slot, item))
    };
    if let Some(any) = any.filter(|&any| class_count > 1 || is_traced(any)) {
        order.truncate(TRACED_CONFIDENCES.len() - 1);
        order.push(any);
    }
    order
}
