//! Removes annotations until neither ty nor the project's checkers report a new error.

mod affected;
mod baseline;
mod bisect;
mod checker_state;
mod external;
mod fixed_types;
mod guards;
mod mapping;
mod policy;
mod repair_loop;
mod slots;
mod ty;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashMap;

pub use affected::AffectedFiles;
pub use baseline::Baseline;
pub use external::{ExternalCheckers, PendingBaselines};
pub use fixed_types::{Checkpoint, Failure};
pub use guards::add_guards;
pub use mapping::{ErrorKey, MappedDiagnostic};
pub use repair_loop::{
    CostPolicy, Outcome, Plan, RepairSpace, RepairState, Validator, repair_until_valid,
};

use hintsmith_infer::graph::{References, SlotId};
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::project::FileId;
use hintsmith_python::types::Type;
use policy::DiagnosticPolicy;
use slots::SlotSpace;
use ty::{TyBaselines, TyValidator};

const CONFIDENCE_TIERS: [f32; 3] = [HIGH_CONFIDENCE, 0.5, 0.25];
/// From this confidence on, a rejected type is reported, and is restored if possible.
pub const HIGH_CONFIDENCE: f32 = 0.7;

/// The inferred types, with ty's baselines and the errors that validation has attributed.
pub struct Validation<'a> {
    pub inference: Inference<'a>,
    /// The minimum confidence of an annotation.
    pub threshold: f32,
    baselines: TyBaselines,
    /// `None` if every file is checked.
    affected: Option<AffectedFiles<'a>>,
    /// The diagnostic for which each type was rejected.
    pub rejection_errors: FxHashMap<(SlotId, Type), MappedDiagnostic>,
    /// Bisection results, reused if the slot's next candidate causes the same error.
    root_causes: BTreeMap<ErrorKey, SlotId>,
}

impl<'a> Validation<'a> {
    /// The overlay must be empty. Without `affected`, every file of the graph is checked.
    pub fn new(
        inference: Inference<'a>,
        threshold: f32,
        affected: Option<AffectedFiles<'a>>,
        policy: DiagnosticPolicy,
    ) -> Self {
        let mut baselines = TyBaselines::new(policy);
        if affected.is_none() {
            baselines.record_files(&inference.overlay, inference.graph.regions.keys().copied());
        }
        let (rejection_errors, root_causes) = Default::default();
        Self { inference, threshold, baselines, affected, rejection_errors, root_causes }
    }

    /// Validates by descending confidence, so that a type never displaces a likelier one.
    /// Uncertain types are left out, unless `includes_uncertain` adds them to the last tier.
    pub fn validate_by_tiers(
        &mut self,
        assignment: &mut TypeAssignment,
        includes_uncertain: bool,
    ) -> Result<()> {
        self.record_affected_baselines(assignment);
        // A file that ty rejected cannot be validated.
        let rejected_files = self.inference.overlay.checker.get_rejected_files();
        let mut slots = Vec::from_iter(std::mem::take(assignment).into_keys());
        slots.retain(|slot| !rejected_files.contains_key(&slot.file));
        let threshold = self.threshold;
        for tier in CONFIDENCE_TIERS.into_iter().filter(|&tier| tier > threshold).chain([threshold])
        {
            let mut additions = self.inference.choose_types(&slots, tier);
            if includes_uncertain && tier == threshold {
                let uncertain = self.inference.uncertain_types.keys().copied();
                let uncertain = uncertain
                    .filter(|slot| slots.binary_search(slot).is_ok() && self.is_rechecked(*slot));
                additions.extend(self.inference.choose_types(&Vec::from_iter(uncertain), 0.0));
            }
            self.validate_additions(assignment, additions, tier)?;
        }
        Ok(())
    }

    /// Leaves `assignment`, or as much of it as passes ty, in the overlay.
    pub fn validate_assignment(
        &mut self,
        assignment: &mut TypeAssignment,
        may_import: bool,
    ) -> Result<()> {
        SlotSpace::new(self, assignment, may_import).repair_ty_errors()
    }

