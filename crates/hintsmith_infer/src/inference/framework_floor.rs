//! Raises the confidence of a type that a framework fixes.

use crate::evidence::EvidenceKind;
use crate::model::ScoredCandidate;

const FRAMEWORK_CONFIDENCE: f32 = 0.9;

/// The training corpus has too few labels with a framework's class for the model to trust the
/// rules. A fixed type gets their confidence, or that of the estimates that it depends on.
pub fn raise_framework_confidence(ranking: &mut [ScoredCandidate]) {
    let fixed = ranking.iter().enumerate().find_map(|(index, candidate)| {
        let item = candidate.evidence.iter().find(|item| {
            item.kind == EvidenceKind::SpecialMethod
                && item.node_ref.is_some()
                && item.ty.is_optional() == candidate.ty.is_optional()
        })?;
        Some((index, item.weight))
    });
    let Some((index, weight)) = fixed else { return };
    // The only other candidate is the same type with or without `None`.
    ranking[..=index].rotate_right(1);
    let confidence = weight.min(FRAMEWORK_CONFIDENCE.max(ranking[0].confidence));
    ranking.iter_mut().for_each(|other| other.confidence = other.confidence.min(1.0 - confidence));
    ranking[0].confidence = confidence;
}
