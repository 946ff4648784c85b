//! Pools the ranked candidates of a question's slots.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::QuestionCandidate;
use crate::report::{list_reasons, remove_internal_notation};
use hintsmith_infer::evidence::InferenceContext;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_infer::model::ScoredCandidate;
use hintsmith_python::syntax::{Kind, ModuleIndexes};
use hintsmith_python::types::Type;

const MAX_CANDIDATES: usize = 4;
const MIN_CONFIDENCE: f32 = 0.02;
const MAX_REASONS: usize = 2;

pub struct PooledCandidate<'i> {
    pub ty: Type,
    /// The mean over all slots.
    pub confidence: f32,
    sources: Vec<(SlotId, &'i ScoredCandidate)>,
}

/// Whether the default or the first value of `slot` is `None`.
pub fn has_none_default(modules: &ModuleIndexes, slot: SlotId) -> bool {
    let value = slot.get_slot(modules).value;
    value.is_some_and(|id| modules[slot.file].get_node(id).kind() == Kind::None)
}

pub fn format_candidate(ty: &Type) -> String {
    ty.replace_unknown_with_any().format_readable()
}

/// By descending confidence. A slot for which `strips_none` holds votes without `None`.
pub fn pool_candidates<'i>(
    inference: &'i Inference,
    slots: &[SlotId],
    strips_none: impl Fn(SlotId) -> bool,
) -> Vec<PooledCandidate<'i>> {
    let mut sources = BTreeMap::<Type, Vec<_>>::new();
    for &slot in slots {
        for scored in inference.rankings.get(&slot).into_iter().flatten() {
            let ty = if strips_none(slot) { scored.ty.strip_optional() } else { scored.ty.clone() };
            sources.entry(ty.replace_unknown_with_any()).or_default().push((slot, scored));
        }
    }
    let pooled = sources.into_iter().map(|(ty, sources)| {
        let total: f32 = sources.iter().map(|(_, scored)| scored.confidence).sum();
        PooledCandidate { ty, confidence: (total / slots.len() as f32).min(1.0), sources }
    });
    pooled.sorted_by(|a, b| b.confidence.total_cmp(&a.confidence)).collect()
}

/// Locations in the evidence are relative to the file of `shown`.
pub fn list_candidates(
    inference: &Inference,
    context: &InferenceContext,
    slots: &[SlotId],
    shown: SlotId,
) -> Vec<QuestionCandidate> {
    let modules = inference.graph.modules;
    // An answer gains `None` in the slots that have it as their default.
    let is_mixed = !slots.iter().all(|&slot| has_none_default(modules, slot));
    let pooled =
        pool_candidates(inference, slots, |slot| is_mixed && has_none_default(modules, slot));
    let likely = pooled.into_iter().filter(|candidate| candidate.confidence >= MIN_CONFIDENCE);
    let distinct = likely.unique_by(|candidate| format_candidate(&candidate.ty));
    let candidates = distinct.take(MAX_CANDIDATES).map(|candidate| {
        let text = format_candidate(&candidate.ty);
        let sources = candidate.sources.iter();
        let strongest = sources.clone().max_by(|a, b| a.1.confidence.total_cmp(&b.1.confidence));
        let evidence = (strongest.into_iter())
            .flat_map(|&(slot, scored)| list_reasons(context, slot, scored, &text, MAX_REASONS))
            .map(|reason| reason.format_with_location(&modules.project[shown.file].path))
            .collect();
        let rejection = sources.into_iter().find_map(|(slot, scored)| {
            let rejection = inference.rejections.get(slot)?.iter().find(|r| r.ty == scored.ty)?;
            Some(remove_internal_notation(&rejection.reason))
        });
        QuestionCandidate { text, confidence: candidate.confidence, evidence, rejection }
    });
    candidates.collect()
}
