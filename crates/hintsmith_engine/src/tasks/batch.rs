//! Limits a project's annotations to a batch that fits in one pull request.

mod priority;

use std::collections::BTreeSet;

use anyhow::Result;

use super::lock::lock_modules;
use crate::pipeline::{BULK_MIN_CONFIDENCE, Solution, run_inline_pipeline};
use crate::report::{FilePatch, Report, UntypedFunction};
use crate::request::{Progress, Request, Scope};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::TypeAssignment;
use hintsmith_python::coverage::{CoverageCounts, list_functions};
use hintsmith_python::project::Project;
use priority::PendingModules;

pub fn annotate_batch(
    request: &Request,
    max_annotations: usize,
    progress: Progress,
) -> Result<Report> {
    let mut report =
        run_inline_pipeline(request, &Scope::for_whole_project(), progress, |pipeline| {
            if pipeline.targets.is_empty() {
                return Ok(pipeline.into_empty_report());
            }
            let extent = pipeline.choose_bulk_extent();
            let mut solution = pipeline.solve_targets(extent, BULK_MIN_CONFIDENCE)?;
            let mut pending = PendingModules::new(
                &solution.validation.inference,
                &solution.assignment,
                max_annotations,
            );
            solution.assignment = select_batch(&mut solution, &mut pending, max_annotations)?;
            solution.confirm_assignment()?;
            solution.add_patch_to_report();
            let project = solution.validation.inference.graph.modules.project;
            let deferred =
                BTreeSet::from_iter(pending.iter_files().map(|file| &project[file].path));
            let patch = solution.report.patch.iter().filter(|file| !deferred.contains(&file.path));
            solution.report.untyped = list_remaining_functions(patch);
            Ok(solution.into_report())
        })?;
    let is_finished = |text| CoverageCounts::from_source(text).is_finished();
    let finished = report
        .patch
        .iter()
        .filter(|file| is_finished(&file.new_text) && !is_finished(&file.old_text));
    report.finished = finished.map(|file| file.path.clone()).collect();
    if request.settings.lock && !report.finished.is_empty() {
        // The annotations are valid without the lock.
        if let Err(error) = lock_finished_modules(request, &mut report, progress) {
            report.notes.push(format!("no module was locked: {error:#}"));
        }
    }
    Ok(report)
}

/// The functions that `patch` leaves incomplete, first those of the module that lacks the fewest
/// annotations. They include the slots that are no targets, since those keep a module unfinished.
fn list_remaining_functions<'a>(
    patch: impl Iterator<Item = &'a FilePatch>,
) -> Vec<UntypedFunction> {
    let mut modules = Vec::from_iter(patch.map(|file| {
        let [old, new] =
            [&file.old_text, &file.new_text].map(|text| list_functions(text).unwrap_or_default());
        let (mut line, mut offset) = (1, 0);
        let incomplete = old.into_iter().zip(new).filter(|(_, new)| new.counts.missing > 0);
        Vec::from_iter(incomplete.map(|(old, new)| {
            line += file.old_text[offset..old.offset].matches('\n').count() as u32;
            offset = old.offset;
            UntypedFunction {
                path: file.path.clone(),
                line,
                entity: new.name,
                slots: new.missing_slots,
            }
        }))
    }));
    modules.sort_by_key(|functions| {
        functions.iter().map(|function| function.slots.len()).sum::<usize>()
    });
    modules.concat()
}

/// Adds to the patch the settings that lock the modules that it finishes.
fn lock_finished_modules(request: &Request, report: &mut Report, progress: Progress) -> Result<()> {
    let texts = report.patch.iter().map(|file| (file.path.clone(), Some(file.new_text.clone())));
    let project = Project::with_substitutes(&request.root, &request.settings, texts.collect())?;
    let Report { patch, locks, .. } = lock_modules(request, project, &report.finished, progress)?;
    for locks in &locks {
        report.notes.extend(locks.not_locked.iter().map(|file| {
            format!("{} is not locked for {}: {}", file.path, locks.checker, file.reason)
        }));
    }
    report.patch.extend(patch);
    report.locks = locks;
    Ok(())
}

/// Leaves at most `max_slots` of the current types in the overlay. They are validated again,
/// since a type can depend on one that is deferred.
fn select_batch(
    solution: &mut Solution,
    pending: &mut PendingModules,
    max_slots: usize,
) -> Result<TypeAssignment> {
    let Solution { validation, checkers, assignment: validated, targets, .. } = solution;
    let (mut selected, mut batch) = (Vec::new(), TypeAssignment::new());
    let mut declarable = targets.to_vec();
    let mut count = 0;
    // Refill a batch that validation has reduced, so that it does not block later batches.
    while count <= max_slots / 2 {
        let entities = pending.take_entities(count, max_slots);
        if entities.is_empty() {
            break;
        }
        batch.extend(entities.iter().flatten().map(|slot| (*slot, validated[slot].clone())));
        selected.extend(entities);
        loop {
            validation.validate_assignment(&mut batch, true)?;
            validation.confirm_patch(checkers, &mut batch, &declarable)?;
            count = validation.inference.overlay.iter_written_slots().count();
            if count <= max_slots {
                break;
            }
            // The external checker required more annotations than `max_slots` allows.
            let kept = selected.len().saturating_sub(count - max_slots);
            let dropped: BTreeSet<SlotId> = selected.drain(kept..).flatten().collect();
            declarable.retain(|slot| !dropped.contains(slot));
            batch.retain(|slot, _| selected.iter().any(|entity| entity.contains(slot)));
        }
    }
    validation.inference.overlay.apply_assignment(&batch, true);
    Ok(batch)
}
