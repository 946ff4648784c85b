//! The repair space of inline annotations, whose items are the types of slots.

mod causes;
mod fault_localization;
mod repairs;
mod searches;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;

use super::bisect::Search;
use super::external::ExternalCheckers;
use super::mapping::{ErrorKey, MappedDiagnostic};
use super::repair_loop::{
    CostPolicy, Plan, RepairSpace, RepairState, Validator, collect_keys, repair_until_valid,
};
use super::ty::TyValidator;
use super::{HIGH_CONFIDENCE, Validation};
use causes::{find_error_function, find_error_variables, was_unannotated};
use hintsmith_checker::DiagnosticKind;
use hintsmith_infer::graph::{FunctionId, NodeRef, SlotId};
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::project::FileId;
use hintsmith_python::types::Type;

/// Single-slot repairs sort first, so a multi-slot repair that is kept overrides them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repair {
    /// Annotates variables that start as `None` or empty.
    Declare(BTreeSet<SlotId>),
    RemoveSlot(SlotId),
    /// Removes a function's new annotations. If none is left, mypy skips its body again.
    RemoveSignature(FunctionId),
    RemoveSlots(BTreeSet<SlotId>),
}

pub struct SlotSpace<'s, 'a> {
    validation: &'s mut Validation<'a>,
    assignment: &'s mut TypeAssignment,
    /// True for a patch, and false for suggestions, which must be valid without each other.
    may_import: bool,
    /// The minimum confidence of a rejected type's replacement.
    threshold: f32,
    /// Slots whose types add no error by themselves, and so are no suspects.
    validated: BTreeSet<SlotId>,
    /// The slots that repairs may declare, or whose functions' locals they may.
    declarable: BTreeSet<SlotId>,
    history: RepairHistory,
}

#[derive(Default)]
struct RepairHistory {
    /// The types that the slots of each trial had before it.
    previous_types: BTreeMap<Repair, Vec<(SlotId, Option<Type>)>>,
    /// The slots of the trials that were undone in this round.
    reverted: BTreeSet<SlotId>,
    declared: BTreeSet<SlotId>,
    removed_signatures: BTreeSet<FunctionId>,
    /// The slots that were removed individually, with their types and errors.
    removed_slots: BTreeMap<SlotId, (Type, Vec<MappedDiagnostic>)>,
}

impl<'s, 'a> SlotSpace<'s, 'a> {
    pub fn new(
        validation: &'s mut Validation<'a>,
        assignment: &'s mut TypeAssignment,
        may_import: bool,
    ) -> Self {
        let (threshold, (validated, declarable, history)) =
            (validation.threshold, Default::default());
        Self { validation, assignment, may_import, threshold, validated, declarable, history }
    }

    pub fn with_threshold(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    pub fn with_validated(self, validated: BTreeSet<SlotId>) -> Self {
        Self { validated, ..self }
    }

    pub fn with_declarable(self, slots: &[SlotId]) -> Self {
        Self { declarable: slots.iter().copied().collect(), ..self }
    }

    pub fn repair_ty_errors(mut self) -> Result<()> {
        repair_until_valid(&mut self, &mut [&mut TyValidator::default()])
    }

    /// For an assignment that passes ty. Returns the variables that were declared as repairs.
    pub fn repair_all_errors(
        mut self,
        checkers: &mut ExternalCheckers,
    ) -> Result<BTreeSet<SlotId>> {
        if !checkers.is_empty() {
            repair_until_valid(&mut self, &mut [&mut TyValidator::default(), checkers])?;
        }
        Ok(self.history.declared)
    }

    fn get_inference(&self) -> &Inference<'a> {
        &self.validation.inference
    }

    /// Rejects `ty` permanently. With `may_retry`, assigns `slot` its next candidate, if any.
    fn replace_type(&mut self, slot: SlotId, ty: Type, error: &MappedDiagnostic, may_retry: bool) {
        self.validation.reject_type(slot, ty, error);
        let next = self.validation.inference.find_best_candidate(slot, self.threshold);
        match next.filter(|_| may_retry) {
            Some(next) => self.assignment.insert(slot, next.ty.clone()),
            None => self.assignment.remove(&slot),
        };
    }

