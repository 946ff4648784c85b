//! Validates the overlay with ty.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Validation;
use super::baseline::Baseline;
use super::mapping::{ErrorKey, MappedDiagnostic};
use super::policy::DiagnosticPolicy;
use super::repair_loop::{CostPolicy, Outcome, Validator};
use hintsmith_checker::external::UnresolvedImports;
use hintsmith_checker::{DiagnosticKind, Snapshot};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Overlay;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::Field;

/// After this many runs, one repair loop changes to `CostPolicy::COARSE`.
const MAX_PRECISE_RUNS: usize = 100;

/// Its baselines are in the `Validation`, since a repair can add files to them.
#[derive(Default)]
pub struct TyValidator {
    run_count: usize,
}

impl Validator<Validation<'_>> for TyValidator {
    fn get_policy(&self) -> CostPolicy {
        if self.run_count < MAX_PRECISE_RUNS { CostPolicy::INCREMENTAL } else { CostPolicy::COARSE }
    }

    fn find_new_errors(
        &mut self,
        validation: &mut Validation,
        files: Option<&BTreeSet<FileId>>,
    ) -> Result<Outcome> {
        self.run_count += 1;
        Ok(Outcome::Complete(
            validation.baselines.find_new_errors(&validation.inference.overlay, files),
        ))
    }

    fn add_to_baseline(&mut self, validation: &mut Validation, error: &MappedDiagnostic) {
        let key = ErrorKey::new(error.key.file, error.key.start..error.key.end, error);
        validation.baselines.by_file.entry(key.file).or_default().add_error(key, String::new());
    }
}

pub struct TyBaselines {
    pub policy: DiagnosticPolicy,
    /// The new diagnostics that `policy` tolerated in the last check of each file.
    tolerated: BTreeMap<FileId, Vec<MappedDiagnostic>>,
    /// The pre-existing errors of each checked file.
    by_file: BTreeMap<FileId, Baseline>,
    /// The imports of the checked files that ty cannot resolve.
    pub unresolved: UnresolvedImports,
}

impl TyBaselines {
    pub fn new(policy: DiagnosticPolicy) -> Self {
        let (tolerated, by_file, unresolved) = Default::default();
        Self { policy, tolerated, by_file, unresolved }
    }

    pub fn iter_tolerated(&self) -> impl Iterator<Item = &MappedDiagnostic> {
        self.tolerated.values().flatten()
    }

    /// Records the baseline of `files` and adds them to the checked set. `overlay` must be empty.
    pub fn record_files(&mut self, overlay: &Overlay, files: impl IntoIterator<Item = FileId>) {
        let files =
            Vec::from_iter(files.into_iter().filter(|file| !self.by_file.contains_key(file)));
        let results = overlay.checker.map_files(
            &files,
            |&file| file,
            |snapshot, &file| list_errors(overlay, snapshot, file),
        );
        for (file, errors) in files.into_iter().zip(results) {
            for error in
                errors.iter().filter(|error| error.kind == DiagnosticKind::UnresolvedImport)
            {
                self.unresolved.add_quoted_module(&error.message);
            }
            self.by_file.entry(file).or_default().add_errors(errors);
        }
    }

    pub fn list_checked_files(&self) -> BTreeSet<FileId> {
        self.by_file.keys().copied().collect()
    }

    /// The blocking errors that `overlay` adds to `files`, or else to all checked files.
    pub fn find_new_errors(
        &mut self,
        overlay: &Overlay,
        files: Option<&BTreeSet<FileId>>,
    ) -> Vec<MappedDiagnostic> {
        let mut baselines = Vec::from_iter(&self.by_file);
        baselines.retain(|(file, _)| files.is_none_or(|files| files.contains(file)));
        let per_file = overlay.checker.map_files(
            &baselines,
            |entry| *entry.0,
            |snapshot, &(&file, baseline)| {
                let mut errors = baseline.find_new_errors(list_errors(overlay, snapshot, file));
                for error in &mut errors {
                    if !baseline.contains_key(&error.key) {
                        error.related_slots = find_slots_at(overlay, &error.related_locations);
                    }
                    // ty reports one error for each callee or base class that a location conflicts with.
                    if let Some(subject) = error.find_subject().map(str::to_owned) {
                        error.key.subject = subject;
                        error.key.related_slot = error.related_slots.first().copied();
                    }
                }
                errors.sort_by(|a, b| a.key.cmp(&b.key));
                errors
                    .into_iter()
                    .partition(|error| self.policy.is_blocking(overlay, snapshot, error))
            },
        );
        let (blocking, tolerated): (Vec<Vec<_>>, Vec<Vec<_>>) = per_file.into_iter().unzip();
        self.tolerated.extend(baselines.iter().map(|(file, _)| **file).zip(tolerated));
        blocking.concat()
    }
}

fn list_errors(overlay: &Overlay, snapshot: &Snapshot, file: FileId) -> Vec<MappedDiagnostic> {
    let diagnostics = snapshot.check_file(file).into_iter();
    diagnostics
        .map(|diagnostic| MappedDiagnostic::from_overlay(overlay, file, diagnostic))
        .collect()
}

/// The parameters that start at `locations` in the overlay, or else the functions.
fn find_slots_at(overlay: &Overlay, locations: &[(FileId, usize)]) -> Vec<SlotId> {
    let (mut parameters, mut functions) = (Vec::new(), Vec::new());
    for &(file, offset) in locations.iter().filter(|(file, _)| overlay.contains_file(*file)) {
        let (module, start) =
            (&overlay.modules[file], overlay.get_annotated(file).edits.to_original_offset(offset));
        let node = module.tree.find_covering_node(start..start + 1);
        let to_slot = |index| SlotId { file, index };
        let function =
            module.get_function_index(node.parent()).filter(|_| node.get_role() == Field::Name);
        functions.extend(
            function.into_iter().flat_map(|index| module.functions[index].get_slots()).map(to_slot),
        );
        let is_parameter = |&index: &usize| module.slots[index].get_parameter_kind().is_some();
        let anchors = [node, node.parent(), node.parent().children().last().unwrap_or(node)];
        parameters.extend(
            anchors
                .iter()
                .filter_map(|anchor| module.get_slot_index(anchor.id))
                .find(is_parameter)
                .map(to_slot),
        );
    }
    if parameters.is_empty() { functions } else { parameters }
}
