//! Chooses the parameters whose evidence is strong enough for a run-time guard, and checks those.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Validation;
use super::external::ExternalCheckers;
use super::mapping::MappedDiagnostic;
use super::repair_loop::{
    CostPolicy, Plan, RepairSpace, RepairState, Validator, repair_until_valid,
};
use super::ty::TyValidator;
use hintsmith_codegen::{Guard, is_guardable};
use hintsmith_infer::evidence::InferenceContext;
use hintsmith_infer::graph::{FunctionId, Graph, NodeRef, SlotId};
use hintsmith_infer::inference::TypeAssignment;
use hintsmith_python::project::{FileId, split_around_word};
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Kind, ModuleIndexes, Node};
use hintsmith_python::types::{ClassLookup, Type};

/// A single call is insufficient evidence.
const MIN_ARGUMENT_COUNT: usize = 2;
/// An argument whose inferred type has a lower weight counts as unknown.
const MIN_ARGUMENT_WEIGHT: f32 = 0.9;

static_regex! {
    /// A lookup of a method or a global, with the constant prefix of the name if it has one.
    NAME_LOOKUP = r#"(?-u)(?:getattr\((?:self|cls),\s*|globals\(\)(?:\[|\.get\())(?:f?["'](\w*))?"#;
}

/// Adds guards to `assignment`, which is validated and in the overlay. Returns their count.
pub fn add_guards(
    validation: &mut Validation,
    checkers: &mut ExternalCheckers,
    assignment: &TypeAssignment,
) -> Result<usize> {
    validation.inference.refresh_evidence();
    let inference = &validation.inference;
    let (slots, mocked) = (
        inference.overlay.iter_written_slots().collect_vec(),
        collect_mocked_names(&inference.graph),
    );
    let guards = inference.overlay.checker.map_parallel(&slots, |snapshot, &slot| {
        let ty = Some(&assignment[&slot]).filter(|&ty| !inference.is_uncertain(slot, ty))?;
        // `isinstance` raises an error if it is given a mock instead of a class.
        let is_mocked =
            |ty: &Type| ty.get_name().is_some_and(|name| mocked.contains(name.get_last_name()));
        let guard = build_guard(&inference.build_context(snapshot), slot, ty)?;
        (!ty.get_members().iter().any(is_mocked)).then_some((slot, guard))
    });
    let guards = guards.into_iter().flatten().collect();
    let space = &mut GuardSpace { validation, assignment, guards, repairs: BTreeSet::new() };
    repair_until_valid(space, &mut [&mut TyValidator::default(), checkers])?;
    Ok(space.count_guards())
}

struct GuardSpace<'s, 'a> {
    validation: &'s mut Validation<'a>,
    assignment: &'s TypeAssignment,
    guards: BTreeMap<SlotId, Guard>,
    /// Each repair is a list of slots whose guards are not written.
    repairs: BTreeSet<Vec<SlotId>>,
}

impl GuardSpace<'_, '_> {
    fn list_remaining_slots(&self) -> Vec<SlotId> {
        let removed = BTreeSet::from_iter(self.repairs.iter().flatten());
        self.guards.keys().filter(|slot| !removed.contains(slot)).copied().collect()
    }

    fn count_guards(&self) -> usize {
        let overlay = &self.validation.inference.overlay;
        overlay.guards.keys().map(|&file| overlay.get_annotated(file).guard_count).sum()
    }
}

impl<'a> RepairSpace for GuardSpace<'_, 'a> {
    type Item = SlotId;
    type Repair = Vec<SlotId>;
    type Input = Validation<'a>;

    fn write_input(
        &mut self,
        removed: &BTreeSet<SlotId>,
        focus: &[(FileId, usize)],
    ) -> &mut Validation<'a> {
        let slots = self.list_remaining_slots().into_iter().filter(|slot| !removed.contains(slot));
        let overlay = &mut self.validation.inference.overlay;
        overlay.guards.clear();
        for slot in slots {
            overlay
                .guards
                .entry(slot.file)
                .or_default()
                .insert(slot.index, self.guards[&slot].clone());
        }
        overlay.apply_types(self.assignment, true, focus);
        self.validation
    }

    fn has_changes(&self) -> bool {
        self.count_guards() > 0
    }

    /// Plans to remove the guards of the functions that contain each error.
    fn plan_repairs(
        &mut self,
        errors: &[MappedDiagnostic],
        state: &RepairState<Vec<SlotId>>,
        _: &mut dyn Validator<Validation<'a>>,
    ) -> Plan<Vec<SlotId>> {
        let (modules, slots) =
            (self.validation.inference.graph.modules, self.list_remaining_slots());
        let mut plan = Plan::new();
        for error in errors {
            let contains_error = |slot: &SlotId| {
                slot.file == error.key.file
                    && modules[slot.file]
                        .get_entity_node(slot.index)
                        .range()
                        .contains(&error.key.start)
            };
            let repair = slots.iter().copied().filter(contains_error).collect_vec();
            if !repair.is_empty() && !state.get_failed_repairs(error).contains(&repair) {
                plan.entry(repair).or_default().push(error.clone());
            }
        }
        plan
    }

    fn apply_repairs(&mut self, plan: &Plan<Vec<SlotId>>, _: CostPolicy) {
        self.repairs.extend(plan.keys().cloned());
    }

    fn undo_repair(&mut self, repair: &Vec<SlotId>) {
        self.repairs.remove(repair);
    }

    fn sort_items(&self, errors: &[MappedDiagnostic]) -> Vec<SlotId> {
        let files = BTreeSet::from_iter(errors.iter().map(|error| error.key.file));
        self.list_remaining_slots()
            .into_iter()
            .sorted_by_key(|slot| !files.contains(&slot.file))
            .collect()
    }

    fn locate_item(&self, slot: SlotId) -> (FileId, usize) {
        (slot.file, 0)
    }

    fn remove_item(&mut self, slot: SlotId, _: &MappedDiagnostic, _: CostPolicy) {
        self.guards.remove(&slot);
    }
}