    /// Restores the types that were removed only for errors in bodies that are no longer checked.
    fn restore_unneeded_removals(&mut self, plan: &Plan<Repair>) {
        let (inference, history) = (&self.validation.inference, &mut self.history);
        let is_unchecked = |function: Option<FunctionId>| {
            function.is_some_and(|function| {
                (history.removed_signatures.contains(&function)
                    || plan.contains_key(&Repair::RemoveSignature(function)))
                    && was_unannotated(inference, function)
            })
        };
        let restorable = history.removed_slots.extract_if(.., |slot, (_, errors)| {
            !is_unchecked(slot.get_function_id(inference.graph.modules))
                && errors.iter().all(|error| is_unchecked(find_error_function(inference, error)))
        });
        for (slot, (ty, _)) in restorable.collect_vec() {
            self.validation.inference.remove_rejection(slot, &ty);
            self.assignment.insert(slot, ty);
        }
    }
}

impl<'a> RepairSpace for SlotSpace<'_, 'a> {
    type Item = SlotId;
    type Repair = Repair;
    type Input = Validation<'a>;

    fn write_input(
        &mut self,
        removed: &BTreeSet<SlotId>,
        focus: &[(FileId, usize)],
    ) -> &mut Validation<'a> {
        let types = self.assignment.iter().filter(|(slot, _)| !removed.contains(slot));
        self.validation.inference.overlay.apply_types(types, self.may_import, focus);
        self.validation
    }

    fn has_changes(&self) -> bool {
        self.get_inference().overlay.has_annotations()
    }

    fn analyze_errors(
        &mut self,
        errors: &[MappedDiagnostic],
        state: &RepairState<Repair>,
    ) -> BTreeSet<Repair> {
        let files = BTreeSet::from_iter(errors.iter().map(|error| error.key.file));
        let graph = &mut self.validation.inference.graph;
        for error in errors {
            graph.invalidate_node(NodeRef::new(error.key.file, error.get_node(graph.modules)));
        }
        self.validation.inference.refresh_types(|file| files.contains(&file));
        if state.policy.is_incremental {
            return BTreeSet::new();
        }
        // mypy infers an unannotated variable from its first value, which can add errors.
        let added = errors.iter().filter(|error| !state.previous_errors.contains(&error.key));
        let counts =
            added.flat_map(|error| find_error_variables(self.get_inference(), error)).counts();
        let regressions = state.trials.iter().filter(|(repair, errors)| {
            matches!(repair, Repair::RemoveSlot(slot) if counts.get(slot) > Some(&errors.len()))
        });
        regressions.map(|(repair, _)| repair.clone()).collect()
    }

    fn plan_repairs(
        &mut self,
        errors: &[MappedDiagnostic],
        state: &RepairState<Repair>,
        validator: &mut dyn Validator<Validation<'a>>,
    ) -> Plan<Repair> {
        let reverted = std::mem::take(&mut self.history.reverted);
        if state.policy.is_incremental {
            return self.plan_slot_removals(errors, state);
        }
        // Errors that a failed repair caused disappear when it is undone.
        let unresolved = errors.iter().filter(|error| {
            !state.get_failed_repairs(error).is_empty()
                || !causes::may_be_caused_by(self.get_inference(), error, &reverted)
        });
        let unresolved = unresolved.collect_vec();
        // Only slots that are in the overlay can be suspects.
        self.write_input(&BTreeSet::new(), &[]);
        self.plan_cheapest_repairs(&unresolved, state, validator)
    }

    fn apply_repairs(&mut self, plan: &Plan<Repair>, policy: CostPolicy) {
        if !policy.is_incremental {
            self.restore_unneeded_removals(plan);
        }
        let (mut declared, mut removed) = (TypeAssignment::new(), BTreeSet::new());
        for repair in plan.keys() {
            let slots = self.list_repair_slots(repair);
            if let Repair::Declare(_) = repair {
                declared.extend(
                    slots.iter().filter_map(|&slot| Some((slot, self.choose_declared_type(slot)?))),
                );
            } else {
                removed.extend(slots.iter().copied());
            }
            let previous =
                slots.into_iter().map(|slot| (slot, self.assignment.get(&slot).cloned()));
            self.history.previous_types.insert(repair.clone(), previous.collect());
        }
        self.history.declared.extend(declared.keys());
        let modules = self.validation.inference.graph.modules;
        let (locals, mut shared): (TypeAssignment, TypeAssignment) =
            declared.into_iter().partition(|(slot, _)| modules[slot.file].is_local(slot.index));
        if !shared.is_empty() {
            self.validation.record_affected_baselines(&mut shared);
        }
        self.assignment.extend(locals.into_iter().chain(shared));
        self.assignment.retain(|slot, _| !removed.contains(slot));
    }

    fn undo_repair(&mut self, repair: &Repair) {
        for (slot, ty) in self.history.previous_types.remove(repair).unwrap_or_default() {
            self.history.reverted.insert(slot);
            match ty {
                Some(ty) => self.assignment.insert(slot, ty),
                None => self.assignment.remove(&slot),
            };
        }
    }

    fn keep_repair(
        &mut self,
        repair: &Repair,
        fixed: &[MappedDiagnostic],
        state: &RepairState<Repair>,
    ) -> Vec<FileId> {
        let is_incremental = state.policy.is_incremental;
        let is_single_slot = matches!(repair, Repair::RemoveSlot(_))
            && state.allows_single_slot_repairs()
            && self.may_import;
        // Such an error confirms the type, so the next candidate would only hide it.
        let is_redundant = |error: &MappedDiagnostic| {
            matches!(error.kind, DiagnosticKind::RedundantCode | DiagnosticKind::UnusedIgnore)
        };
        let may_retry = state.policy.tries_next_candidate
            || (!is_incremental && is_single_slot && !fixed.iter().any(is_redundant));
        let mut files = Vec::new();
        let previous = self.history.previous_types.remove(repair).into_iter().flatten();
        for (slot, ty) in previous.filter_map(|(slot, ty)| Some((slot, ty?))) {
            if is_single_slot
                && !is_incremental
                && self.get_inference().get_confidence(slot) >= HIGH_CONFIDENCE
            {
                self.history.removed_slots.insert(slot, (ty.clone(), fixed.to_vec()));
            }
            self.replace_type(slot, ty, &fixed[0], may_retry);
            if self.assignment.contains_key(&slot) {
                files.extend([slot.file, fixed[0].key.file]);
            }
        }
        if let Repair::RemoveSignature(function) = repair {
            self.history.removed_signatures.insert(*function);
        }
        files
    }

    fn sort_items(&self, errors: &[MappedDiagnostic]) -> Vec<SlotId> {
        self.sort_by_suspiciousness(errors)
    }

    fn list_searches(
        &self,
        errors: &[MappedDiagnostic],
        policy: CostPolicy,
    ) -> Vec<Search<SlotId, ErrorKey>> {
        match policy.is_incremental {
            true => self.list_local_searches(errors),
            false => vec![Search::new(collect_keys(errors), self.sort_items(errors))],
        }
    }

    fn locate_item(&self, slot: SlotId) -> (FileId, usize) {
        (
            slot.file,
            self.get_inference().graph.modules[slot.file].get_entity_node(slot.index).start(),
        )
    }

    fn remove_item(&mut self, slot: SlotId, error: &MappedDiagnostic, policy: CostPolicy) {
        if policy.is_incremental {
            self.validation.root_causes.insert(error.key.clone(), slot);
        }
        if let Some(ty) = self.assignment.remove(&slot) {
            self.replace_type(slot, ty, error, policy.tries_next_candidate);
        }
    }
}