    /// Adds to `assignment`, which passes ty and so is kept, the `additions` that pass with it.
    pub fn validate_additions(
        &mut self,
        assignment: &mut TypeAssignment,
        additions: TypeAssignment,
        threshold: f32,
    ) -> Result<()> {
        let validated = BTreeSet::from_iter(assignment.keys().copied());
        assignment.extend(additions.into_iter().filter(|(slot, _)| !validated.contains(slot)));
        let space = SlotSpace::new(self, assignment, true).with_threshold(threshold);
        space.with_validated(validated).repair_ty_errors()
    }

    /// Checks `files` with `assignment` and without imports. If ty reports a new error, removes the
    /// causes of the first one and returns false.
    pub fn check_combination(
        &mut self,
        assignment: &mut TypeAssignment,
        files: &BTreeSet<FileId>,
    ) -> Result<bool> {
        self.inference.overlay.apply_assignment(assignment, false);
        let errors = self.baselines.find_new_errors(&self.inference.overlay, Some(files));
        if !errors.is_empty() {
            let space = &mut SlotSpace::new(self, assignment, false);
            repair_loop::remove_error_causes(space, &mut TyValidator::default(), &errors[..1])?;
        }
        Ok(errors.is_empty())
    }

    /// Repairs `assignment`, which passes ty, until it also passes `checkers`.
    /// Returns the variables that were declared as repairs: locals, or some of `targets`.
    pub fn confirm_patch(
        &mut self,
        checkers: &mut ExternalCheckers,
        assignment: &mut TypeAssignment,
        targets: &[SlotId],
    ) -> Result<BTreeSet<SlotId>> {
        self.baselines.policy.confirmed_keys = None;
        if checkers.has_failed_checker() {
            self.baselines.policy.is_strict = true;
            self.validate_assignment(assignment, true)?;
        }
        checkers.prefetch_patch(&self.inference.overlay)?;
        let space = SlotSpace::new(self, assignment, true).with_declarable(targets);
        let declared = space.repair_all_errors(checkers)?;
        let keys = self.baselines.iter_tolerated().map(|error| error.key.clone());
        self.baselines.policy.confirmed_keys = Some(keys.collect());
        Ok(declared)
    }

    /// Says how many diagnostics of ty the confirmed patch adds, if any.
    fn format_tolerance_note(&self) -> Option<String> {
        let (keys, modules) =
            (self.baselines.policy.confirmed_keys.as_ref()?, self.inference.graph.modules);
        let ErrorKey { file, start, .. } = *keys.first()?;
        Some(format!(
            "ty would report new diagnostics that show no type to be wrong, in code that the \
             project does not check with ty (count: {}; first at {}:{})",
            keys.len(),
            modules.project[file].path,
            modules[file].tree.get_line_number(start),
        ))
    }

    /// Whether a rejected type concerns a checked file: its own, or that of its diagnostic.
    pub fn is_rejection_listed(&self, key: &(SlotId, Type)) -> bool {
        let (policy, project) = (&self.baselines.policy, self.inference.graph.modules.project);
        let error_file = self.rejection_errors.get(key).map(|error| error.key.file);
        error_file.into_iter().chain([key.0.file]).any(|file| policy.is_file_checked(project, file))
    }

    /// The same for suggestions, which must be independent and so can only lose types.
    pub fn confirm_suggestions(
        &mut self,
        checkers: &mut ExternalCheckers,
        assignment: &mut TypeAssignment,
    ) -> Result<()> {
        SlotSpace::new(self, assignment, false).repair_all_errors(checkers).map(drop)
    }

    /// The code that the type of `slot` can affect. `None` if every file is checked.
    pub fn get_affected_references(&self, slot: SlotId) -> Option<&References> {
        self.affected.as_ref()?.references.get(&slot)
    }

    fn reject_type(&mut self, slot: SlotId, ty: Type, error: &MappedDiagnostic) {
        let (modules, file) = (self.inference.graph.modules, error.key.file);
        let (path, line) =
            (&modules.project[file].path, modules[file].tree.get_line_number(error.key.start));
        let reason = format!("{} would report at {path}:{line}: {}", error.checker, error.message);
        self.rejection_errors.entry((slot, ty.clone())).or_insert_with(|| error.clone());
        self.inference.reject_type(slot, ty, reason);
    }
}
