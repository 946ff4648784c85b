//! Validates the types that the user has given, and those that follow from them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::slots::SlotSpace;
use super::{ErrorKey, ExternalCheckers, MappedDiagnostic, Validation};
use crate::targets::remove_uninformative_any;
use hintsmith_checker::DiagnosticKind;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{InferenceCheckpoint, TypeAssignment};
use hintsmith_python::types::Type;

/// The length of the longest chain of slots along which a type propagates.
const MAX_PROPAGATION_ROUNDS: usize = 6;
const UNWRITABLE_REASON: &str = "it cannot be written here: a name cannot be imported safely, the \
    line would be too long, a lint rule forbids it, or a type variable occurs in only one slot";

/// Why a given type is not in the overlay.
#[derive(Clone)]
pub struct Failure {
    pub ty: Type,
    pub reason: String,
    pub error: Option<MappedDiagnostic>,
}

impl Failure {
    pub fn is_pending(&self) -> bool {
        self.error.as_ref().is_some_and(demands_other_annotations)
    }
}

/// Whether `error` says nothing about a type, and disappears once other slots are annotated.
fn demands_other_annotations(error: &MappedDiagnostic) -> bool {
    matches!(error.kind, DiagnosticKind::UntypedDefinition | DiagnosticKind::UntypedCall)
}

/// A confirmed state to return to.
pub struct Checkpoint {
    inference: InferenceCheckpoint,
    assignment: TypeAssignment,
    rejection_errors: FxHashMap<(SlotId, Type), MappedDiagnostic>,
    confirmed_keys: Option<BTreeSet<ErrorKey>>,
}

