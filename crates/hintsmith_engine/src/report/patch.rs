//! Reports the overlay as a patch, and the types that were withheld from it.

use itertools::Itertools;

use super::checker_message::remove_internal_notation;
use super::fixes::suggest_fix;
use super::{Annotation, FilePatch, Reason, Report, Withheld, list_reasons};
use crate::validate::{HIGH_CONFIDENCE, Validation};
use hintsmith_checker::DiagnosticKind;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::types::Type;

const MAX_REASONS: usize = 2;
const ANSWER_REASON: &str = "given as an answer";

/// Reports `assignment`, which is in the overlay, and what was withheld from it.
pub fn add_patch(
    validation: &mut Validation,
    assignment: &TypeAssignment,
    include_blocked: bool,
    report: &mut Report,
) {
    let (withheld, mut assignment) = (list_withheld(validation), assignment.clone());
    if include_blocked {
        let blocked = withheld.iter().map(|(key, _)| key).filter(|key| is_blocked(validation, key));
        assignment.extend(blocked.cloned());
        validation.inference.overlay.apply_assignment(&assignment, true);
    }
    report.patch = build_patch(&validation.inference, &assignment);
    for ((slot, _), withheld) in withheld {
        let is_included = validation.inference.overlay.is_written(slot);
        // `Report::answers` has the rejected answers.
        if is_included || !validation.inference.is_fixed(slot) {
            report.withheld.push(Withheld { is_included, ..withheld });
        }
    }
}

/// Whether existing code caused the rejection, and not a limit or the annotation's text.
fn is_blocked(validation: &Validation, key: &(SlotId, Type)) -> bool {
    let error = validation.rejection_errors.get(key);
    error.is_some_and(|error| {
        error.kind != DiagnosticKind::Crash
            && (error.annotation_slots.is_empty() || error.kind.is_return())
    })
}

pub fn build_annotation(inference: &Inference, slot: SlotId, ty: &Type) -> Option<Annotation> {
    let (modules, module) = (inference.graph.modules, &inference.graph.modules[slot.file]);
    let fixed = inference.get_fixed_candidate(slot);
    let ranking = fixed.map(std::slice::from_ref).or_else(|| Some(inference.rankings.get(&slot)?));
    let scored = ranking?.iter().find(|scored| scored.ty == *ty)?;
    let snapshot = inference.overlay.checker.take_snapshot();
    let text = inference.overlay.get_annotated(slot.file).texts.get(&slot.index);
    let text = text.cloned().unwrap_or_else(|| ty.format_readable());
    let reasons = match fixed {
        Some(_) => vec![ANSWER_REASON.to_owned().into()],
        None => list_reasons(&inference.build_context(&snapshot), slot, scored, &text, MAX_REASONS),
    };
    let llm_reason = inference.llm_predictions.get_evidence(slot, ty).map(Reason::from);
    Some(Annotation {
        entity: module.get_entity_name(slot.index),
        slot: slot.get_slot(modules).name.to_owned(),
        line: module.get_entity_node(slot.index).get_line(),
        text,
        confidence: scored.confidence,
        is_uncertain: inference.is_uncertain(slot, ty),
        evidence: llm_reason.into_iter().chain(reasons).collect(),
    })
}

/// The files as they are in the overlay.
fn build_patch(inference: &Inference, assignment: &TypeAssignment) -> Vec<FilePatch> {
    let project = inference.graph.modules.project;
    let files = inference.overlay.iter_written_slots().chunk_by(|slot| slot.file);
    let patches = files.into_iter().filter_map(|(file, slots)| {
        let (source, new_text) =
            (project[file].source.as_ref().ok()?, inference.overlay.render_text(file));
        Some(FilePatch {
            path: project[file].path.clone(),
            is_new: false,
            old_bytes: source.encode_text(&source.text),
            new_bytes: source.encode_text(&new_text),
            old_text: source.text.clone(),
            new_text,
            annotations: slots
                .filter_map(|slot| build_annotation(inference, slot, &assignment[&slot]))
                .collect(),
        })
    });
    patches.collect()
}

/// The high-confidence types that were rejected, and whose slots are unannotated.
fn list_withheld(validation: &Validation) -> Vec<((SlotId, Type), Withheld)> {
    let modules = validation.inference.graph.modules;
    let unannotated = validation.inference.rejections.iter().filter(|(slot, _)| {
        !validation.inference.overlay.is_written(**slot) && !modules[slot.file].is_local(slot.index)
    });
    let withheld = unannotated.filter_map(|(&slot, rejections)| {
        let (annotation, rejection) = rejections.iter().find_map(|entry| {
            Some((build_annotation(&validation.inference, slot, &entry.ty)?, entry))
        })?;
        let key = (slot, rejection.ty.clone());
        let error = validation.rejection_errors.get(&key).filter(|_| is_blocked(validation, &key));
        let withheld = Withheld {
            path: modules.project[slot.file].path.clone(),
            annotation,
            reason: remove_internal_notation(&rejection.reason),
            fix: error.and_then(|error| suggest_fix(error, error.get_node(modules))),
            is_included: false,
        };
        let min_confidence = validation.threshold.max(HIGH_CONFIDENCE);
        (withheld.annotation.confidence >= min_confidence).then_some((key, withheld))
    });
    withheld.filter(|(key, _)| validation.is_rejection_listed(key)).collect()
}
