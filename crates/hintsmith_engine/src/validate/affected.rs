//! Selects the files to recheck when the run does not cover the whole project.

use std::collections::BTreeMap;

use super::Validation;
use crate::targets;
use hintsmith_infer::graph::{Graph, ImpactAnalysis, References, SlotId};
use hintsmith_infer::inference::{Overlay, TypeAssignment};
use hintsmith_python::syntax::ModuleIndexes;

pub struct AffectedFiles<'a> {
    pub impact: ImpactAnalysis<'a>,
    requested_file_count: usize,
    /// The limit on the other files that are rechecked.
    max_files: usize,
    /// The code that each slot's type can affect.
    pub(super) references: BTreeMap<SlotId, References>,
}

impl<'a> AffectedFiles<'a> {
    pub fn new(
        modules: &'a ModuleIndexes<'a>,
        requested_file_count: usize,
        max_files: usize,
    ) -> Self {
        let max_queried = max_files.saturating_mul(2).saturating_add(requested_file_count);
        let impact = ImpactAnalysis::new(modules, max_queried);
        Self { impact, requested_file_count, max_files, references: BTreeMap::new() }
    }
}

/// The code that each of the sorted `slots` can affect. `overlay` must be empty.
fn find_references(
    overlay: &Overlay,
    impact: &ImpactAnalysis,
    slots: &[SlotId],
    max_files: usize,
) -> Vec<Option<References>> {
    let (checker, modules) = (&overlay.checker, overlay.modules);
    let entities = slots.chunk_by(|a, b| a.get_entity(modules) == b.get_entity(modules));
    let results = checker.map_parallel(&Vec::from_iter(entities), |_, slots| {
        Vec::from_iter(
            slots.iter().map(|&slot| impact.find_affected_files(checker, slot, max_files)),
        )
    });
    results.into_iter().flatten().collect()
}

impl Validation<'_> {
    /// Whether every file that the type of `slot` can affect is checked.
    pub fn is_rechecked(&self, slot: SlotId) -> bool {
        self.affected.as_ref().is_none_or(|affected| affected.references.contains_key(&slot))
    }

    /// If every file is checked, finds the code that the slots of `assignment` can affect, which
    /// suggestions need, and empties the overlay. Removes the slots for which that fails.
    pub fn record_affected_references(&mut self, assignment: &mut TypeAssignment) {
        if self.affected.is_some() {
            return;
        }
        let overlay = &mut self.inference.overlay;
        overlay.apply_assignment(&TypeAssignment::new(), true);
        let mut affected = AffectedFiles::new(overlay.modules, 0, usize::MAX);
        let slots = Vec::from_iter(assignment.keys().copied());
        let results = find_references(overlay, &affected.impact, &slots, usize::MAX);
        let found = slots.into_iter().zip(results).filter_map(|(slot, found)| Some((slot, found?)));
        affected.references.extend(found);
        assignment.retain(|slot, _| affected.references.contains_key(slot));
        self.affected = Some(affected);
    }

    /// Records baselines for the files that `assignment` can affect, and empties the overlay.
    /// Rejects the slots that would exceed `max_files`. Does nothing if every file is checked.
    pub(super) fn record_affected_baselines(&mut self, assignment: &mut TypeAssignment) {
        let Self { inference, baselines, affected: Some(affected), .. } = self else { return };
        let (impact, max_files) = (&affected.impact, affected.max_files);
        inference.overlay.apply_assignment(&TypeAssignment::new(), true);
        let modules = inference.graph.modules;
        let mut regions = inference.graph.regions.clone();
        let mut checked = baselines.list_checked_files();
        let requested = Vec::from_iter(std::mem::take(assignment));
        checked.extend(requested.iter().map(|(slot, _)| slot.file));
        let file_limit = max_files.saturating_add(affected.requested_file_count);
        let slots = Vec::from_iter(requested.iter().map(|(slot, _)| *slot));
        let results = find_references(&inference.overlay, impact, &slots, file_limit);
        for ((slot, ty), references) in requested.into_iter().zip(results) {
            let is_within_limit = |references: &References| {
                checked.len() + references.keys().filter(|file| !checked.contains(file)).count()
                    <= file_limit
            };
            let Some(references) = references.filter(is_within_limit) else {
                let reason = format!(
                    "too many files may use it to recheck them all (max-rechecked-files is {max_files})"
                );
                inference.reject_type(slot, ty, reason);
                continue;
            };
            checked.extend(references.keys());
            targets::include_references(&mut regions, modules, &references);
            affected.references.insert(slot, references);
            assignment.insert(slot, ty);
        }
        inference.overlay.checker.free_trees(|file| checked.contains(&file));
        baselines.record_files(&inference.overlay, checked);
        inference.graph = Graph::new(&inference.overlay.checker, modules, regions);
    }
}
