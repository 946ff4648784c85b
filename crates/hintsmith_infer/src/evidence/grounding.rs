//! Keeps estimates from confirming each other.
//!
//! Overrides, callers and same-named slots exchange estimates in every iteration, so one wrong
//! estimate could reach high confidence in all of them. The first iteration has no cycle. Later, a slot
//! passes on no more confidence than it had then, or than its most confident source has now.

use rustc_hash::FxHashMap;

use super::{Evidence, EvidenceKind};
use crate::graph::SlotId;
use hintsmith_python::types::Type;

/// The fraction of its confidence that an estimate passes on in any case.
const MIN_PASSED_FRACTION: f32 = 0.6;

/// The best types of each slot's first ranking, without `None`, with their confidences.
#[derive(Default)]
pub struct FirstRankings(FxHashMap<SlotId, Vec<(Type, f32)>>);

fn to_key(ty: &Type) -> Type {
    ty.strip_optional().replace_unknown_with_any()
}

impl FirstRankings {
    /// Does nothing if `slot` already has a ranking.
    pub fn record_ranking<'t>(
        &mut self,
        slot: SlotId,
        ranking: impl Iterator<Item = (&'t Type, f32)>,
    ) {
        self.0
            .entry(slot)
            .or_insert_with(|| ranking.map(|(ty, confidence)| (to_key(ty), confidence)).collect());
    }

    pub fn get_confidence(&self, slot: SlotId, ty: &Type) -> f32 {
        let Some(ranking) = self.0.get(&slot) else { return 0.0 };
        let key = to_key(ty);
        ranking.iter().filter(|(other, _)| *other == key).map(|(_, confidence)| confidence).sum()
    }

    /// The part of `confidence` that other slots may rely on. `evidence` supports `ty`.
    pub fn limit_confidence(
        &self,
        slot: SlotId,
        ty: &Type,
        confidence: f32,
        evidence: &[Evidence],
    ) -> f32 {
        let limit = self.get_confidence(slot, ty).max(compute_source_confidence(evidence.iter()));
        confidence.min(limit.max(MIN_PASSED_FRACTION * confidence))
    }
}

/// The highest confidence among the estimates that `evidence` comes from.
pub fn compute_source_confidence<'e>(evidence: impl Iterator<Item = &'e Evidence>) -> f32 {
    use EvidenceKind::*;
    let is_from_estimate = |item: &&Evidence| {
        // The weights of these kinds are scores, and not confidences.
        let is_scored = matches!(item.kind, HasMembers | LinkedMembers | Structure | TestedOrOther);
        item.kind.is_observation() && !is_scored && item.weight < 1.0
    };
    evidence.filter(is_from_estimate).map(|item| item.weight).fold(0.0, f32::max)
}