fn build_guard(context: &InferenceContext, slot: SlotId, ty: &Type) -> Option<Guard> {
    let (graph, modules) = (context.graph, context.graph.modules);
    let function = slot.get_function_id(modules).filter(|_| !slot.get_slot(modules).is_return())?;
    if graph.has_unseen_arguments(function)
        || may_be_called_from_text(modules, function)
        || modules.project[slot.file].is_test
        || !is_guardable(&modules[slot.file], function.get_function(modules), slot.index)
    {
        return None;
    }

    let mut guard = Guard::from_type(ty, context.snapshot)?;
    let is_accepted = |node_ref: NodeRef| {
        let value = context.evaluate_expression(node_ref);
        value.weight >= MIN_ARGUMENT_WEIGHT && guard.accepts_type(&value.ty, context.snapshot)
    };
    let flows = graph.get_inflow(slot).iter().filter(|flow| {
        flow.node_ref.file != slot.file
            || modules[slot.file].resolve_parameter(graph.get_node(flow.node_ref))
                != Some(slot.index)
    });
    let flows = flows.collect_vec();
    if !flows.iter().all(|flow| is_accepted(flow.node_ref)) {
        return None;
    }
    let default = slot.get_slot(modules).value.map(|node| NodeRef { file: slot.file, node });
    guard.accepts_default = default.is_some_and(|node_ref| !is_accepted(node_ref));

    let resolved =
        flows.iter().filter(|flow| !flow.is_by_name).map(|flow| flow.node_ref).collect_vec();
    let tested = context.collect_slot_constraints(slot).tested_classes;
    if tested.is_empty() {
        return (resolved.len() >= MIN_ARGUMENT_COUNT).then_some(guard);
    }
    // An `isinstance` test implies a union. Each of its members must have been observed.
    let seen = resolved.iter().map(|&node_ref| context.evaluate_expression(node_ref).ty);
    let seen = Type::new_union(seen.chain(tested.iter().map(|(ty, _)| ty.clone())));
    let is_seen = |member: &Type| {
        let mut classes = seen.get_members().iter().filter_map(Type::get_name);
        member
            .get_name()
            .is_some_and(|base| classes.any(|name| context.snapshot.is_subclass(name, base)))
    };
    let members = ty.exclude_none().widen_literals();
    let is_complete = members.get_members().len() > 1
        && members.get_members().iter().all(is_seen)
        && guard.accepts_type(&seen, context.snapshot);
    is_complete.then_some(guard)
}

/// Whether a doctest or a lookup by name in the module of `function` may call it.
fn may_be_called_from_text(modules: &ModuleIndexes, function: FunctionId) -> bool {
    let module = &modules[function.file];
    let name = module.get_caller_visible_name(function.index);
    let has_example = split_around_word(module.tree.text, name).any(|(before, _)| {
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        line.starts_with(">>>") || line.starts_with("...")
    });
    let mut lookups = NAME_LOOKUP.captures_iter(module.tree.text);
    has_example
        || lookups.any(|lookup| lookup.get(1).is_none_or(|text| name.starts_with(text.as_str())))
}

/// The names that tests replace with mocks, as in `patch("shop.cart.Item")`.
fn collect_mocked_names<'a>(graph: &Graph<'a>) -> FxHashSet<&'a str> {
    let modules = graph.modules;
    let tests = graph.regions.keys().filter(|&&file| modules.project[file].is_test);
    let calls = tests.flat_map(|&file| modules[file].tree.root().descendants()).filter(|node| {
        node.kind() == Kind::Call && matches!(node.get_last_name(), "patch" | "object" | "setattr")
    });
    let targets = calls.flat_map(Node::get_arguments).filter_map(Node::get_string_content);
    targets.filter_map(|target| target.rsplit('.').next()).collect()
}
