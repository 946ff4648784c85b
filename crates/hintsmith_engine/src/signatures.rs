//! Ranks signatures jointly: a type a little below the threshold may complete a certain one.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use crate::targets::{Selection, remove_uninformative_any};
use crate::validate::Validation;
use hintsmith_checker::Snapshot;
use hintsmith_infer::evidence::{Evidence, EvidenceKind};
use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_infer::inference::{Inference, Overlay, TypeAssignment};
use hintsmith_infer::model::{ScoredCandidate, Support};
use hintsmith_python::types::{ClassLookup, Origin, Type};

/// The minimum for a proven type, in typed and in never-typed code. Its confidence is only that of
/// its annotation text, for which never-typed code has no conventions.
const MIN_PROVEN_CONFIDENCES: [f32; 2] = [0.5, 0.1];
const MIN_UNCERTAIN_CONFIDENCE: f32 = 0.6;
/// The minimum for a type that passes `is_stated`.
const MIN_STATED_CONFIDENCE: f32 = 0.45;
/// The minimum product of a completed signature's confidences. The product underestimates the
/// probability that all are right, since errors in one function are correlated.
const MIN_JOINT_CONFIDENCE: f32 = 0.4;

/// Whether `overlay` annotates every slot that the signature around `slot` requires.
/// A variable has no other slots.
pub fn is_signature_complete(overlay: &Overlay, selection: &Selection, slot: SlotId) -> bool {
    slot.get_function_id(overlay.modules).is_none_or(|function| {
        let required = selection.list_required_slots(overlay.modules, function);
        required.into_iter().all(|slot| overlay.is_written(slot))
    })
}

/// Which types below the threshold may complete a signature.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    /// Those that the code proves.
    Proven,
    /// One likely type, for a reviewer to check.
    Likely,
}

/// The types below `threshold` that complete the signatures of `targets`.
pub fn choose_uncertain_types(
    inference: &Inference,
    selection: &Selection,
    targets: &[SlotId],
    threshold: f32,
    completion: Completion,
) -> TypeAssignment {
    let (modules, snapshot) = (inference.graph.modules, inference.overlay.checker.take_snapshot());
    let min_proven_confidence = MIN_PROVEN_CONFIDENCES[usize::from(inference.is_never_typed)];
    let complete_signature = |(function, slots): (FunctionId, Vec<SlotId>)| {
        let required = selection.list_required_slots(modules, function).into_iter();
        let candidates = required.map(|slot| {
            Some((
                slot,
                inference.find_best_candidate(slot, 0.0).filter(|_| slots.contains(&slot))?,
            ))
        });
        let mut candidates: Vec<_> = candidates.collect::<Option<_>>()?;
        let joint_confidence: f32 = candidates.iter().map(|(_, best)| best.confidence).product();
        candidates.retain(|(_, best)| best.confidence < threshold);
        let is_proven = |(_, best): &(SlotId, &ScoredCandidate)| {
            best.support == Support::Proven && best.confidence >= min_proven_confidence
        };
        let is_starred = |slot: &SlotId| slot.get_slot(modules).is_starred();
        let is_likely = |(slot, best): &(SlotId, &ScoredCandidate)| {
            (best.confidence >= MIN_UNCERTAIN_CONFIDENCE
                && is_supported_by_code(best, is_starred(slot)))
                || (best.confidence >= MIN_STATED_CONFIDENCE && is_stated(&snapshot, best))
        };
        let is_complete = match completion {
            Completion::Proven => candidates.iter().all(is_proven),
            // `*args` and `**kwargs` are one decision: neither gets `Any` without the other.
            Completion::Likely => {
                (candidates.len() == 1 || candidates.iter().all(|(slot, _)| is_starred(slot)))
                    && joint_confidence >= MIN_JOINT_CONFIDENCE
                    && candidates.iter().all(is_likely)
            }
        };
        is_complete.then(|| candidates.into_iter().map(|(slot, best)| (slot, best.ty.clone())))
    };
    let functions = targets.iter().filter_map(|&slot| Some((slot.get_function_id(modules)?, slot)));
    functions.into_group_map().into_iter().filter_map(complete_signature).flatten().collect()
}

/// Below the threshold, a name or another estimate does not justify a type. `Any` on `*args` and
/// `**kwargs` claims nothing.
fn is_supported_by_code(candidate: &ScoredCandidate, is_starred: bool) -> bool {
    if candidate.ty == Type::Any {
        return is_starred;
    }
    let has_code_evidence = candidate.evidence.iter().any(|item| item.kind.is_code_evidence());
    has_code_evidence && candidate.evidence.iter().any(Evidence::is_direct)
}

/// Whether the docstring gives exactly this type, or all known values are of a library's class.
/// The model's remaining probability is then on other correct types, such as a base class.
fn is_stated(snapshot: &Snapshot, candidate: &ScoredCandidate) -> bool {
    let is_library_class = (candidate.ty.get_name())
        .is_some_and(|class| snapshot.get_class_info(class).origin == Origin::Dependency);
    let items = candidate.evidence.iter();
    items.filter(|item| item.weight >= 1.0 && item.ty == candidate.ty).any(|item| match item.kind {
        EvidenceKind::Documented => true,
        EvidenceKind::Argument | EvidenceKind::Returned => is_library_class,
        _ => false,
    })
}

/// Adds to `assignment`, which passes ty, the uncertain types that pass too and still complete
/// their signatures. They come last, so that they never displace a certain type.
pub fn add_uncertain_types(
    validation: &mut Validation,
    selection: &Selection,
    assignment: &mut TypeAssignment,
) -> Result<()> {
    let Inference { overlay, uncertain_types, .. } = &validation.inference;
    let rejected_files = overlay.checker.get_rejected_files();
    let mut additions = uncertain_types.clone();
    additions.retain(|&slot, ty| {
        let function = slot.get_function_id(overlay.modules).into_iter();
        let mut required =
            function.flat_map(|function| selection.list_required_slots(overlay.modules, function));
        required.all(|other| overlay.is_written(other) || uncertain_types.contains_key(&other))
            && validation
                .inference
                .find_best_candidate(slot, 0.0)
                .is_some_and(|best| best.ty == *ty)
            && validation.is_rechecked(slot)
            && !rejected_files.contains_key(&slot.file)
    });
    if !additions.is_empty() {
        validation.validate_additions(assignment, additions, validation.threshold)?;
    }
    Ok(())
}

/// Removes the uncertain types of the signatures that have lost a slot, and validates the rest
/// with ty. Returns whether there were any.
pub fn remove_unneeded_types(
    validation: &mut Validation,
    selection: &Selection,
    assignment: &mut TypeAssignment,
) -> Result<bool> {
    let (modules, original_count) = (validation.inference.graph.modules, assignment.len());
    let uncertain_slots = validation.inference.uncertain_types.keys();
    let entities = BTreeSet::from_iter(uncertain_slots.map(|slot| slot.get_entity(modules)));
    loop {
        let inference = &validation.inference;
        let mut needed = assignment.clone();
        needed.retain(|&slot, ty| {
            !inference.is_uncertain(slot, ty)
                || is_signature_complete(&inference.overlay, selection, slot)
        });
        // An `Any` may have been informative only beside an uncertain type.
        remove_uninformative_any(modules, &mut needed);
        let previous_count = assignment.len();
        assignment.retain(|slot, _| {
            needed.contains_key(slot)
                || inference.is_fixed(*slot)
                || !entities.contains(&slot.get_entity(modules))
        });
        if assignment.len() == previous_count {
            return Ok(previous_count != original_count);
        }
        validation.validate_assignment(assignment, true)?;
    }
}
