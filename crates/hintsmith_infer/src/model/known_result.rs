//! Raises the confidence of a return type that the checker has established.

use crate::evidence::{Candidate, SlotEvidence};
use hintsmith_python::types::Type;

const MIN_CONFIDENCE: f32 = 0.5;
const KNOWN_RESULT_CONFIDENCE: f32 = 0.8;

/// If the type of every returned value is known, and is also the model's choice, the remaining
/// probability is only on wider spellings of a correct type.
pub fn raise_known_result_confidence(
    evidence: &SlotEvidence,
    candidates: &[Candidate],
    confidences: &mut [f32],
) {
    // A method that returns `None` may be a hook whose overrides return a value.
    let returned = evidence.find_known_result().filter(|ty| **ty != Type::None);
    let Some(known) = returned.or(evidence.is_raising_function().then_some(&Type::Never)) else {
        return;
    };
    for (candidate, confidence) in candidates.iter().zip(confidences) {
        if candidate.ty == *known && *confidence >= MIN_CONFIDENCE {
            *confidence = confidence.max(KNOWN_RESULT_CONFIDENCE);
        }
    }
}
