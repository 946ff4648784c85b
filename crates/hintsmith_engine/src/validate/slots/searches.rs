//! Orders the slots for bisection, and plans the single-slot removals that precede it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::causes::{find_error_function, find_referenced_slots, is_named_in};
use super::fault_localization::find_suspects;
use super::{Repair, SlotSpace};
use crate::validate::bisect::Search;
use crate::validate::mapping::{ErrorKey, MappedDiagnostic};
use crate::validate::repair_loop::{Plan, RepairState};
use hintsmith_infer::graph::{NodeRef, SlotId};

impl SlotSpace<'_, '_> {
    fn find_removable_suspects(&self, error: &MappedDiagnostic) -> Vec<SlotId> {
        let inference = self.get_inference();
        let mut suspects = find_suspects(&inference.graph, &inference.overlay, error);
        suspects
            .retain(|slot| !self.validated.contains(slot) && self.assignment.contains_key(slot));
        suspects
    }

    /// Plans to remove one suspect for each error, until bisection is faster.
    pub(super) fn plan_slot_removals(
        &self,
        errors: &[MappedDiagnostic],
        state: &RepairState<Repair>,
    ) -> Plan<Repair> {
        let mut table_plan = Plan::new();
        let untried = errors.iter().filter_map(|error| {
            let failed = state.get_failed_repairs(error);
            let is_untried = |slot: &SlotId| {
                !failed.contains(&Repair::RemoveSlot(*slot)) && self.assignment.contains_key(slot)
            };
            let suspects =
                match self.validation.root_causes.get(&error.key).copied().filter(is_untried) {
                    Some(known_cause) => vec![known_cause],
                    None if failed.len() >= state.policy.max_single_slot_attempts => Vec::new(),
                    None => {
                        self.find_removable_suspects(error).into_iter().filter(is_untried).collect()
                    }
                };
            let parameters = self.select_table_parameters(error, &suspects);
            for &slot in &parameters {
                table_plan.entry(Repair::RemoveSlot(slot)).or_default().push(error.clone());
            }
            parameters.is_empty().then_some((error, suspects))
        });
        let mut plan = self.select_slots_to_remove(untried.collect());
        for (repair, errors) in table_plan {
            plan.entry(repair).or_default().extend(errors);
        }
        plan
    }

    /// For an argument of a function from a table, the `suspects` that would each reject it. ty
    /// names none of them, and reports the error until all are removed.
    fn select_table_parameters(
        &self,
        error: &MappedDiagnostic,
        suspects: &[SlotId],
    ) -> Vec<SlotId> {
        let inference = self.get_inference();
        let (modules, argument) =
            (inference.graph.modules, error.get_node(inference.graph.modules));
        let sinks = inference.graph.get_sinks(NodeRef::new(error.key.file, argument));
        let is_anonymous =
            error.kind.is_argument() && error.related_slots.is_empty() && sinks.is_empty();
        let Some(call) = argument.get_receiving_call().filter(|_| is_anonymous) else {
            return Vec::new();
        };
        let (position, caller) = (
            call.get_arguments().position(|other| other == argument),
            find_error_function(inference, error),
        );
        let is_receiver = |slot: &SlotId| {
            let function =
                slot.get_function_id(modules).filter(|&function| Some(function) != caller);
            let mut parameters =
                function.into_iter().flat_map(|id| id.get_function(modules).parameters.clone());
            position.is_some_and(|position| parameters.nth(position) == Some(slot.index))
                && Some(self.assignment[slot].to_string().as_str()) == error.find_expected_type()
                && !inference.is_fixed(*slot)
        };
        Vec::from_iter(suspects.iter().copied().filter(is_receiver))
    }

    /// Removes the user's answers from `suspects`, unless they are all of them.
    pub(super) fn prefer_inferred_slots(&self, suspects: &mut Vec<SlotId>) {
        let is_inferred = |&slot: &SlotId| !self.get_inference().is_fixed(slot);
        if suspects.iter().any(is_inferred) {
            suspects.retain(is_inferred);
        }
    }

