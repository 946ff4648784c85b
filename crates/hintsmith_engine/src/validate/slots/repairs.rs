//! Plans the next repair for each error, preferring those that remove the fewest annotations.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::causes::{
    find_callees, find_defining_functions, find_error_function, find_external_suspects,
    find_slot_function, find_underspecified_variables, select_likeliest_suspects, was_unannotated,
};
use super::{Repair, SlotSpace};
use crate::validate::Validation;
use crate::validate::mapping::MappedDiagnostic;
use crate::validate::repair_loop::{Plan, RepairState, Validator};
use hintsmith_checker::DiagnosticKind::{UntypedCall, UntypedDefinition};
use hintsmith_codegen::is_annotatable;
use hintsmith_infer::graph::{FunctionId, SlotId};
use hintsmith_python::types::Type;

/// Low, since a declaration preserves whole signatures and every checker validates it.
const MIN_REPAIR_CONFIDENCE: f32 = 0.2;

/// The repairs for one error that have not failed yet, tried in the order of the fields.
struct RepairOptions<'e> {
    error: &'e MappedDiagnostic,
    declare: Option<Repair>,
    single_slots: Vec<SlotId>,
    /// The cheapest is tried first.
    multi_slot_repairs: Vec<Repair>,
}

impl<'a> SlotSpace<'_, 'a> {
    /// For a validator whose runs are slow, and which skips unannotated functions.
    pub(super) fn plan_cheapest_repairs(
        &mut self,
        errors: &[&MappedDiagnostic],
        state: &RepairState<Repair>,
        validator: &mut dyn Validator<Validation<'a>>,
    ) -> Plan<Repair> {
        let inference = self.get_inference();
        let mut functions = errors.iter().filter_map(|error| find_error_function(inference, error));
        let has_newly_checked_body = functions.any(|function| was_unannotated(inference, function));
        let latent =
            if has_newly_checked_body { validator.get_latent_errors(self.validation) } else { &[] };
        let requested =
            errors.iter().flat_map(|error| self.find_declarable_variables(error, state));
        let requested = requested.sorted().dedup().collect_vec();
        self.validation.inference.rank_slots(&requested);
        let all_options = errors.iter().map(|error| {
            self.list_repair_options(
                error,
                latent.iter().any(|other| other.key == error.key),
                state,
            )
        });
        let (single_slot, multi_slot): (Vec<_>, Vec<_>) = all_options
            .partition(|options| options.declare.is_some() || !options.single_slots.is_empty());

        let mut plan: Plan<Repair> = Plan::new();
        let usage_counts = multi_slot
            .iter()
            .flat_map(|options| &options.multi_slot_repairs)
            .sorted()
            .dedup_with_count();
        let cost: BTreeMap<&Repair, f32> = usage_counts
            .map(|(error_count, repair)| {
                let slots = self.list_repair_slots(repair);
                (
                    repair,
                    slots
                        .iter()
                        .map(|&slot| self.get_inference().get_confidence(slot))
                        .sum::<f32>()
                        / error_count as f32,
                )
            })
            .collect();
        // An error with few options goes first, as its repair may also fix others.
        for options in multi_slot.iter().sorted_by_key(|options| options.multi_slot_repairs.len()) {
            let planned =
                options.multi_slot_repairs.iter().find(|repair| plan.contains_key(repair));
            let cheapest =
                options.multi_slot_repairs.iter().min_by(|a, b| cost[a].total_cmp(&cost[b]));
            if let Some(repair) = planned.or(cheapest) {
                plan.entry(repair.clone()).or_default().push(options.error.clone());
            }
        }
        self.remove_caller_signatures(&mut plan, latent);

        let mut removable = Vec::new();
        for options in &single_slot {
            let planned =
                options.multi_slot_repairs.iter().find(|repair| plan.contains_key(repair));
            match planned.or(options.declare.as_ref()) {
                Some(repair) => plan.entry(repair.clone()).or_default().push(options.error.clone()),
                None => removable.push((options.error, options.single_slots.clone())),
            }
        }
        plan.extend(self.select_slots_to_remove(removable));
        plan
    }

    fn list_repair_options<'e>(
        &self,
        error: &'e MappedDiagnostic,
        is_latent: bool,
        state: &RepairState<Repair>,
    ) -> RepairOptions<'e> {
        let (inference, failed) = (self.get_inference(), state.get_failed_repairs(error));
        let is_applicable = |repair: &Repair| {
            !failed.contains(repair) && !self.list_repair_slots(repair).is_empty()
        };
        let mut declarable = self.find_declarable_variables(error, state);
        declarable.retain(|&slot| self.choose_declared_type(slot).is_some());

        // These errors are caused by the presence of annotations, not by a particular type.
        let is_type_independent =
            is_latent || matches!(error.kind, UntypedDefinition | UntypedCall);
        let mut suspects = if is_type_independent {
            BTreeSet::new()
        } else {
            find_external_suspects(inference, error)
        };
        suspects.retain(|slot| self.assignment.contains_key(slot));
        let untried =
            suspects.iter().copied().filter(|&slot| !failed.contains(&Repair::RemoveSlot(slot)));
        let attempts =
            failed.iter().filter(|repair| matches!(repair, Repair::RemoveSlot(_))).count();
        let mut untried = untried.collect();
        // The last attempt goes to the likeliest suspect, even if that is an answer.
        if attempts + 1 < state.policy.max_single_slot_attempts {
            self.prefer_inferred_slots(&mut untried);
        }
        let mut single_slots = select_likeliest_suspects(inference, error, untried);
        single_slots.retain(|_| {
            state.allows_single_slot_repairs() && attempts < state.policy.max_single_slot_attempts
        });

        let remove_enclosing = find_error_function(inference, error).map(Repair::RemoveSignature);
        let mut multi_slot_repairs = Vec::from_iter(remove_enclosing.clone());
        // From round `max_single_slot_rounds` on, prefer `RemoveSignature`, which always works:
        // mypy does not check an unannotated function.
        if state.allows_single_slot_repairs()
            || !remove_enclosing.as_ref().is_some_and(is_applicable)
        {
            let is_new = suspects.len() > 1 || attempts == 0;
            multi_slot_repairs.extend(is_new.then_some(Repair::RemoveSlots(suspects)));
            multi_slot_repairs.extend(
                find_defining_functions(inference, error).into_iter().map(Repair::RemoveSignature),
            );
            if !is_type_independent && !remove_enclosing.as_ref().is_some_and(is_applicable) {
                multi_slot_repairs
                    .extend(find_callees(inference, error).map(Repair::RemoveSignature));
            }
        }
        multi_slot_repairs.retain(is_applicable);
        RepairOptions {
            declare: Some(Repair::Declare(declarable)).filter(is_applicable),
            single_slots,
            multi_slot_repairs,
            error,
        }
    }

    /// Under `no-untyped-call`, removing a signature forces the removal of its transitive callers'.
    /// Discovering those by running the checker would take one round for each level.
    fn remove_caller_signatures(&self, plan: &mut Plan<Repair>, latent: &[MappedDiagnostic]) {
        let (inference, modules) = (self.get_inference(), self.get_inference().graph.modules);
        let calls = latent.iter().filter(|call| call.kind == UntypedCall);
        let mut calls = calls.collect_vec();
        loop {
            let untyped_calls = calls.extract_if(.., |call| {
                find_callees(inference, call)
                    .any(|callee| plan.contains_key(&Repair::RemoveSignature(callee)))
            });
            let untyped_calls = untyped_calls.collect_vec();
            if untyped_calls.is_empty() {
                return;
            }
            for call in untyped_calls {
                let is_typed = |function: &FunctionId| {
                    function.iter_slots(modules).any(|slot| self.assignment.contains_key(&slot))
                };
                if let Some(caller) = find_error_function(inference, call).filter(is_typed) {
                    plan.entry(Repair::RemoveSignature(caller)).or_default().push(call.clone());
                }
            }
        }
    }

    /// The slots that `repair` would change.
    pub(super) fn list_repair_slots(&self, repair: &Repair) -> Vec<SlotId> {
        let (inference, modules) = (self.get_inference(), self.get_inference().graph.modules);
        let mut slots = match repair {
            Repair::Declare(slots) => return slots.iter().copied().collect(),
            Repair::RemoveSlot(slot) => vec![*slot],
            Repair::RemoveSlots(slots) => slots.iter().copied().collect(),
            Repair::RemoveSignature(function) => {
                // Also remove the variable declarations that repairs added to its body.
                let declared = self.history.declared.iter().copied();
                let inside =
                    declared.filter(|&slot| find_slot_function(inference, slot) == Some(*function));
                function.iter_slots(modules).chain(inside).collect()
            }
        };
        slots.retain(|slot| self.assignment.contains_key(slot));
        slots
    }

    /// The variables whose missing annotation may be the cause, and that may still get one.
    fn find_declarable_variables(
        &self,
        error: &MappedDiagnostic,
        state: &RepairState<Repair>,
    ) -> BTreeSet<SlotId> {
        if !state.allows_single_slot_repairs() {
            return BTreeSet::new();
        }
        let (inference, targets) = (self.get_inference(), &self.declarable);
        let modules = inference.graph.modules;
        let is_annotatable = |slot: SlotId| {
            let mut signature = find_slot_function(inference, slot)
                .into_iter()
                .flat_map(|function| function.iter_slots(modules));
            targets.contains(&slot)
                || (modules[slot.file].is_local(slot.index)
                    && is_annotatable(&modules[slot.file], slot.index)
                    && signature.any(|slot| targets.contains(&slot)))
        };
        let mut slots = find_underspecified_variables(inference, error);
        slots.retain(|&slot| {
            is_annotatable(slot)
                && !inference.overlay.is_written(slot)
                && !self.history.declared.contains(&slot)
        });
        slots
    }

    pub(super) fn choose_declared_type(&self, slot: SlotId) -> Option<Type> {
        let best = self
            .get_inference()
            .find_best_candidate(slot, MIN_REPAIR_CONFIDENCE.min(self.threshold))?;
        Some(best.ty.clone()).filter(|ty| *ty != Type::None)
    }
}