impl Validation<'_> {
    /// Adds to the checked files those that any of `targets` can affect.
    pub fn prepare_fixed_types(&mut self, assignment: &TypeAssignment, targets: &[SlotId]) {
        let unchecked = targets.iter().filter(|&&slot| !self.is_rechecked(slot));
        let mut placeholders =
            TypeAssignment::from_iter(unchecked.map(|&slot| (slot, Type::Unknown)));
        if !placeholders.is_empty() {
            self.record_affected_baselines(&mut placeholders);
            self.inference.overlay.apply_assignment(assignment, true);
        }
    }

    pub fn create_checkpoint(&self, assignment: &TypeAssignment) -> Checkpoint {
        Checkpoint {
            inference: self.inference.create_checkpoint(),
            assignment: assignment.clone(),
            rejection_errors: self.rejection_errors.clone(),
            confirmed_keys: self.baselines.policy.confirmed_keys.clone(),
        }
    }

    pub fn restore_checkpoint(&mut self, checkpoint: &Checkpoint, assignment: &mut TypeAssignment) {
        self.inference.restore_checkpoint(&checkpoint.inference);
        assignment.clone_from(&checkpoint.assignment);
        self.rejection_errors.clone_from(&checkpoint.rejection_errors);
        self.baselines.policy.confirmed_keys.clone_from(&checkpoint.confirmed_keys);
        self.inference.overlay.apply_assignment(assignment, true);
    }

    /// Adds `types`, and what follows from them, to the confirmed `assignment`. The slots in
    /// `failures`, to which it adds, stay empty. A failed type leaves no other change behind.
    pub fn confirm_fixed_types(
        &mut self,
        checkers: &mut ExternalCheckers,
        assignment: &mut TypeAssignment,
        targets: &[SlotId],
        mut types: TypeAssignment,
        failures: &mut BTreeMap<SlotId, Failure>,
    ) -> Result<()> {
        let checkpoint = self.create_checkpoint(assignment);
        let rejected_files = self.inference.overlay.checker.get_rejected_files();
        for (&slot, ty) in &types {
            let is_local = self.inference.graph.modules[slot.file].is_local(slot.index);
            if rejected_files.contains_key(&slot.file) || !(is_local || self.is_rechecked(slot)) {
                let reason = "ty cannot check the files that it affects".into();
                failures.insert(slot, Failure { ty: ty.clone(), reason, error: None });
            }
        }
        loop {
            types.retain(|slot, _| !failures.contains_key(slot));
            self.inference.reset_changes();
            self.baselines.policy.confirmed_keys = None;
            for (&slot, failure) in &*failures {
                self.record_failure(slot, failure);
                assignment.remove(&slot);
            }
            let mut fixed = assignment.clone();
            fixed.retain(|&slot, _| self.inference.is_fixed(slot));
            for (&slot, ty) in &types {
                self.rejection_errors.remove(&(slot, ty.clone()));
                self.inference.fix_type(slot, ty.clone());
            }
            fixed.extend(types.clone());
            assignment.extend(types.clone());
            let earlier = fixed.keys().copied().filter(|slot| !types.contains_key(slot)).collect();
            SlotSpace::new(self, assignment, true).with_validated(earlier).repair_ty_errors()?;
            if self.list_failures(&fixed).is_empty() {
                let displaced =
                    checkpoint.assignment.keys().filter(|slot| !assignment.contains_key(slot));
                let changed = types.keys().chain(displaced).copied().collect();
                self.propagate_types(assignment, targets, changed)?;
                self.confirm_patch(checkers, assignment, targets)?;
            }
            let new_failures = self.list_failures(&fixed);
            if new_failures.is_empty() {
                return Ok(());
            }
            failures.extend(new_failures);
            self.restore_checkpoint(&checkpoint, assignment);
        }
    }

    fn record_failure(&mut self, slot: SlotId, Failure { ty, reason, error }: &Failure) {
        self.inference.fix_type(slot, ty.clone());
        self.inference.disable_fixed_type(slot);
        self.inference.reject_type(slot, ty.clone(), reason.clone());
        self.rejection_errors.extend(error.clone().map(|error| ((slot, ty.clone()), error)));
    }

    fn list_failures(&self, fixed: &TypeAssignment) -> Vec<(SlotId, Failure)> {
        let unwritten = fixed.iter().filter(|(slot, _)| !self.inference.overlay.is_written(**slot));
        let failures = unwritten.map(|(&slot, ty)| {
            let mut rejections = self.inference.rejections.get(&slot).into_iter().flatten();
            let rejection = rejections.find(|rejection| rejection.ty == *ty);
            let reason = rejection.map_or(UNWRITABLE_REASON, |rejection| &rejection.reason);
            let error = self.rejection_errors.get(&(slot, ty.clone())).cloned();
            (slot, Failure { ty: ty.clone(), reason: reason.to_owned(), error })
        });
        failures.collect()
    }

    /// Adds the types that reach the threshold now that `changed` have theirs, and pass ty.
    fn propagate_types(
        &mut self,
        assignment: &mut TypeAssignment,
        targets: &[SlotId],
        mut changed: Vec<SlotId>,
    ) -> Result<()> {
        let rejected_files = self.inference.overlay.checker.get_rejected_files();
        for _ in 0..MAX_PROPAGATION_ROUNDS {
            if changed.is_empty() {
                break;
            }
            assignment.retain(|&slot, _| self.inference.overlay.is_written(slot));
            let unannotated_slots = targets.iter().copied().filter(|&slot| {
                !assignment.contains_key(&slot)
                    && !self.inference.is_fixed(slot)
                    && self.is_rechecked(slot)
                    && !rejected_files.contains_key(&slot.file)
            });
            let slots =
                self.inference.rerank_dependents(&changed, &unannotated_slots.collect_vec());
            let reranked = BTreeSet::from_iter(&slots);
            let outdated = (self.rejection_errors).extract_if(|(slot, _), error| {
                reranked.contains(slot) && demands_other_annotations(error)
            });
            for ((slot, ty), _) in outdated {
                self.inference.remove_rejection(slot, &ty);
            }
            let mut additions = self.inference.choose_types(&slots, self.threshold);
            additions.extend(assignment.clone());
            remove_uninformative_any(self.inference.graph.modules, &mut additions);
            additions.retain(|slot, _| !assignment.contains_key(slot));
            changed = additions.keys().copied().collect();
            if !additions.is_empty() {
                self.validate_additions(assignment, additions, self.threshold)?;
            }
            changed.retain(|&slot| self.inference.overlay.is_written(slot));
        }
        Ok(())
    }
}