    /// One suspect for each error, preferring low confidence and many shared errors.
    pub(super) fn select_slots_to_remove(
        &self,
        mut unresolved: Vec<(&MappedDiagnostic, Vec<SlotId>)>,
    ) -> Plan<Repair> {
        unresolved.iter_mut().for_each(|(_, suspects)| self.prefer_inferred_slots(suspects));
        let counts = unresolved.iter().flat_map(|(_, suspects)| suspects).copied().counts();
        let compute_suspiciousness = |slot: &SlotId| {
            (1.01 - self.get_inference().get_confidence(*slot)) * counts[slot] as f32
        };
        let mut plan: Plan<Repair> = BTreeMap::new();
        // An error with one suspect goes first: removing that slot may also fix others.
        unresolved.sort_by_key(|(_, suspects)| suspects.len());
        for (error, suspects) in unresolved {
            let shared =
                suspects.iter().find(|&&slot| plan.contains_key(&Repair::RemoveSlot(slot)));
            let find_likeliest = || {
                suspects
                    .iter()
                    .max_by(|a, b| compute_suspiciousness(a).total_cmp(&compute_suspiciousness(b)))
            };
            if let Some(&slot) = shared.or_else(find_likeliest) {
                plan.entry(Repair::RemoveSlot(slot)).or_default().push(error.clone());
            }
        }
        plan
    }

    /// One search for each of the `errors` that have no suspect in common.
    pub(super) fn list_local_searches(
        &self,
        errors: &[MappedDiagnostic],
    ) -> Vec<Search<SlotId, ErrorKey>> {
        let (mut claimed, mut files, mut keys) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let searches = errors.iter().filter_map(|error| {
            let (suspects, file) = (self.find_removable_suspects(error), error.key.file);
            let is_independent = suspects.iter().all(|slot| !claimed.contains(slot))
                && (!suspects.is_empty() || files.insert(file));
            (is_independent && keys.insert(&error.key)).then(|| {
                let (order, suspect_count) =
                    (self.sort_by_distance(error, &suspects), suspects.len());
                let local = order[suspect_count..].iter().take_while(|slot| slot.file == file);
                let local_count = suspect_count + local.count();
                claimed.extend(suspects);
                let errors = BTreeSet::from([error.key.clone()]);
                Search { errors, order, suspect_count, local_count, file: Some(file) }
            })
        });
        searches.collect()
    }

    fn sort_by_distance(&self, error: &MappedDiagnostic, suspects: &[SlotId]) -> Vec<SlotId> {
        let (inference, file) = (self.get_inference(), error.key.file);
        let modules = inference.graph.modules;
        let compute_distance = |slot: &SlotId| {
            let anchor = modules[slot.file].get_node(slot.get_slot(modules).anchor).start();
            let is_unnamed = !is_named_in(&error.message, &self.assignment[slot]);
            let distance = match () {
                // The most confident slot is removed last, so it is kept if another suffices.
                () if suspects.contains(slot) => {
                    (0, false, (inference.get_confidence(*slot) * 1000.0) as usize)
                }
                () if slot.file == file => (1, is_unnamed, anchor.abs_diff(error.key.start)),
                () => (
                    2,
                    is_unnamed,
                    usize::from(!modules.project.get_imports(file).contains(&slot.file)),
                ),
            };
            (self.validated.contains(slot), distance)
        };
        self.assignment.keys().copied().sorted_by_cached_key(compute_distance).collect()
    }

    /// Slots that no error's file imports come last. They are not omitted, since a checker's
    /// search path can resolve imports that the project's import graph lacks.
    pub(super) fn sort_by_suspiciousness(&self, errors: &[MappedDiagnostic]) -> Vec<SlotId> {
        let inference = self.get_inference();
        let errors = errors.iter().map(|error| {
            (
                error,
                find_referenced_slots(inference, error),
                inference.overlay.find_visible_files(error.key.file),
            )
        });
        let errors = errors.collect_vec();
        let compute_rank = |slot: &SlotId| {
            let visible = errors.iter().filter(|(_, _, files)| files.contains(&slot.file));
            let scores = visible.map(|(error, mentioned, _)| {
                3 * u8::from(is_named_in(&error.message, &self.assignment[slot]))
                    + 2 * u8::from(mentioned.contains(slot))
                    + u8::from(slot.file == error.key.file)
            });
            Reverse(scores.max())
        };
        self.assignment.keys().copied().sorted_by_cached_key(compute_rank).collect()
    }
}
