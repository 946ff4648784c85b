//! Estimates the LLM's reliability, and merges its answers into the ranked candidates.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::graph::SlotId;
use crate::model::{ScoredCandidate, Support};
use hintsmith_python::types::Type;

/// A candidate of at least this confidence is never sent to the LLM or outranked by its answer.
pub const HIGH_CONFIDENCE: f32 = 0.95;
const MIN_RELIABILITY: f32 = 0.5;
/// Discounts the accuracy: slots with known types are easier than those that need the LLM.
const DIFFICULTY_EXPONENT: i32 = 3;
const EVIDENCE_TEXT: &str = "proposed by the language model";

/// The LLM's results on slots whose known types were hidden from it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    pub answered: u32,
    #[serde(rename = "right")]
    pub correct: u32,
}

impl Calibration {
    /// The probability of a correct answer for an uncertain slot. `None` below `MIN_RELIABILITY`.
    pub fn estimate_reliability(self) -> Option<f32> {
        // Add one incorrect answer (additive smoothing), so that a small sample scores low.
        let accuracy = self.correct as f32 / (self.answered + 1) as f32;
        Some(accuracy.powi(DIFFICULTY_EXPONENT))
            .filter(|&reliability| reliability >= MIN_RELIABILITY)
    }
}

/// The answers that violate no constraint.
#[derive(Default)]
pub struct LlmPredictions {
    pub reliability: f32,
    /// The slots that are annotated only with an LLM answer.
    pub optional_slots: FxHashSet<SlotId>,
    /// The latest answer comes last.
    answers: FxHashMap<SlotId, Vec<Type>>,
}

impl LlmPredictions {
    pub fn add_answer(&mut self, slot: SlotId, ty: Type) {
        self.answers.entry(slot).or_default().push(ty);
    }

    pub fn get_answers(&self, slot: SlotId) -> &[Type] {
        self.answers.get(&slot).map_or(&[], Vec::as_slice)
    }

    /// A fixed text, since the LLM's own text is never shown to users.
    pub fn get_evidence(&self, slot: SlotId, ty: &Type) -> Option<String> {
        self.get_answers(slot).contains(ty).then(|| EVIDENCE_TEXT.to_owned())
    }

    /// Mixes `reliability` with the ranker's confidence. Other candidates keep their confidence.
    pub fn merge_into_ranking(
        &self,
        slot: SlotId,
        is_starred: impl Fn() -> bool,
        ranking: &mut Vec<ScoredCandidate>,
    ) {
        if self.optional_slots.contains(&slot) {
            ranking.retain(|entry| self.get_answers(slot).contains(&entry.ty));
        }
        for (attempt, ty) in self.get_answers(slot).iter().enumerate() {
            let existing =
                ranking.iter().position(|entry| entry.ty == *ty).map(|index| ranking.remove(index));
            let (prior, evidence, observations) = existing
                .map(|entry| (entry.confidence, entry.evidence, entry.observations))
                .unwrap_or_default();
            // Each rejected attempt lowers the reliability for this slot.
            let reliability = self.reliability.powi(attempt as i32 + 1);
            let confidence =
                (reliability + (1.0 - reliability) * prior).min(HIGH_CONFIDENCE).max(prior);
            let index = ranking.partition_point(|entry| entry.confidence >= confidence);
            let is_writable = *ty != Type::Any || is_starred();
            let (ty, support) = (ty.clone(), Support::Partial);
            ranking.insert(
                index,
                ScoredCandidate { ty, confidence, is_writable, support, evidence, observations },
            );
        }
    }
}
