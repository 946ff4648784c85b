//! Annotates the functions and variables that a change touches, as a patch and as suggestions.

mod confirmation;
mod inline_suggestions;
mod signature_diffs;
mod signature_edits;

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use crate::pipeline::{Extent, Pipeline, Solution, run_inline_pipeline};
use crate::report::Report;
use crate::request::{ChangedFile, Progress, Request, Scope};
use crate::signatures::Completion;
use confirmation::build_confirmed_suggestions;
use hintsmith_infer::graph::SlotId;
use hintsmith_python::project::{Settings, SignaturePolicy};
use inline_suggestions::remove_quoted_substitutes;
use signature_diffs::build_signature_diffs;
use signature_edits::rank_entities;

/// The default `min_confidence`.
const REVIEW_MIN_CONFIDENCE: f32 = 0.75;
/// Checking suggestions is slow, and a review shows few. Less useful ones are signature diffs.
const MAX_SUGGESTIONS: usize = 100;
/// With targets in fewer files, a review is quick enough without the whole-project graph.
const MIN_BULK_FILES: usize = 50;

pub fn review_changes(
    request: &Request,
    changes: &[ChangedFile],
    progress: Progress,
) -> Result<Report> {
    let scope = &Scope::Change(changes.to_vec());
    run_inline_pipeline(request, scope, progress, |mut pipeline| {
        if pipeline.targets.is_empty() {
            return Ok(pipeline.into_empty_report());
        }
        let extent = choose_extent(&pipeline, request.settings.max_rechecked_files);
        pipeline.completion = (request.settings.signatures == SignaturePolicy::Complete)
            .then_some(Completion::Likely);
        let mut solution = pipeline.solve_targets(extent, REVIEW_MIN_CONFIDENCE)?;
        let declared = solution.confirm_assignment()?;
        add_patch_and_suggestions(&mut solution, &declared, &request.settings)?;
        Ok(solution.into_report())
    })
}

/// Reports the confirmed assignment as a patch, and its signatures as suggestions or diffs.
pub(super) fn add_patch_and_suggestions(
    solution: &mut Solution,
    declared: &BTreeSet<SlotId>,
    settings: &Settings,
) -> Result<()> {
    let policy = settings.signatures;
    // A declaration only supports other annotations, so it is not offered alone.
    let mut offered = solution.assignment.clone();
    offered.retain(|slot, _| !declared.contains(slot));
    // The diffs and the patch come first: they keep the types that suggestions reject.
    let (inference, selection) = (&solution.validation.inference, &solution.selection);
    let ranks = &rank_entities(inference, selection, &offered);
    let mut diffs = build_signature_diffs(inference, selection, ranks, &solution.assignment);
    solution.add_patch_to_report();
    let Solution { selection, validation, checkers, report, .. } = solution;
    if policy == SignaturePolicy::Complete {
        remove_quoted_substitutes(&mut validation.inference.overlay, &mut offered);
    }
    let modules = validation.inference.graph.modules;
    let max_suggestions = MAX_SUGGESTIONS.max(settings.max_comments);
    offered.retain(|slot, _| ranks[&slot.get_entity(modules)] < max_suggestions);
    validation.record_affected_references(&mut offered);
    report.suggestions =
        build_confirmed_suggestions(validation, checkers, selection, policy, ranks, offered)?;
    let suggested = BTreeSet::from_iter(report.suggestions.iter().map(|entry| entry.rank));
    diffs.retain(|diff| !suggested.contains(&diff.signature.rank));
    report.signature_diffs = diffs;
    Ok(())
}

/// The whole project for a change to a large part of it, which would reach most files anyway.
fn choose_extent(pipeline: &Pipeline, max_files: usize) -> Extent<'static> {
    let target_file_count = pipeline.targets.iter().map(|slot| slot.file).dedup().count();
    match pipeline.choose_bulk_extent() {
        Extent::WholeProject if target_file_count >= MIN_BULK_FILES => Extent::WholeProject,
        _ => Extent::AroundTargets { max_files },
    }
}
